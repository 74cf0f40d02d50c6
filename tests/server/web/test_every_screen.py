"""Every screen of a crowded service. With SCREENSHOTS naming a folder, each is saved there."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    API_WORDS,
    MARKUP,
    PHONE_AND_DESKTOP,
    arrives_at,
    button,
    choose,
    field,
    point,
    press,
    question,
    sees,
)
from tests.support.samples import QUICK, QUICK_AMOUNTS, SLOW, customers
from tests.support.server import as_file
from tests.support.structured import sales
from tests.support.tools import TOOLS, need

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"
PHONE_HEIGHT = 660  # What a phone's browser leaves free.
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
    for _ in range(19):
        server.import_model(exported, name="products")
    for alias, version in ("production", 3), ("production", 1), ("staging", 14):
        move = {"version": version, "reason": MARKUP}
        server.put(f"/models/products/aliases/{alias}", json=move)
    later = products(600, seed=1)
    later[MARKUP] += 2
    form = {"id_column": "product_id"}
    server.post("/predict/file", files=as_file(later), data=form | {"model": "products:1"})
    server.post("/models/products/labels", files=as_file(later), data=form)
    server.import_model(server.export_model("churn:1"), name="products")
    failed = server.submit(customers(300), "churned", name="late", time_limit=1, recipe=SLOW)
    form = {"models": ["products:1", "products:20"], "by": MARKUP}
    report = server.post("/evaluate", files=as_file(later), data=form).json()
    server.train(sales(), "units", name="sales", recipe=QUICK_AMOUNTS)
    a_year_with_a_challenger(server)
    return {"job": server.finished(failed)["id"], "report": report["id"]}


def a_year_with_a_challenger(server):
    """From September on there are more tickets, which no longer make anyone leave."""

    def month(number, count=300):
        rows = customers(count, seed=number)
        return rows.assign(tickets=rows.tickets + 2) if number > 8 else rows

    server.train(month(9, 600), "churned", name="churn", recipe=QUICK)
    point(server, "churn", 1)
    for number in range(1, 13):
        if number == 10:
            point(server, "churn", 1, challenger={"version": 2})
        form = {"id_column": "customer_id", "at": f"2025-{number:02}-01"}
        file = month(number)
        server.post("/predict/file", files=as_file(file), data=form | {"model": "churn@production"})
        server.post("/models/churn/labels", files=as_file(file), data=form)


def predict(page, _):
    press(page, "Predict")
    expect(page.get_by_label("Reasons")).to_be_visible()
    expect(page.locator(".answer")).to_be_in_viewport()
    fields = page.locator("form .fields").first
    assert fields.evaluate("node => node.scrollHeight <= node.clientHeight")


def with_a_file(page, path):
    choose(page, path)
    page.get_by_text("Reading options").click()


def with_sales(page, _):
    page.locator("input[type=file]").set_input_files(EXAMPLES / "sales.csv")
    expect(page.get_by_text("Groups the rows.")).to_be_visible()
    page.get_by_text("Time, groups, weights and more").click()


def with_recipes(page, path):
    with_sales(page, path)
    field(page, "My own base models").check()
    page.get_by_text("Algorithms for a recipe").click()


def putting_live(page, _):
    expect(question(page, "Put it live")).to_contain_text("needs columns")


def verdicts(*texts):
    """The verdicts, and on a phone as on a desktop no scrolling is needed to read them."""

    def step(page, _):
        expect(found := page.locator(".verdict")).to_contain_text(list(texts))
        for each in found.all():
            expect(each).to_be_in_viewport(ratio=1)

    return step


def summary_in_view(page, _):
    expect(page.frame_locator("iframe").locator(".summary strong")).to_be_in_viewport()


SCREENS = {
    "home": ("models", None),
    "train-empty": ("train", None),
    "train": ("train", with_a_file),
    "train-found": ("train", with_sales),
    "recipes": ("recipes", with_recipes),
    "import": ("import", choose),
    "jobs": ("jobs", None),
    "job": ("jobs/{job}", None),
    "data": ("data", None),
    "reports": ("reports", None),
    "comparison": ("reports/{report}", summary_in_view),
    "compare": ("compare/products", with_a_file),
    "model": ("models/churn", verdicts("Yes", "tickets")),
    "overview": ("models/products:1", verdicts("Yes", "Changed")),
    "overview-later": ("models/sales:1", verdicts("", "Too few rows")),
    "versions": ("models/products/versions", None),
    "challenger": ("models/churn/challenger", verdicts("churn:2 is better")),
    "history": ("models/products/history", None),
    "try": ("models/products@production/try", predict),
    "try-two-classes": ("models/churn:1/try", predict),
    "try-regression": ("models/rent:1/try", predict),
    "score": ("models/products:1/score", with_a_file),
    "report": ("models/products:1/report", summary_in_view),
    "decision": ("models/churn:1/decision", None),
    "monitoring": ("models/products:1/monitoring", with_a_file),
    "monitoring-year": ("models/churn:1/monitoring", verdicts("tickets")),
    "retrain": ("models/products:1/retrain", None),
    "manage": ("models/products:1/manage", None),
    "question": ("models/products:21/manage", putting_live),
    "not-found": ("models/products:99", None),
}


def check(page, name, width):
    expect(page.get_by_text("Checking…").or_(page.locator(".busy:visible"))).to_have_count(0)
    if folder := os.environ.get("SCREENSHOTS"):
        page.wait_for_timeout(500)
        page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)
    if not page.evaluate("'axe' in window"):
        page.evaluate(need(AXE.exists() and AXE, "axe-core").read_text())
    assert page.evaluate(FINDINGS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("main img, dialog img").count() == 0


@pytest.mark.parametrize("name", SCREENS)
def test_it_fits_is_accessible_and_keeps_text_as_text(page, crowd, saved, name):
    address, step = SCREENS[name]
    phone, desktop = PHONE_AND_DESKTOP
    page.set_viewport_size({"width": phone, "height": PHONE_HEIGHT})
    page.goto(f"/#/{address.format(**crowd)}")
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    if step:
        step(page, saved(products(200, seed=2), f"{MARKUP}.csv"))
    check(page, name, phone)
    page.set_viewport_size({"width": desktop, "height": 800})
    check(page, name, desktop)
    assert not [word for each in page.frames for word in API_WORDS.findall(each.inner_text("body"))]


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
        expect(target).to_be_enabled()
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
    tab_to(page.get_by_label("Time limit, seconds"))
    page.keyboard.type("2")
    enter("Train")
    assert arrives_at(page, server, "typed:1")["recipe"]["members"]
    enter("Try a row", "link")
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
    expect(button(page.get_by_role("dialog"), "Cancel")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    sees(page, "typed@production now answers with typed:2")
