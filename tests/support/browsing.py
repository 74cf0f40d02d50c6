"""What a user does on the page, and what a poor network does to it."""

import re

from playwright.sync_api import expect

from tests.support.server import eventually

PHONE_AND_DESKTOP = (390, 1280)
TRAINING_MS = 120_000
MARKUP = "<img src=x onerror=alert(1)>"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def field(page, label):
    return page.get_by_label(label, exact=True)


def choose(page, path):
    page.locator("input[type=file]").set_input_files(path)


def sees(page, text):
    expect(page.locator("main")).to_contain_text(text)


def open_table(page, path, name=None):
    page.goto("/#/train")
    choose(page, path)
    field(page, "Method").select_option("fast")
    field(page, "Time limit, seconds").fill("3")
    if name:
        field(page, "Model name").fill(name)


def arrives_at(page, server, model_id):
    expect(page.get_by_role("heading", level=1)).to_have_text(model_id, timeout=TRAINING_MS)
    return server.get(f"/models/{model_id}").json()


def kinds(model):
    return {column["name"]: column["kind"] for column in model["columns"]}


def bars(page, label):
    rows = page.get_by_role("list", name=label).get_by_role("listitem")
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
