"""Intervals cover what they promise, and are wide only where they must be."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from foldstack.errors import InvalidInput
from foldstack.tasks.regression.intervals import error_quantiles
from foldstack.tasks.regression.predicting import RegressionTarget
from foldstack.tasks.regression.truth import RegressionTruth
from tests.support.samples import QUICK_AMOUNTS, amounts, member, train, warned

NEW = amounts(20_000, seed=1)


@pytest.fixture(scope="module")
def fitted():
    return train(amounts(4000), recipe=QUICK_AMOUNTS)


def covered(answers, truth=NEW.y):
    return (answers.low <= truth) & (truth <= answers.high)


@pytest.mark.parametrize("coverage", [0.5, 0.77, None, 0.99])
def test_the_coverage_is_what_was_asked_for(fitted, coverage):
    asked = coverage or 0.9
    error = np.sqrt(asked * (1 - asked) * (1 / 4000 + 1 / len(NEW)))
    reached = covered(fitted.predict(NEW, coverage=coverage)).mean()
    assert reached == pytest.approx(asked, abs=3.5 * error)


def test_the_width_follows_the_noise(fitted):
    answers = fitted.predict(NEW)
    quiet, noisy = NEW.b < -1, NEW.b > 1
    widths = answers.high - answers.low
    assert widths[noisy].mean() > 2.5 * widths[quiet].mean()
    for part in (quiet, noisy, *(answers.value.rank() // 4001 == fifth for fifth in range(5))):
        assert 0.85 < covered(answers)[part].mean() < 0.96


@pytest.mark.parametrize("rows", [19, 60])
def test_few_exchangeable_errors_give_the_coverage_on_average(rows):
    random, reached = np.random.default_rng(0), []
    outputs = np.tile([0.0, 1.0], (rows, 1))
    for _ in range(1500):
        decision = RegressionTarget(
            "y",
            SimpleNamespace(lowest=-1),
            error_quantiles(outputs, RegressionTruth(random.uniform(-1, 1, rows))),
        )
        ((_, low, high),) = decision.choose(outputs[:1])
        reached.append((high - low) / 2)
    assert np.mean(reached) == pytest.approx(0.9, abs=0.006)


def test_weights_count_in_the_coverage():
    outputs, errors = np.tile([0.0, 1.0], (2001, 1)), np.linspace(-1, 1, 2001)
    weights = np.where(np.abs(errors) < 0.5, 1, 1e-6)
    ((_, low, high),) = RegressionTarget(
        "y",
        SimpleNamespace(lowest=-1),
        error_quantiles(outputs, RegressionTruth(errors, weights=weights)),
    ).choose(outputs[:1])
    assert (low, high) == pytest.approx((-0.45, 0.45), abs=0.005)


def test_an_amount_that_is_never_negative_gets_no_negative_answers():
    frame = amounts(600).eval("y = (y - 560) * (y > 560)")
    answers = train(frame, preset="fast", recipe={}).predict(NEW[:2000])
    assert answers.low.min() == 0
    assert ((answers.low <= answers.value) & (answers.value <= answers.high)).all()


def test_a_perfect_fit_has_intervals_of_next_to_no_width():
    exact = {"members": [member("linear_regression")]}
    model = train(amounts(100)[["a"]].eval("y = 3 * a + 1"), recipe=exact)
    answers = model.predict(NEW[:50])
    np.testing.assert_allclose(answers[["low", "high"]].T, [3 * NEW.a[:50] + 1] * 2, atol=1e-8)


def test_a_coverage_that_the_rows_cannot_vouch_for_is_warned_of():
    tiny, small = (train(amounts(rows), recipe=QUICK_AMOUNTS) for rows in (12, 60))
    assert "at least 19 validation rows" in warned(tiny)["coverage_too_high"].message
    known = amounts(60)[:1]
    with pytest.warns(UserWarning, match="at least 199 validation rows"):
        (warning,) = small.predict(known, coverage=0.99).attrs["warnings"]
    assert warning["code"] == "coverage_too_high"
    assert not small.predict(known).attrs["warnings"]
    with pytest.raises(InvalidInput, match="coverage"):
        small.predict(known, coverage=90)


def test_a_report_says_when_the_rows_have_changed(fitted):
    assert "fewer than chance" not in fitted.evaluate(NEW[:500]).summary
    assert "fewer than chance" in fitted.evaluate(NEW[:500].eval("y = y + 20")).summary


def test_in_time_order_a_trend_is_not_overshot():
    random, days = np.random.default_rng(1), np.arange(700)
    frame = pd.DataFrame({"x": random.uniform(0, 10, 700), "t": pd.date_range("2022", periods=700)})
    frame["y"] = 100 + 20 * frame.x + days / 2 + random.normal(0, 10, 700)
    model, later = train(frame[:600], recipe={"preset": "fast"}, time_column="t"), frame[600:]
    answers = model.predict(later)
    assert (answers.value - later.y).mean() < 5
    assert covered(answers, later.y).mean() > 0.7
