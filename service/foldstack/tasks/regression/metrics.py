"""The regression metrics. A row's choice is its prediction and the two ends of its interval."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.tasks.metrics import Answered, Metric, MetricTable

INTERVAL_METRICS = ("coverage", "interval_width", "interval_score")


def residuals(answered: Answered) -> Vector:
    """Return the target values minus the predictions."""
    return answered.truth.labels - answered.choices[:, 0]


def are_covered(targets: Vector, choices: Matrix) -> Vector:
    """Return 1 where the interval holds the target value, 0 where not, and NaN if there is none."""
    return np.heaviside(targets - choices[:, 1], 1) * np.heaviside(choices[:, 2] - targets, 1)


def log_errors(values: Vector, targets: Vector) -> Vector:
    """Return the errors on a log scale. A negative prediction counts as 0."""
    return np.log1p(np.maximum(values, 0)) - np.log1p(targets)


def _squared_error(answered: Answered) -> Vector:
    return answered.resamples.mean(residuals(answered) ** 2)


def _mae(answered: Answered) -> Vector:
    return answered.resamples.mean(np.abs(residuals(answered)))


def _r2(answered: Answered) -> Vector:
    mean, targets = answered.resamples.mean, answered.truth.labels
    centred = targets - targets[0]
    squares = mean(centred**2)
    variance = squares - mean(centred) ** 2
    # Rounding leaves a trace of variance in a resample that holds one value.
    variance = np.where(variance > 1e-12 * squares, variance, np.nan)
    return 1 - answered.shared(_squared_error) / variance


def _mape(answered: Answered) -> Vector:
    targets = answered.truth.labels
    return answered.resamples.mean(np.abs(residuals(answered) / np.where(targets, targets, np.nan)))


def _wape(answered: Answered) -> Vector:
    return answered.shared(_mae) / answered.resamples.mean(np.abs(answered.truth.labels))


def _rmsle(answered: Answered) -> Vector:
    targets = np.where(answered.truth.labels >= 0, answered.truth.labels, np.nan)
    return np.sqrt(answered.resamples.mean(log_errors(answered.choices[:, 0], targets) ** 2))


def _bias(answered: Answered) -> Vector:
    return -answered.resamples.mean(residuals(answered))


def _coverage(answered: Answered) -> Vector:
    return answered.resamples.mean(are_covered(answered.truth.labels, answered.choices))


def _width(answered: Answered) -> Vector:
    return answered.resamples.mean(answered.choices[:, 2] - answered.choices[:, 1])


def interval_scores(answered: Answered) -> Vector:
    """Return each row's Winkler score: the width, plus a penalty for how far it misses."""
    targets, (lows, highs) = answered.truth.labels, answered.choices.T[1:3]
    outside = np.abs(targets - np.clip(targets, lows, highs))
    return highs - lows + 2 / (1 - DEFAULT_COVERAGE) * outside


def _interval_score(answered: Answered) -> Vector:
    return answered.resamples.mean(interval_scores(answered))


def _loss(name: str, spoken: str, compute: Callable[[Answered], Vector], **facts: Any) -> Metric:
    return Metric(name, spoken, compute, lower_is_better=True, highest=math.inf, **facts)


_PART_OF_AN_INTERVAL: dict[str, Any] = {"is_degenerate": True, "stand_in": "interval_score"}
_ALL = [
    _loss("rmse", "RMSE", lambda answered: np.sqrt(answered.shared(_squared_error))),
    _loss("mae", "MAE", _mae),
    Metric("r2", "R²", _r2, lowest=-math.inf, stand_in="rmse"),
    _loss("mape", "MAPE", _mape),
    _loss("wape", "WAPE", _wape, stand_in="mae"),
    _loss("rmsle", "RMSLE", _rmsle),
    Metric(
        "bias",
        "bias",
        _bias,
        best_at=0,
        lowest=-math.inf,
        highest=math.inf,
        is_degenerate=True,
        stand_in="rmse",
    ),
    Metric("coverage", "coverage", _coverage, best_at=DEFAULT_COVERAGE, **_PART_OF_AN_INTERVAL),
    _loss("interval_width", "interval width", _width, **_PART_OF_AN_INTERVAL),
    _loss("interval_score", "interval score", _interval_score),
]

METRICS = MetricTable(
    _ALL,
    headlines=("rmse", "mae", "r2"),
    estimated=("rmse", "mae"),
    checked=("rmse", "mae"),
)
