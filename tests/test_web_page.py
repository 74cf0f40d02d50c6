"""The page in a real browser. With SCREENSHOTS naming a folder, each step is saved there."""

import os
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.samples import QUICK, customers
from tests.server import Server
from tests.tools import program

TAG = "<img src=x onerror=alert(1)>"
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
DROP = """(zone, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "Web Shop.csv"));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
expect.set_options(timeout=90_000)


@pytest.fixture
def page():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser.new_page(viewport={"width": 1180, "height": 800})
        browser.close()


def shoot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(400)
        page.screenshot(path=Path(folder, f"{name}.png"))


def test_from_a_dropped_file_to_predictions_a_comparison_and_an_alias(server, page, tmp_path):
    errors, elsewhere = [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: server.url in request.url or elsewhere.append(request.url))
    frame = customers(400).rename(columns={"region": TAG})
    later = tmp_path / "later.csv"
    customers(100, seed=1).rename(columns={"region": TAG}).to_csv(later, index=False)

    page.goto(server.url)
    page.locator(".drop").evaluate(DROP, frame.to_csv(index=False, sep=";"))
    expect(page.get_by_role("cell", name=TAG, exact=True)).to_be_visible()
    expect(page.get_by_text('delimiter: ";"')).to_be_visible()
    expect(page.get_by_label("Column to predict")).to_have_value("churned")
    shoot(page, "read")
    page.get_by_label("Preset").select_option("fast")
    page.get_by_role("button", name="Train").click()
    expect(page.get_by_role("heading", name="web-shop:1")).to_be_visible()
    expect(page.frame_locator("iframe").get_by_text("Are the differences real?")).to_be_visible()

    row = server.get("/models/web-shop").json()["example_row"] | {"tickets": 4}
    page.get_by_label("tickets").fill("4")
    page.get_by_label("tickets").press("Enter")
    (expected,) = server.predict("web-shop", [row], include_members=True)["predictions"]
    expect(page.locator(".answer")).to_have_text(expected["label"])
    expect(page.locator(".bars").first).to_contain_text(f"{expected['probabilities']['yes']:.1%}")
    expect(page.locator(".members progress")).to_have_count(len(expected["members"]))
    page.get_by_role("button", name="Point it here").click()
    expect(page.get_by_role("status")).to_contain_text("web-shop@production now answers")
    shoot(page, "model")

    page.get_by_label("A table with the model's columns").set_input_files(later)
    with page.expect_download() as download:
        page.get_by_role("button", name="Score and download").click()
    assert len(download.value.path().read_text().splitlines()) == 101
    expect(page.get_by_text("Scored 100 rows.")).to_be_visible()
    odd = tmp_path / "odd.csv"
    frame[:3].assign(plan=["basic", 'a "new",\r\nplan', "basic"]).to_csv(odd, index=False)
    page.get_by_label("A table with the model's columns").set_input_files(odd)
    page.get_by_role("button", name="Score and download").click()
    expect(page.get_by_text("Scored 3 rows, 1 with a warning")).to_be_visible()
    expect(page.get_by_text('a "new"')).to_contain_text("never seen in training")

    server.train(frame, "churned", name="web-shop", recipe=QUICK)
    page.get_by_role("link", name="Models").click()
    for version in (1, 2):
        page.get_by_label(f"Compare web-shop:{version}").check()
    page.get_by_label("Labelled rows").set_input_files(later)
    shoot(page, "models")
    page.get_by_role("button", name="Compare").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("web-shop:2 and web-shop:1")
    shoot(page, "comparison")
    assert (errors, elsewhere, page.locator("main img").count()) == ([], [], 0)


def test_with_a_key_from_the_keyboard_on_a_narrow_screen(page, tmp_path):
    def press_on(name):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {name}")

    page.set_viewport_size({"width": 360, "height": 740})
    with Server(tmp_path, "--demo", "--no-worker", api_keys="sesame,minor:predict") as server:
        page.goto(f"{server.url}/#/models")
        for key, prompt in (
            ("wrong", "kept only"),
            ("minor", "refused"),
            ("sesame", "only predict"),
        ):
            expect(page.get_by_role("dialog")).to_contain_text(prompt)
            page.keyboard.type(key + "\n")
        expect(page.get_by_role("link", name="demo:1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        press_on("demo:1")
        expect(page.get_by_role("heading", name="demo:1")).to_be_visible()
        press_on("Predict")
        expect(page.locator(".answer")).to_have_text(re.compile("versicolor|virginica"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        shoot(page, "narrow")
