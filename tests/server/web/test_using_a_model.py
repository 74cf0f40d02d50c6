import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    TRAINING_MS,
    Held,
    agree,
    arrives_at,
    bars,
    card,
    choose,
    facts,
    field,
    follow,
    number,
    point,
    press,
    scored,
    sees,
)
from tests.support.samples import QUICK, QUICK_AMOUNTS, customers, flats, rare
from tests.support.server import as_file
from tests.support.structured import sales

pytestmark = pytest.mark.slow


def test_the_first_screen_has_the_services_own_figures(server, page):
    model = server.train(sales(), "units", name="shops", recipe=QUICK_AMOUNTS)
    page.goto("/#/models/shops")
    scores = {each["name"]: each["metrics"]["rmse"] for each in model["leaderboard"]}
    own, rival = scores["shops:1"], min(scores["no_skill"], scores["recent_average"])
    shown = [number(text) for text in bars(page, "RMSE").values()]
    assert shown == pytest.approx([own, rival], rel=1e-3)
    lines = page.get_by_role("list", name="Expected RMSE").get_by_role("listitem")
    expect(lines).to_contain_text(["On a new “shop”", "On later rows", "On a known “shop”"])
    for line, expected in zip(lines.all_inner_texts(), model["expected"], strict=True):
        shown = list(map(number, re.findall(r"[\d.]+", line)))
        assert shown == pytest.approx(list(expected["metrics"]["rmse"].values()), rel=1e-3)
    shares = {name: number(text) / 100 for name, text in bars(page, "Importance").items()}
    assert shares == pytest.approx(model["importance"], abs=6e-4)
    trained = facts(card(page, "How was it trained?"))
    assert (trained["Time column"], trained["Group column"]) == ("week (found)", "shop (found)")


def test_the_verdict_is_no_for_noise_and_a_leak_is_not_folded_away(server, page, churn):
    frame = customers(300)
    noise = frame.assign(churned=frame.churned.sample(frac=1, random_state=0).to_numpy())
    server.train(noise, "churned", name="noise", recipe=QUICK)
    server.train(frame.assign(left=frame.churned == "yes"), "churned", name="leaky", recipe=QUICK)
    for name, verdict in ("churn", "^Yes"), ("noise", "^(No|Perhaps)"), ("leaky", "^Yes"):
        page.goto(f"/#/models/{name}:1")
        expect(page.get_by_role("heading", level=1)).to_have_text(f"{name}:1")
        expect(page.locator(".verdict").first).to_have_text(re.compile(verdict))
    expect(page.locator(".warnings", has_text="'left'")).to_be_in_viewport()
    expect(page.locator(".verdict").first).to_have_class(re.compile("doubtful"))


def test_a_narrow_interval_keeps_the_digits_that_tell_its_ends_apart(server, page):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"height": random.uniform(0, 20, 300).round(2)})
    frame["pressure"] = (1014.4 - 0.12 * frame.height + random.normal(0, 0.05, 300)).round(3)
    model = server.train(frame, "pressure", name="air", recipe=QUICK_AMOUNTS)
    page.goto("/#/models/air:1/try")
    press(page, "Predict")
    (answer,) = server.predict("air", [model["example_row"]])["predictions"]
    text = page.locator(".revealed").inner_text()
    shown = re.match(r"(\S+)\s.* from (\S+) to (\S+)\.", text, re.DOTALL).groups()
    expected = [answer[name] for name in ("value", "low", "high")]
    assert list(map(number, shown)) == pytest.approx(expected, abs=0.006)


def test_a_rare_class_has_thresholds_that_differ_and_weights_are_not_called_rows(server, page):
    frame = rare(8000, 0.002).assign(worth=1000)
    server.train(frame, name="rare", recipe=QUICK, weight_column="worth")
    page.goto("/#/models/rare:1/decision")
    sees(page, "sums of “worth”, and not numbers of rows")
    assert "Caught, in weight" in facts(page)
    slider, thresholds = page.get_by_role("slider"), []
    slider.press("Home")
    for _ in range(20):
        thresholds.append(number(slider.get_attribute("aria-valuetext")))
        slider.press("ArrowRight")
    assert len({round(each, 1) for each in thresholds}) < 5  # One decimal would not do.
    assert thresholds[0] > 0 and thresholds == sorted(set(thresholds))
    follow(page, "Report")
    expect(page.frame_locator("iframe").locator(".thresholds")).to_contain_text("sum of weights")


def test_a_least_recall_is_reached_and_a_negative_cost_is_refused(page, churn):
    page.goto("/#/models/churn:1/decision")
    field(page, "Least recall, %").fill("90")
    press(page, "Find that recall")
    expect(page.get_by_text("Threshold, as now")).to_be_hidden()
    reached = facts(page)
    assert 90 <= number(reached["Recall"]) < 93
    field(page, "Cost of a false positive").fill("-5")
    sees(page, "This must be more than 0.")
    press(page, "Find the cheapest")
    assert facts(page)["Threshold"] == reached["Threshold"]
    assert "Cost" not in facts(page)


def test_a_rows_answer_and_reasons_are_the_services(server, page, churn):
    row = churn["example_row"] | {"tickets": 4}
    page.goto("/#/models/churn:1/try")
    field(page, "tickets").fill("4")
    field(page, "tickets").press("Enter")
    (answer,) = server.predict("churn:1", [row])["predictions"]
    shown = {name: number(text) / 100 for name, text in bars(page, "Probabilities").items()}
    assert shown == pytest.approx(answer["probabilities"], abs=5e-4)
    (why,) = server.post("/explain", json={"model": "churn:1", "rows": [row]}).json()[
        "explanations"
    ]
    shown = {name.split(":")[0]: number(size) / 100 for name, size in bars(page, "Reasons").items()}
    assert shown == pytest.approx(why["contributions"], abs=6e-4)


def test_a_failed_predict_clears_the_answer_and_a_late_one_is_dropped(page, churn):
    page.goto("/#/models/churn:1/try")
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
    page.goto("/#/models/rent:1/try")
    field(page, "Coverage").select_option("0.8")
    press(page, "Predict")
    sees(page, "About 80 times in 100")
    (answer,) = server.predict("rent", [rent["example_row"]], coverage=0.8)["predictions"]
    text = page.locator(".revealed").inner_text()
    shown = re.match(r"(\S+)\s.* from (\S+) to (\S+)\.", text, re.DOTALL).groups()
    expected = [answer[name] for name in ("value", "low", "high")]
    assert list(map(number, shown)) == pytest.approx(expected, rel=1e-3)

    follow(page, "Score a file")
    choose(page, saved(flats(30, seed=1)))
    field(page, "Coverage").select_option("0.8")
    answers = server.predict("rent", flats(30, seed=1).to_dict("records"), coverage=0.8)
    assert list(scored(page).low) == pytest.approx([each["low"] for each in answers["predictions"]])


@pytest.mark.parametrize("name", ["number", "Customer ID"])
def test_a_scored_file_keeps_its_ids_and_says_what_it_cannot_keep(page, churn, saved, name):
    frame = customers(3, seed=1).drop(columns="customer_id").assign(**{name: [1, 2, 3]})
    page.goto("/#/models/churn:1/score")
    choose(page, saved(frame.assign(label="mine")))
    sees(page, "“label” cannot be kept")
    field(page, "Reasons for each row").select_option("3")
    result = scored(page)
    pd.testing.assert_frame_equal(result[list(frame)], frame)
    assert result.reason_1.count() and result.reason_1.dropna().isin(frame.columns).all()


def test_outcomes_find_their_columns_their_version_and_the_form_to_retrain(server, page, saved):
    for _ in range(2):
        server.train(customers(300), "churned", name="told", recipe=QUICK)
    later = customers(60, seed=1).assign(customer_id=range(60))
    form = {"model": "told:1", "id_column": "customer_id"}
    server.post("/predict/file", files=as_file(later), data=form)
    page.goto("/#/models/told:2/monitoring")
    choose(page, saved(pd.DataFrame({"left": later.churned, "who": later.customer_id})))
    expect(field(page, "Column with the IDs")).to_have_value("who")
    expect(field(page, "Column with the outcomes")).to_have_value("left")
    field(page, "Column with the IDs").select_option("left")
    expect(field(page, "Column with the outcomes")).to_have_value("who")
    field(page, "Column with the outcomes").select_option("left")
    press(page, "Add outcomes")
    sees(page, "told:2 did not score these rows. They count for told:1.")
    follow(page, "retrain with them")
    expect(field(page, "New rows")).to_have_value("logged")
    press(page, "Retrain")
    assert arrives_at(page, server, "told:3")["row_count"] == 360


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

    field(page, "Cost of a false negative").fill("9")
    press(page, "Find the cheapest")
    names = ("Threshold", "Caught", "Missed", "False positives", "Cost")
    shown = [number(facts(page)[name]) for name in names]
    press(page, "Make a version with this threshold")
    threshold = arrives_at(page, server, "decided:2")["threshold"]

    def figures(threshold):
        flagged = chance > threshold
        missed, alarms = (is_yes & ~flagged).sum(), (~is_yes & flagged).sum()
        return [100 * threshold, (is_yes & flagged).sum(), missed, alarms, alarms + 9 * missed]

    assert shown == pytest.approx(figures(threshold), abs=0.06)
    assert shown[-1] <= 1.1 * min(figures(each)[-1] for each in np.linspace(0, 1, 200))
    follow(page, "Try a row")
    press(page, "Predict")
    sees(page, f"says “yes” whenever its probability is above the threshold of {threshold:.1%}")


def test_drift_is_named_on_the_list_without_a_reload_and_months_are_drawn(server, page):
    server.train(customers(600), "churned", name="moved", recipe=QUICK)
    page.clock.install()
    page.goto("/")
    line = page.locator(".live li", has_text="moved:1")
    expect(line).to_contain_text("Too few rows yet")
    for month in range(1, 7):
        rows = customers(250, seed=month).dropna()
        rows = (rows.assign(region="north") if month > 4 else rows).to_dict("records")
        server.predict("moved", rows, at=f"2025-{month:02}-01")
    point(server, "moved", 1)
    page.clock.fast_forward(11_000)
    expect(line).to_contain_text("Its rows have changed: region")
    expect(line).to_contain_text("production")

    line.get_by_text("Its rows have changed").click()
    changed = page.get_by_label("Changes").get_by_role("row", name="Changed")
    expect(changed).to_contain_text(["region"])
    chart = page.get_by_role("img", name="Change since training")
    expect(chart.locator(".x")).to_contain_text(["Jan 2025", "Jun 2025"])
    expect(chart.locator(".flag")).to_have_count(2)
    assert chart.locator(".dots").get_attribute("d").count("M") == 6
    page.get_by_text("As a table").click()
    expect(page.get_by_label("Periods")).to_contain_text(str(len(rows)))
    field(page, "Over").select_option("The last day")
    sees(page, "It answered no row in that time")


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
    agree(page, "Erase them")
    sees(page, "Erased 80 rows")


def test_with_the_forms_as_they_come_each_month_is_filed_under_its_date(server, page, saved):
    def month(number):
        rows = customers(200, seed=number).assign(Month=f"28/0{number}/2025")
        return rows.drop(columns="customer_id").assign(**{"Customer ID": range(1, 201)})

    server.train(pd.concat(map(month, (1, 2))), "churned", name="monthly", recipe=QUICK)
    point(server, "monthly", 1)
    page.goto("/#/models/monthly:1/score")
    for each in (4, 3):
        choose(page, saved(month(each).drop(columns="churned"), f"rows{each}.csv", sep=";"))
        scored(page)
        sees(page, "under the dates in “Month”")
    follow(page, "add them")
    for each in (3, 4):
        choose(page, saved(month(each)[["Month", "churned", "Customer ID"]], f"{each}.csv"))
        press(page, "Add outcomes")
        sees(page, "Added the outcome of 200 rows.")
    periods = server.get("/models/monthly/monitoring?since=2025-01-01").json()["periods"]
    found = [(each["start"][:10], each["labelled_count"]) for each in periods]
    assert found == [("2025-03-28", 200), ("2025-04-28", 200)]

    page.goto("/#/models/monthly/challenger")
    press(page, "Retrain a challenger")
    expect(page.get_by_role("link", name="Go to the challenger")).to_be_visible(timeout=TRAINING_MS)
    (job, *_) = server.get("/jobs", params={"model": "monthly"}).json()["items"]
    sees(page, job["warnings"][0]["message"][:40])
