"""Protected columns: no features, and their groups compared as fairlearn does."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from scipy.stats import binomtest
from sklearn.metrics import mean_absolute_error, precision_score, recall_score

import foldstack
from tests.support.accountable import EQUAL_GROUPS, compared, false_disparities
from tests.support.samples import (
    QUICK,
    QUICK_AMOUNTS,
    amounts,
    as_rows,
    loans,
    mixed,
    restack,
    reviews,
    train,
    warned,
)

RATES = {
    "selection_rate": fair.selection_rate,
    "recall": recall_score,
    "false_positive_rate": fair.false_positive_rate,
    "precision": precision_score,
}


def by_group(item, names):
    return pd.DataFrame([dict(group) for group in item.groups]).set_index("value")[list(names)]


def assert_equals_fairlearn(item, truth, labels, groups, weights=None):
    weighted = {name: {"sample_weight": weights} for name in RATES}
    theirs = fair.MetricFrame(
        metrics=RATES,
        y_true=truth,
        y_pred=labels,
        sensitive_features=groups,
        sample_params=weighted,
    )
    assert by_group(item, RATES).sort_index().to_numpy() == pytest.approx(
        theirs.by_group.to_numpy()
    )
    assert {name: item.ratios[name].value for name in RATES} == pytest.approx(dict(theirs.ratio()))


@pytest.fixture(scope="module")
def lender():
    return train(loans(1500), "defaulted", protected="sex", decision={"threshold": 0.35})


def test_a_protected_column_is_never_read_and_the_summary_names_what_differs(lender):
    new = loans(50, seed=1)
    answers = lender.predict(new.drop(columns="sex"), strict=True)
    pd.testing.assert_frame_equal(answers, lender.predict(new.assign(sex="male")))
    own, (item,) = lender.out_of_fold, lender.report.fairness
    assert_equals_fairlearn(item, own.label == "yes", own.probability_yes > 0.35, loans(1500).sex)
    assert {each.column for each in item.proxies} == {"hours_per_week", "income"}
    assert item.disparities[0] in lender.report.summary and "'female'" in item.disparities[0]
    assert "'hours_per_week' (ROC AUC 0.7" in lender.report.summary
    newer = restack(lender, loans(100, seed=2).drop(columns="sex"), refit=False)
    assert newer.info.protected == ["sex"]
    assert sum(group.row_count for group in newer.report.fairness[0].groups) == 1500


def test_an_evaluation_equals_fairlearn_and_says_what_it_cannot_tell(lender):
    new = loans(900, seed=1).assign(region=["north", "south", "east"] * 297 + ["isles"] * 9)
    report, labels = lender.evaluate(new, protected="region"), lender.predict(new).label == "yes"
    of_sex, of_region = report.fairness
    assert_equals_fairlearn(of_sex, new.defaulted == "yes", labels, new.sex)
    assert [group.value for group in of_region.groups if group.small] == ["isles"]
    assert "the group 'isles' is too small to tell" in report.summary
    female = labels[new.sex == "female"]
    ends = binomtest(int(female.sum()), len(female)).proportion_ci(method="wilson")
    interval = next(g for g in of_sex.groups if g.value == "female").intervals["selection_rate"]
    assert (interval.low, interval.high) == pytest.approx(tuple(ends), abs=1e-3)
    respelt = new.assign(sex=new.sex.mask(new.index % 9 == 0, new.sex.str.title() + "."))
    assert lender.evaluate(respelt).fairness == [of_sex]
    assert "no_groups" in warned(lender.evaluate(new.drop(columns="sex")))
    assert "uses 'purpose' itself" in lender.evaluate(new, protected=["purpose"]).summary


def test_weights_several_classes_and_amounts():
    frame, new = (mixed(500, 3, seed).assign(w=np.resize([1, 2, 7], 500)) for seed in (0, 1))
    model = train(frame, protected=["colour"], weight_column="w")
    labels, items = model.predict(new).label, model.evaluate(new).fairness
    assert [item.label for item in items] == ["c0", "c1", "c2"]
    for item in items:
        assert_equals_fairlearn(item, new.y == item.label, labels == item.label, new.colour, new.w)

    model, new = (
        train(amounts(400), recipe=QUICK_AMOUNTS, protected=["colour", "b"]),
        amounts(600, 1),
    )
    (of_colour, of_b), values = model.evaluate(new).fairness, model.predict(new).value
    for value, group in by_group(of_colour, ["mae", "bias"]).iterrows():
        own = new.colour == value
        assert group.mae == pytest.approx(mean_absolute_error(new.y[own], values[own]))
        assert group.bias == pytest.approx((values - new.y)[own].mean())
    assert "calibration gap" in " ".join(of_colour.disparities) and len(of_b.groups) == 5


def test_a_text_can_stand_in_and_a_key_that_is_protected_stays_unused():
    frame = reviews(400).rename(columns={"y": "faith"})
    frame["y"] = np.where(frame.x > 0, "yes", "no")
    frame.loc[:1, "faith"] = "seldom seen"
    model = train(frame, protected=["faith"])
    assert model.report.fairness[0].proxies[0].column == "review"
    assert "can all but read 'faith' from 'review'" in model.report.summary
    assert "seldom" not in model.report.model_dump_json()

    shops = np.repeat(np.arange(40), 15)
    frame = pd.DataFrame(
        {"shop": [f"S{n}" for n in shops], "x": np.random.default_rng(0).random(600)}
    )
    model = train(frame.assign(y=shops % 2), protected=["shop"])
    assert list(model.info.example_row) == ["x"]


@pytest.mark.parametrize("case", EQUAL_GROUPS)
def test_equal_groups_are_seldom_said_to_differ(case):
    assert false_disparities(case, 2, 100) <= 0.05 and false_disparities(case, 25, 40) <= 0.05


def test_refusals_are_named_though_the_positive_class_is_approval():
    scores = np.r_[[0.1] * 20, [0.9] * 980, [0.1] * 100, [0.9] * 900]
    (item,) = compared(["a"] * 1000 + ["b"] * 1000, scores, (scores > 0.5).astype(int))
    assert "predicts 'no' for 10.0% of the rows where 'group' is 'b'" in item.disparities[0]
    assert "5.0 times as often" in item.disparities[0]


def test_labels_that_come_later_do_not_take_back_a_disparity_in_selection():
    scores = np.r_[[0.9] * 11, [0.1] * 89, [0.9] * 20, [0.1] * 660]
    (item,) = compared(["a"] * 100 + ["b"] * 680, scores, np.arange(780) % 2)
    assert "11.0% of the rows" in item.disparities[0]


def test_the_intervals_of_ratios_hold_the_truth():
    random, held = np.random.default_rng(0), []
    for _ in range(200):
        scores = 1.0 * (random.random(500) < np.repeat([0.1, 0.3], [400, 100]))
        (item,) = compared(["a"] * 400 + ["b"] * 100, scores, scores.astype(int))
        one, overall = item.groups[1].ratios["selection_rate"], item.ratios["selection_rate"]
        held.append([one.low < 3 < one.high, overall.low < 1 / 3 < overall.high])
    assert 0.91 < np.mean(held, axis=0)[0] < 0.99 and np.mean(held, axis=0)[1] > 0.95


def test_monitoring_compares_the_logged_rows_that_bring_the_column(server):
    client, new = foldstack.Client(server.url), loans(800, seed=1).assign(id=range(800))
    server.train(loans(800), "defaulted", name="lender", protected=["sex"], recipe=QUICK)
    server.predict("lender", as_rows(new.drop(columns="sex")[:120]), ids=list(range(1000, 1120)))
    assert "'sex' are not compared" in client.monitor("lender").summary
    labels = client.predict("lender", new.rename(columns={"sex": "Sex"}), id_column="id").label
    (item,) = client.monitor("lender").fairness
    assert by_group(item, ["selection_rate"]).selection_rate.to_dict() == pytest.approx(
        (labels == "yes").groupby(new.sex).mean().to_dict()
    )
    assert item.groups[0].recall is None and item.proxies[0].column == "hours_per_week"
    client.labels("lender", new[["id", "defaulted"]])
    found = client.monitor("lender")
    assert_equals_fairlearn(found.fairness[0], new.defaulted == "yes", labels == "yes", new.sex)
    assert found.fairness[0].disparities[0] in found.summary
    evaluated = client.evaluate("lender", new, protected="purpose")
    assert [each.column for each in evaluated.fairness] == ["sex", "purpose"]
