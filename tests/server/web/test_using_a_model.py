import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    Held,
    arrives_at,
    bars,
    choose,
    field,
    follow,
    number,
    press,
    sees,
)
from tests.support.samples import QUICK, customers, flats

pytestmark = pytest.mark.slow


def scored(page):
    with page.expect_download() as download:
        press(page, "Score and download")
    return pd.read_csv(download.value.path())


def test_a_rows_answer_reasons_and_importance_are_the_services(server, page, churn):
    row = churn["example_row"] | {"tickets": 4}
    page.goto("/#/models/churn:1")
    field(page, "tickets").fill("4")
    field(page, "tickets").press("Enter")
    (answer,) = server.predict("churn:1", [row])["predictions"]
    assert bars(page, "Probabilities") == {
        c: f"{p:.1%}" for c, p in answer["probabilities"].items()
    }
    (why,) = server.post("/explain", json={"model": "churn:1", "rows": [row]}).json()[
        "explanations"
    ]
    shown = {name.split(":")[0]: number(size) / 100 for name, size in bars(page, "Reasons").items()}
    assert shown == pytest.approx(why["contributions"], abs=6e-4)
    shares = {name: float(text[:-1]) / 100 for name, text in bars(page, "Importance").items()}
    assert shares == pytest.approx(churn["importance"], abs=6e-4)


def test_a_failed_predict_clears_the_answer_and_a_late_one_is_dropped(page, churn):
    page.goto("/#/models/churn:1")
    press(page, "Predict")
    usual = bars(page, "Probabilities")
    field(page, "tickets").fill("9")
    sees(page, "The row has changed since")
    lost = Held(page, "/predict$")
    press(page, "Predict")
    lost.lose_the_request()
    sees(page, "did not answer")
    assert page.locator(".answer").count() == page.get_by_label("Reasons").count() == 0

    late = Held(page, "/predict$")
    press(page, "Predict")
    late.route()
    field(page, "tickets").fill(str(churn["example_row"]["tickets"]))
    press(page, "Predict")
    assert bars(page, "Probabilities") == usual
    late.release()
    assert bars(page, "Probabilities") == usual


def test_an_amount_comes_with_the_interval_that_is_asked_for(server, page, rent, saved):
    page.goto("/#/models/rent:1")
    field(page, "Interval").select_option("0.8")
    press(page, "Predict")
    sees(page, "About 80 times in 100")
    (answer,) = server.predict("rent", [rent["example_row"]], coverage=0.8)["predictions"]
    text = page.locator(".revealed").inner_text()
    shown = re.match(r"(\S+)\s.* from (\S+) to (\S+)\.", text, re.DOTALL).groups()
    expected = [answer[name] for name in ("value", "low", "high")]
    assert list(map(number, shown)) == pytest.approx(expected, rel=1e-3)

    follow(page, "Score a file")
    choose(page, saved(flats(30, seed=1)))
    answers = server.predict("rent", flats(30, seed=1).to_dict("records"), coverage=0.8)
    assert list(scored(page).low) == pytest.approx([each["low"] for each in answers["predictions"]])


def test_a_scored_file_keeps_its_identifier_and_any_other_columns(page, churn, saved):
    frame = customers(40, seed=1)
    page.goto("/#/models/churn:1/score")
    choose(page, saved(frame))
    expect(field(page, "customer_id")).to_be_checked()
    field(page, "region").check()
    field(page, "Reasons for each row").select_option("3")
    result = scored(page)
    assert result[["customer_id", "region"]].equals(frame[["customer_id", "region"]])
    assert result.reason_3.count() and result.reason_3.dropna().isin(frame.columns).all()
    choose(page, saved(frame.drop(columns="customer_id"), "nameless.csv"))
    assert list(scored(page))[:2] == ["region", "label"]


def test_notes_on_the_file_are_not_counted_as_rows(server, page, saved):
    frame = customers(300).assign(used=[f"{n % 100}%" for n in range(300)])
    server.train(frame, "churned", name="shares", recipe=QUICK)
    page.goto("/#/models/shares:1/score")
    choose(page, saved(frame[:40]))
    scored(page)
    sees(page, "Scored 40 rows.")
    odd = frame[:3].assign(plan=["basic", 'a "new",\r\nplan', "basic"], note="café")
    choose(page, saved(odd, "odd.csv", encoding="cp1252"))
    assert scored(page).warnings.notna().tolist() == [False, True, False]
    sees(page, "The file is not Unicode")
    sees(page, "Scored 3 rows, 1 with a warning")
    expect(page.get_by_text('a "new"')).to_contain_text("never seen in training")


def test_a_threshold_is_chosen_from_the_chart_and_then_shown(server, page):
    server.train(customers(600), "churned", name="decided", recipe=QUICK)
    folds = pd.read_csv(io.BytesIO(server.get("/models/decided/out-of-fold").content))
    chance, is_yes = folds.probability_yes, folds.iloc[:, 1] == "yes"
    page.goto("/#/models/decided:1/decision")
    sees(page, "Threshold, as now")
    page.get_by_role("img", name="What it catches").click(position={"x": 330, "y": 60})
    expect(page.get_by_text("Threshold, as now")).to_be_hidden()
    clicked = number(page.locator("dd").first.inner_text())
    page.get_by_role("slider").press("ArrowLeft")
    assert 50 < number(page.locator("dd").first.inner_text()) < clicked

    field(page, "Cost of a miss").fill("9")
    press(page, "Find the cheapest")
    shown = [number(text.split()[0]) for text in page.locator("dd").all_inner_texts()]
    press(page, "Make a version with this threshold")
    threshold = arrives_at(page, server, "decided:2")["threshold"]

    def figures(threshold):
        flagged = chance > threshold
        missed, alarms = (is_yes & ~flagged).sum(), (~is_yes & flagged).sum()
        return [100 * threshold, (is_yes & flagged).sum(), missed, alarms, alarms + 9 * missed]

    assert shown == pytest.approx(figures(threshold), abs=0.06)
    assert shown[-1] <= 1.1 * min(figures(each)[-1] for each in np.linspace(0, 1, 200))
    press(page, "Predict")
    sees(page, f"says “yes” whenever its probability is above the threshold of {threshold:.1%}")


def test_drift_is_named_and_drawn(server, page):
    server.train(customers(600), "churned", name="moved", recipe=QUICK)
    page.goto("/#/models/moved:1/monitoring")
    sees(page, "Too few rows yet")
    rows = customers(500, seed=1).assign(region="north").dropna().to_dict("records")
    server.predict("moved", rows)
    sees(page, "Its rows have changed")
    changed = page.get_by_label("Changes").get_by_role("row", name="Changed")
    expect(changed).to_contain_text(["region"])
    expect(page.get_by_role("img", name="Change since training").locator(".dots")).to_have_count(1)
    field(page, "Over").select_option("The last day")
    page.get_by_text("As a table").click()
    expect(page.get_by_label("Periods")).to_contain_text(str(len(rows)))


def test_retraining_with_a_file_and_with_logged_rows(server, page, saved):
    server.train(customers(300), "churned", name="grown", recipe=QUICK)
    page.goto("/#/models/grown:1/retrain")
    press(page, "Retrain")
    sees(page, "Choose a file first")
    choose(page, saved(customers(100, seed=1)))
    field(page, "Description").fill("With June")
    press(page, "Retrain")
    model = arrives_at(page, server, "grown:2")
    assert (model["row_count"], model["description"]) == (400, "With June")

    july = customers(80, seed=2).fillna(20)
    ids = list(july.customer_id)
    server.predict("grown", july.drop(columns="churned").to_dict("records"), ids=ids)
    server.post("/models/grown/labels", json={"ids": ids, "labels": list(july.churned)})
    follow(page, "Retrain")
    field(page, "New rows").select_option("logged")
    train = Held(page, "/train$")
    press(page, "Retrain")
    train.lose_the_reply()
    sees(page, "did not answer")
    press(page, "Retrain")
    assert arrives_at(page, server, "grown:3")["row_count"] == 480
    assert len(server.get("/jobs", params={"model": "grown"}).json()["items"]) == 3

    follow(page, "Manage")
    press(page, "Erase them")
    sees(page, "Erased 80 rows")
