"""Monotone constraints hold for the whole served stack, and the report says what they cost."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import foldstack
from foldstack.errors import InvalidInput
from foldstack.training.learners.lightgbm import make_monotone
from tests.support.accountable import pairs_of_rows
from tests.support.samples import as_rows, member, mixed, restack, reviews, train
from tests.support.structured import sales

ROUNDING = 1e-12
# The truth keeps to the first, has a U in the second, and goes against the third.
DIRECTIONS = {"a": "increasing", "whole": "decreasing", "gappy": "decreasing"}
TREES = {"n_estimators": 40, "min_child_samples": 3, "min_data_per_group": 5}
EVERY_KIND = {
    "members": [
        member("lightgbm", **TREES),
        member("lightgbm", "crossed", **TREES) | {"preprocessing": "engineered"},
        member("symmetric_boosting", n_estimators=30, early_stopping=False),
        member("tuned_logistic") | {"preprocessing": "splines", "generate_features": True},
        member("tuned_logistic", "ranks") | {"preprocessing": "quantile"},
    ],
    "folds": 2,
}
TWO = {"members": [member("lightgbm", **TREES), member("tuned_logistic")], "folds": 2}


def with_ridge(recipe):
    renamed = {"algorithm": "ridge"}
    members = [m | renamed if m["algorithm"] == "tuned_logistic" else m for m in recipe["members"]]
    return recipe | {"members": members}


def amounts(count):
    frame = mixed(count)
    return frame.assign(y=np.exp((frame.a + frame.gappy.fillna(0) + frame.whole**2 / 4) / 3))


def moves(predict, frame, directions, column, count=8000):
    lower, higher = pairs_of_rows(frame, directions, count)
    return predict(higher)[column].to_numpy() - predict(lower)[column].to_numpy()


@pytest.mark.parametrize(
    ("frame", "column", "options"),
    [
        (mixed(500), "probability_c1", {"recipe": EVERY_KIND, "positive_class": "c1"}),
        (mixed(500), "probability_c0", {"recipe": TWO, "positive_class": "c0"}),
        (amounts(500), "value", {"recipe": with_ridge(EVERY_KIND)}),
        (amounts(500), "value", {"recipe": with_ridge(TWO), "metric": "mae"}),
    ],
    ids=["second class", "first class", "amounts", "absolute error"],
)
def test_no_answer_moves_against_a_constraint(frame, column, options, tmp_path):
    model = train(frame, monotone=DIRECTIONS, **options)
    model.save(tmp_path / "m.foldstack")
    loaded = foldstack.load(tmp_path / "m.foldstack")
    assert loaded.info.monotone == DIRECTIONS
    found = moves(loaded.predict, frame.drop(columns="y"), DIRECTIONS, column)
    assert found.min() > -ROUNDING and (found > 1e-3).mean() > 0.1


def test_the_search_keeps_them_through_time_groups_and_straight_lines(server):
    frame = sales().astype({"week": str}).rename(columns={"units": "y"})
    frame = frame.assign(price=lambda own: np.random.default_rng(0).uniform(1, 9, len(own)))
    frame["y"] += 20 * frame.price  # A line, which would carry on beyond the training range.
    directions = {"price": "decreasing", "area": "increasing"}
    model = server.train(frame, name="priced_sales", monotone=directions, time_limit=3)
    assert model["validation"]["time_column"] and model["recipe"]["known_members"]

    def predict(rows):
        return pd.DataFrame(server.predict(model["id"], as_rows(rows))["predictions"])

    assert moves(predict, frame.drop(columns="y"), directions, "value", 3000).min() > -1e-9


def test_they_hold_beside_a_text_and_for_dates_and_for_yes_or_no():
    frame = reviews(300).drop(columns="noise")
    frame["insured"] = np.where((frame.y == "c1") ^ (frame.index % 4 == 0), "no", "yes")
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.x * 30, "D").dt.round("D")
    ways = {"x": "decreasing", "insured": "increasing", "day": "decreasing"}
    model = train(frame, monotone=ways, recipe=TWO, positive_class="c1")
    chance = model.predict(frame).probability_c1
    for change in ({"x": -1e6}, {"insured": True}, {"day": frame.day - pd.Timedelta(days=45)}):
        assert (model.predict(frame.assign(**change)).probability_c1 > chance - ROUNDING).all()


def test_lightgbms_own_trees_break_them_beside_gaps_and_are_mended():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 3))
    y = np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 0] + x[:, 2] ** 2 + random.normal(size=3000)
    x[:, 1:][random.random((3000, 2)) < 0.3] = np.nan
    params = {"monotone_constraints": [1, 0, 0], "monotone_constraints_method": "intermediate"}
    booster = lightgbm.train(params | {"verbosity": -1, "num_threads": 1}, lightgbm.Dataset(x, y))

    def worst():
        return (
            booster.predict(x + 0.3 * np.eye(3)[0], num_threads=1)
            - booster.predict(x, num_threads=1)
        ).min()

    before = booster.predict(x, num_threads=1)
    assert worst() < -1e-4
    make_monotone(booster, np.array([1, 0, 0]), np.zeros(3, bool))
    assert worst() >= 0 and np.abs(booster.predict(x, num_threads=1) - before).mean() < 0.02


def test_the_cost_is_that_against_a_model_without_them_and_new_versions_keep_them():
    frame = mixed(600)
    recipe = TWO | {"combiner": {"algorithm": "log_weights"}}
    free = train(frame, recipe=recipe).out_of_fold
    model = train(frame, recipe=recipe, monotone={"a": "decreasing"}, positive_class="c1")
    cost, own = model.report.monotone_cost, model.out_of_fold
    assert cost.unconstrained == pytest.approx(log_loss(free.label, free.probability_c1))
    assert cost.constrained == pytest.approx(log_loss(own.label, own.probability_c1))
    assert cost.significant and "probability of 'c1' have a cost" in model.report.summary
    assert restack(model, decision={"threshold": 0.3}).report.monotone_cost == cost
    newer = restack(model, mixed(100, seed=1))
    found = moves(newer.predict, frame.drop(columns="y"), {"a": "decreasing"}, "probability_c1")
    assert found.min() > -ROUNDING and newer.info.monotone == {"a": "decreasing"}
    with pytest.raises(InvalidInput, match="To change `monotone`"):
        restack(model, monotone={"a": "increasing"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotone": {"colour": "increasing"}}, "has no order"),
        ({"monotone": {"aa": "increasing"}}, "Did you mean 'a'"),
        ({"monotone": {"a": "up"}}, "increasing"),
        ({"monotone": {"y": "increasing"}}, "not a feature"),
        ({"ignore": ["a"]}, "not a feature"),
        ({"protected": ["a"]}, "not a feature"),
        ({"target": "colour"}, "two classes or for a number"),
        ({"recipe": {"preset": "nair2022"}}, "'svm' cannot keep"),
        ({"recipe": {"combiner": {"algorithm": "lightgbm"}}}, "'lightgbm' cannot keep"),
        ({"recipe": {"combiner": {"algorithm": "feature_weighted"}}}, "cannot keep"),
        ({"recipe": TWO | {"layers": [{"members": TWO["members"][:1]}]}}, "further layers"),
        ({"horizon": 3, "target": "b"}, "not for forecasting"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused_at_once(server, options, cause):
    reply = server.submit(mixed(80), **{"monotone": {"a": "increasing"}} | options)
    assert reply.status_code == 422 and cause in reply.json()["detail"]
