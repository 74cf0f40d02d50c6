"""Targets that are easy to mistake, and rows beyond those of training."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

from tests.support.samples import labelled, train, warned

COUNT, FAST = 1500, {"recipe": {"preset": "fast"}}
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal(size=(COUNT, 3)), columns=["a", "b", "c"])
NOISE, DIGIT = RANDOM.normal(size=COUNT), RANDOM.integers(10, size=COUNT)


def target_of(values, frame=FRAME, **request):
    return labelled(frame.assign(y=values), **request)[0].task.target


@pytest.mark.parametrize(
    "values",
    [
        (45 + 10 * FRAME.a + 6 * NOISE).clip(18, 90).round(),
        RANDOM.poisson(np.exp(1.5 + 0.5 * FRAME.a)),
        RANDOM.poisson(np.exp(FRAME.a / 2)) * (FRAME.b > 0),
        RANDOM.poisson(3, COUNT),
    ],
    ids=["ages", "units", "mostly zero", "no signal"],
)
def test_counts_and_ages_are_regression(values):
    assert target_of(values).task == "regression"
    assert target_of(values, metric="accuracy").task == "classification"


@pytest.mark.parametrize("classes", [6, 10, 30])
def test_numbered_classes_with_no_order_stay_classes(classes):
    random = np.random.default_rng(classes)
    labels = np.sort(random.integers(classes, size=COUNT))
    frame = (FRAME + random.normal(0, 2, (classes, 3))[labels]).assign(row=np.arange(COUNT))
    assert target_of(labels, frame).task == "classification"


@pytest.mark.parametrize("placeholder", [-200, 9999, -99.9])
def test_a_number_that_stands_for_no_reading_is_left_out(placeholder):
    frame = FRAME.assign(y=(2.5 + FRAME.a / 2).where(NOISE < 1, placeholder).round(2))
    model = train(frame, recipe={"members": [{"algorithm": "linear_regression"}]})
    assert model.predict(FRAME).value.mean() == pytest.approx(2.5, abs=0.1)
    assert warned(model)["placeholder_target"].count == (NOISE >= 1).sum()
    assert model.evaluate(frame).row_count == (NOISE < 1).sum()


def test_minus_one_is_a_placeholder_only_far_from_the_rest():
    for rest, placeholder in ((50 + 5 * FRAME.a, -1), (5 * FRAME.a.abs(), None)):
        assert target_of(rest.where(NOISE < 1, -1)).summary.placeholder == placeholder


@pytest.mark.parametrize("real", [0, 5000, 950])
def test_other_recurring_values_are_kept(real):
    assert target_of((900 + 9 * FRAME.a).where(NOISE < 1, real)).summary.placeholder is None


@pytest.mark.parametrize(
    "labels",
    [("positive", "negative"), ("tested_positive", "tested_negative"), ("Spam", "not spam")],
)
def test_the_label_that_affirms_is_the_positive_class_even_if_it_is_commoner(labels):
    assert target_of(np.where(NOISE < 1, *labels)).positive_class == labels[0]


@pytest.mark.parametrize(
    "draw", [lambda n: RANDOM.lognormal(0, 2, n), lambda n: RANDOM.pareto(1, n)]
)
def test_a_linear_law_with_long_tails_is_as_good_as_least_squares(draw):
    frame = pd.DataFrame(draw((3000, 2)), columns=["a", "b"])
    frame["y"] = 2 * frame.a + 3 * frame.b + np.random.default_rng(1).normal(size=3000)
    known, new = frame[:1500], frame[1500:]
    oracle = LinearRegression().fit(known[["a", "b"]], known.y).predict(new[["a", "b"]])
    ours = root_mean_squared_error(new.y, train(known, **FAST).predict(new).value)
    assert ours < 1.1 * root_mean_squared_error(new.y, oracle)


@pytest.mark.parametrize("rest", [0, 4 * np.sin(3 * FRAME.b) + NOISE], ids=["alone", "with more"])
def test_a_line_is_followed_beyond_the_training_range_with_a_warning(server, rest):
    frame = FRAME.assign(a=np.linspace(0, 10, COUNT)).eval("y = 3 * a + @rest")
    model = server.train(frame, name="line", **FAST)
    rows = [{"a": a, "b": 0, "c": 0} for a in (5, 50)]
    reply = server.predict(model["id"], rows, strict=True)
    near, far = reply["predictions"]
    assert far["value"] == pytest.approx(150, rel=0.03)
    assert far["high"] - far["low"] > 5 * (near["high"] - near["low"])
    assert [(w["code"], w["count"]) for w in reply["warnings"]] == [("outside_range", 1)]


def test_a_curve_is_not_extended_and_a_frame_is_warned_of_too():
    frame = FRAME.assign(y=10 * np.tanh(2 * FRAME.a) + NOISE)
    answers = train(frame, **FAST).predict(
        pd.DataFrame({"a": [1, 50], "b": 0, "c": 0}), strict=True
    )
    assert answers.value[1] < 25
    assert answers.warnings.str.contains("outside the training range").tolist() == [False, True]


@pytest.mark.parametrize("lost", [{"a": np.nan}, {"kind": "new"}, {"kind": None}])
def test_intervals_widen_where_a_column_that_matters_is_unknown(lost):
    frame = FRAME.assign(kind=np.array([*"pqrstuvwxy"])[DIGIT], y=8 * FRAME.a + 3 * DIGIT + NOISE)
    model, new = train(frame[:1000], **FAST), frame[1000:]
    usual, blind, idle = (model.predict(new.assign(**each)) for each in ({}, lost, {"c": np.nan}))
    assert new.y.between(blind.low, blind.high).mean() > 0.85
    assert (idle.high - idle.low).mean() < 1.1 * (usual.high - usual.low).mean()
