"""Every screen of a crowded service. With SCREENSHOTS naming a folder, each is saved there."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    MARKUP,
    PHONE_AND_DESKTOP,
    arrives_at,
    button,
    choose,
    press,
    sees,
)
from tests.support.samples import QUICK, SLOW, customers
from tests.support.server import as_file
from tests.support.tools import TOOLS, need

pytestmark = pytest.mark.slow

AXE = TOOLS / "node_modules/axe-core/axe.min.js"
FINDINGS = """async () => (await axe.run({ iframes: false })).violations
  .filter(({ impact }) => ["serious", "critical"].includes(impact))
  .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`))"""
CELLS_IN_VIEW = """(row) => [...row.cells].slice(1)
  .filter((cell) => cell.getBoundingClientRect().right <= innerWidth).length"""


def products(count, seed=0):
    """100 columns and 20 classes, with markup among the names of both."""
    random = np.random.default_rng(seed)
    names = [MARKUP, *(f"measurement_of_sensor_{at}" for at in range(1, 99))]
    classes = np.array([MARKUP, *(f"product line {letter}" for letter in "ABCDEFGHIJKLMNOPQRS")])
    truth = random.integers(20, size=count)
    values = random.normal(size=(count, 99)) + 3 * (truth[:, None] == np.arange(99))
    ids = pd.DataFrame({"product_id": [f"P{seed}-{at}" for at in range(count)]})
    return ids.join(pd.DataFrame(values.round(2), columns=names)).assign(line=classes[truth])


@pytest.fixture(scope="module")
def crowd(server, churn, rent):
    server.train(products(1200), "line", name="products", recipe=QUICK, description=MARKUP)
    exported = server.export_model("products")
    for _ in range(59):
        server.import_model(exported, name="products")
    for alias, version in ("production", 3), ("production", 1), ("staging", 41):
        move = {"version": version, "reason": MARKUP}
        server.put(f"/models/products/aliases/{alias}", json=move)
    later = products(600, seed=1)
    later[MARKUP] += 2
    form = {"id_column": "product_id"}
    server.post("/predict/file", files=as_file(later), data=form | {"model": "products:1"})
    server.post("/models/products/labels", files=as_file(later), data=form)
    failed = server.submit(customers(300), "churned", name="late", time_limit=1, recipe=SLOW)
    form = {"models": ["products:1", "products:60"], "by": MARKUP}
    report = server.post("/evaluate", files=as_file(later), data=form).json()
    return {"job": server.finished(failed)["id"], "report": report["id"]}


def predict(page, _):
    press(page, "Predict")
    expect(page.get_by_label("Reasons")).to_be_visible()
    expect(page.locator(".answer")).to_be_in_viewport()


def with_a_file(page, path):
    choose(page, path)
    page.get_by_text("Reading options").click()


SCREENS = {
    "home": ("models", None),
    "train-empty": ("train", None),
    "train": ("train", with_a_file),
    "import": ("import", None),
    "jobs": ("jobs", None),
    "job": ("jobs/{job}", None),
    "reports": ("reports", None),
    "comparison": ("reports/{report}", None),
    "compare": ("compare/products", with_a_file),
    "versions": ("models/products", None),
    "history": ("models/products/history", None),
    "try": ("models/products@production", predict),
    "try-two-classes": ("models/churn:1", predict),
    "try-amount": ("models/rent:1", predict),
    "score": ("models/products:1/score", with_a_file),
    "report": ("models/products:1/report", None),
    "decision": ("models/churn:1/decision", None),
    "monitoring": ("models/products:1/monitoring", with_a_file),
    "retrain": ("models/products:1/retrain", None),
    "manage": ("models/products:1/manage", None),
    "not-found": ("models/products:99", None),
}


def check(page, name, width):
    expect(page.get_by_text("Checking…").or_(page.locator(".busy"))).to_have_count(0)
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(500)
        page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
    page.evaluate(need(AXE.exists() and AXE, "axe-core").read_text())
    assert page.evaluate(FINDINGS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("main img").count() == 0


@pytest.mark.parametrize("width", PHONE_AND_DESKTOP)
@pytest.mark.parametrize("name", SCREENS)
def test_it_fits_is_accessible_and_keeps_text_as_text(page, crowd, saved, name, width):
    address, step = SCREENS[name]
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/#/{address.format(**crowd)}")
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    if step:
        step(page, saved(products(200, seed=2), f"{MARKUP}.csv"))
    check(page, name, width)


@pytest.mark.parametrize(("width", "columns"), zip(PHONE_AND_DESKTOP, (10, 20), strict=True))
def test_a_report_of_twenty_classes_can_be_read(server, page, crowd, width, columns):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/reports/{server.get('/models/products:1').json()['report_id']}/html")
    check(page, "report-alone", width)
    sees(page, "the 8 commonest of its 20 classes")
    row = page.locator("table.large tbody tr").first
    assert row.evaluate(CELLS_IN_VIEW) >= columns
    row.locator("td").last.scroll_into_view_if_needed()
    expect(row.locator("th")).to_be_in_viewport(ratio=0.9)
    expect(row.locator("th")).to_contain_text(MARKUP)


@pytest.mark.parametrize("name", ["churn", "rent"])
def test_the_other_reports_are_accessible(server, page, crowd, name):
    page.goto(f"/reports/{server.get(f'/models/{name}:1').json()['report_id']}/html")
    check(page, f"report-{name}", PHONE_AND_DESKTOP[-1])


def test_the_whole_job_from_the_keyboard(server, page, saved):
    def tab_to(target):
        expect(target).to_be_attached()
        for _ in range(80):
            if target.evaluate("node => node === document.activeElement"):
                return
            page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def enter(name, role="button"):
        tab_to(page.get_by_role(role, name=name, exact=True))
        page.keyboard.press("Enter")

    def pick(path):
        tab_to(page.locator("input[type=file]"))
        with page.expect_file_chooser() as chooser:
            page.keyboard.press("Space")
        chooser.value.set_files(path)

    # Playwright catches file dialogs only a moment after the first listener is added, and does
    # not wait for that. A listener from the start keeps a quick key press from getting ahead.
    page.on("filechooser", lambda _: None)
    page.goto("/")
    enter("Train", "link")
    pick(saved(customers(300), "typed.csv"))
    tab_to(page.get_by_label("Method"))
    page.keyboard.type("Quick")
    enter("Train")
    assert arrives_at(page, server, "typed:1")["recipe"]["members"]
    enter("Predict")
    expect(page.locator(".answer")).to_be_visible()
    expect(button(page, "Predict")).to_be_focused()
    enter("Score a file", "link")
    pick(saved(customers(20, seed=1)))
    expect(page.get_by_label("customer_id", exact=True)).to_be_checked()
    enter("Score and download")
    sees(page, "Scored 20 rows")
    enter("Decision", "link")
    tab_to(page.get_by_role("slider"))
    page.keyboard.press("ArrowLeft")
    enter("Make a version with this threshold")
    assert arrives_at(page, server, "typed:2")["threshold"] < 0.5
    enter("Manage", "link")
    enter("Put it live")
    sees(page, "typed@production now answers with typed:2")
