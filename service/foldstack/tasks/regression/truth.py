"""The curves of a regression report."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.schemas.base import Document
from foldstack.schemas.reports import Curve
from foldstack.tasks.metrics import Answered, Metric, Truth
from foldstack.tasks.regression.metrics import INTERVAL_METRICS, METRICS, are_covered, residuals

_MOST_POINTS = 400
_RESIDUAL_BINS, _SHARE_IN_EACH_TAIL = 30, 0.005
_PARTS = 5


@dataclass
class RegressionTruth(Truth):
    metrics = METRICS

    def stack_details(self, answered: Answered, **decided: Any) -> Document:
        values, weights = answered.choices[:, 0], answered.resamples.row_weights
        order = np.argsort(values, kind="stable")
        shown = order[np.unique(np.linspace(0, len(order) - 1, _MOST_POINTS).round().astype(int))]

        errors = residuals(answered)
        ends = np.quantile(errors, [_SHARE_IN_EACH_TAIL, 1 - _SHARE_IN_EACH_TAIL])
        places = (errors.clip(*ends) - ends[0]) / (np.ptp(ends) or 1) * (_RESIDUAL_BINS - 1)
        totals = np.bincount(places.round().astype(int), weights)

        fifths = np.array_split(order, min(_PARTS, len(order)))
        covered = are_covered(self.labels, answered.choices)
        by_fifth = (
            [np.average(each[part], weights=weights[part]) for part in fifths]
            for each in (values, covered)
        )
        return {
            "curves": [
                _curve("actual", values[shown], self.labels[shown]),
                _curve(
                    "residuals", np.linspace(ends[0], ends[1], len(totals)), totals / totals.sum()
                ),
                _curve("coverage", *by_fifth),
            ]
        }

    def why_undefined(self, metric: Metric, entry: str) -> str:
        if metric.name in INTERVAL_METRICS:
            return ""  # Only a stack has intervals, which is no cause for a warning.
        return {
            "r2": "the target is the same in every row",
            "rmsle": "the target is negative in some rows",
        }.get(metric.name, "the target is 0 in some rows")


def _curve(kind: str, *axes: Any) -> Curve:
    x, y = ([float(f"{value:.9g}") for value in axis] for axis in axes)
    return Curve(kind=kind, label="", x=x, y=y)
