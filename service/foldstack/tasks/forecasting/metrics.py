"""The forecasting metrics. A row's choice has a regression's three, its scale and its deciles."""

import math

import numpy as np

from foldstack.arrays import Vector
from foldstack.tasks.metrics import Answered, Metric, MetricTable
from foldstack.tasks.regression import metrics as regression

SCALE, FIRST_DECILE = 3, 4
DECILES = np.arange(1, 10) / 10


def scaled_errors(answered: Answered) -> Vector:
    """Return each row's absolute error over its scale, or NaN if its history never changed."""
    scales = answered.choices[:, SCALE]
    return np.abs(regression.residuals(answered)) / np.where(scales > 0, scales, np.nan)


def _mase(answered: Answered) -> Vector:
    errors, total = scaled_errors(answered), answered.resamples.total
    return total(np.nan_to_num(errors)) / total(1.0 * ~np.isnan(errors))


def _wql(answered: Answered) -> Vector:
    targets, total = answered.truth.labels, answered.resamples.total
    errors = targets[:, None] - answered.choices[:, FIRST_DECILE:]
    return total(2 * (errors * (DECILES - (errors < 0))).mean(axis=1)) / total(np.abs(targets))


METRICS = MetricTable(
    [
        Metric("mase", "MASE", _mase, lower_is_better=True, highest=math.inf),
        Metric("wql", "weighted quantile loss", _wql, lower_is_better=True, highest=math.inf),
        *(
            regression.METRICS[name]
            for name in ("mae", "rmse", "wape", "bias", "coverage", "interval_width")
        ),
        regression.METRICS["interval_score"],
    ],
    headlines=("mase", "wql"),
    estimated=("mase", "wql", "coverage"),
)
