"""The metrics of the predicted labels. All follow from three counts for each class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.schemas.base import Document
from foldstack.tasks.metrics import Answered, Metric


@dataclass
class Counts:
    """Confusion counts, with a row per class and a column per resample or candidate threshold."""

    true_positives: Matrix
    predicted: Matrix
    actual: Matrix
    positive: int | None
    averaged: Mask | slice = field(default_factory=lambda: slice(None))
    """The classes that count in a macro average."""

    @classmethod
    def of(cls, answered: Answered) -> "Counts":
        truth, choices, totals = answered.truth, answered.choices, answered.resamples.totals_by
        classes = len(truth.classes)
        true_positives = totals(choices, classes, choices == truth.labels)
        predicted, actual = totals(choices, classes), totals(truth.labels, classes)
        return cls(true_positives, predicted, actual, truth.positive, ~truth.too_small)

    @property
    def rows(self) -> Vector:
        return self.actual.sum(axis=0)

    def mean(self, by_class: Matrix, present: Mask) -> Vector:
        return np.nansum(by_class[self.averaged], axis=0) / present[self.averaged].sum(axis=0)

    def pooled(self) -> "Counts":
        return Counts(self.true_positives.sum(axis=0), self.rows, self.rows, None)


Formula = Callable[[Counts], Vector]


def _accuracy(counts: Counts) -> Vector:
    return counts.true_positives.sum(axis=0) / counts.rows


def _balanced_accuracy(counts: Counts) -> Vector:
    return counts.mean(_recall(counts), counts.actual > 0)


def _mcc(counts: Counts) -> Vector:
    rows, predicted, actual = counts.rows, counts.predicted, counts.actual
    spread = (rows**2 - (predicted**2).sum(axis=0)) * (rows**2 - (actual**2).sum(axis=0))
    # With weights, rounding leaves a trace where one class has all the rows.
    spread[((predicted > 0).sum(axis=0) < 2) | ((actual > 0).sum(axis=0) < 2)] = np.nan
    covariance = counts.true_positives.sum(axis=0) * rows - (predicted * actual).sum(axis=0)
    return covariance / np.sqrt(spread)


def _precision(counts: Counts) -> Matrix:
    return counts.true_positives / counts.predicted


def _recall(counts: Counts) -> Matrix:
    return counts.true_positives / counts.actual


def _f_score(beta: float, counts: Counts) -> Matrix:
    return (1 + beta**2) * counts.true_positives / (beta**2 * counts.actual + counts.predicted)


def _jaccard(counts: Counts) -> Matrix:
    return counts.true_positives / (counts.predicted + counts.actual - counts.true_positives)


BY_CLASS: dict[str, Formula] = {
    "precision": _precision,
    "recall": _recall,
    "f0_5": partial(_f_score, 0.5),
    "f1": partial(_f_score, 1),
    "f2": partial(_f_score, 2),
    "jaccard": _jaccard,
}
FORMULAS: dict[str, Formula] = {}
"""Each metric of this file as a function of the counts. Threshold tuning uses these too."""


def _metric(
    name: str, spoken: str, formula: Formula, stand_in: str = "mcc", **facts: Any
) -> Metric:
    FORMULAS[name] = formula

    def compute(answered: Answered) -> Vector:
        return formula(answered.shared(Counts.of))

    return Metric(name, spoken, compute, scores_labels=True, stand_in=stand_in, **facts)


def _with_averages(name: str, spoken: str, **facts: Document) -> Iterator[Metric]:
    """Yield the metric and its averages. `facts` holds what sets each of them apart."""
    by_class = BY_CLASS[name]

    def of_positive(counts: Counts) -> Vector:
        positive = counts.positive
        return counts.rows * np.nan if positive is None else by_class(counts)[positive]

    def macro(counts: Counts) -> Vector:
        # Like scikit-learn: over the classes that occur or are predicted, undefined ones as 0.
        return counts.mean(by_class(counts), counts.actual + counts.predicted > 0)

    def weighted(counts: Counts) -> Vector:
        return np.nansum(by_class(counts) * counts.actual, axis=0) / counts.rows

    def micro(counts: Counts) -> Vector:
        return by_class(counts.pooled())

    yield _metric(name, spoken, of_positive, needs_a_positive_class=True, **facts.get("plain", {}))
    for kind, formula in (("macro", macro), ("weighted", weighted)):
        yield _metric(f"{name}_{kind}", f"{spoken} ({kind})", formula, **facts.get(kind, {}))
    yield _metric(f"{name}_micro", f"{spoken} (micro)", micro, "accuracy")


_DEGENERATE = {"is_degenerate": True}
METRICS = [
    _metric("accuracy", "accuracy", _accuracy, "accuracy"),
    _metric("balanced_accuracy", "balanced accuracy", _balanced_accuracy, "balanced_accuracy"),
    _metric("mcc", "MCC", _mcc, lowest=-1),
    _metric(
        "hamming_loss", "hamming loss", lambda c: 1 - _accuracy(c), "accuracy", lower_is_better=True
    ),
    # A class's precision is highest if only its surest rows get its label.
    *_with_averages(
        "precision", "precision", plain=_DEGENERATE, macro=_DEGENERATE, weighted=_DEGENERATE
    ),
    *_with_averages(
        "recall",
        "recall",
        plain=_DEGENERATE | {"needs_rows_of_its_class": True},
        macro={"stand_in": "balanced_accuracy"},
        weighted={"stand_in": "accuracy"},
    ),
    *_with_averages("f0_5", "F0.5"),
    *_with_averages("f1", "F1"),
    *_with_averages("f2", "F2"),
    *_with_averages("jaccard", "jaccard"),
]
