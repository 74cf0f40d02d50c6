"""What a user does on the page, and what a poor network does to it."""

import json
import re
from contextlib import contextmanager

import pandas as pd
from playwright.sync_api import expect, sync_playwright

from tests.support.samples import QUICK
from tests.support.server import eventually
from tests.support.tools import program

OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE_AND_DESKTOP = (390, 1280)
TRAINING_MS = 120_000
API_WORDS = re.compile(r"`|FOLDSTACK_|\b(?:GET|POST|PUT) /|_column\b|time_limit|undefined|NaN")
MARKUP = "<img src=x onerror=alert(1)>"
# The browser tells the page of a new address a moment late, and a test is quick enough to act on
# the old screen meanwhile.
NOTE_ADDRESS = "told = location.hash; addEventListener('hashchange', () => (told = location.hash))"
NEW_SCREEN = """async () => {
  while (told !== location.hash) await new Promise((go) => setTimeout(go));
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=OFFLINE)
        yield browser
        browser.close()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.evaluate(NEW_SCREEN)


def field(page, label):
    return page.get_by_label(label, exact=True)


def choose(page, path):
    page.evaluate(NEW_SCREEN)
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.locator(".drop b").first).to_have_text(path.name)


def question(page, name):
    """Press a button that asks first, and return its question."""
    press(page, name)
    expect(dialog := page.get_by_role("dialog")).to_be_visible()
    return dialog


def agree(page, name, within=None):
    """Press a button that asks first, say yes, and return the text of the question."""
    press(within or page, name)
    text = (dialog := page.get_by_role("dialog")).inner_text()
    press(dialog, name)
    return text


def facts(place):
    pairs = place.locator("dl > div")
    expect(pairs.first).to_be_visible()
    return dict(text.split("\n", 1) for text in pairs.all_inner_texts())


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def scored(page):
    with page.expect_download() as download:
        press(page, "Score and download")
    return pd.read_csv(download.value.path())


def point(server, name, version, **more):
    reply = server.put(f"/models/{name}/aliases/production", json={"version": version, **more})
    assert reply.status_code == 200


def sees(page, text):
    expect(page.locator("main")).to_contain_text(text)


def open_table(page, path, name=None):
    page.goto("/#/train")
    choose(page, path)
    field(page, "Method").select_option("json")
    field(page, "Recipe").fill(json.dumps(QUICK))
    if name:
        field(page, "Model name").fill(name)


def arrives_at(page, server, model_id):
    expect(page.get_by_role("heading", level=1)).to_have_text(model_id, timeout=TRAINING_MS)
    return server.get(f"/models/{model_id}").json()


def kinds(model):
    return {column["name"]: column["kind"] for column in model["columns"]}


def bars(page, label):
    rows = page.get_by_role("list", name=label, exact=True).get_by_role("listitem")
    expect(rows.first).to_be_visible()
    return dict(text.split("\n") for text in rows.all_inner_texts())


def number(text):
    return float(re.sub("[,%+]", "", text.replace("\N{MINUS SIGN}", "-")))


class Held:
    """Holds the next request to a path, until it is let through or lost."""

    def __init__(self, page, path):
        self._page, self._routes = page, []
        page.route(re.compile(path), lambda route: self._routes.append(route), times=1)

    def route(self):
        return eventually(lambda: self._page.wait_for_timeout(20) or self._routes)[0]

    def release(self):
        route = self.route()
        with self._page.expect_event("requestfinished", lambda sent: sent == route.request):
            route.continue_()
        self._page.wait_for_timeout(300)

    def lose_the_request(self):
        self.route().abort()

    def lose_the_reply(self):
        self.route().fetch()
        self.route().abort()
