"""The tables and curves of a classification report."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Vector
from foldstack.schemas.base import Document
from foldstack.schemas.reports import ClassScores
from foldstack.tasks.classification.curves import curves, threshold_table
from foldstack.tasks.classification.metrics import METRICS, labels, ranking
from foldstack.tasks.metrics import FEWEST_ROWS_OF_A_CLASS, Answered, Metric, Truth, defined

_SCORED_BY_CLASS = ("precision", "recall", "f1")


@dataclass
class ClassTruth(Truth):
    metrics = METRICS

    sizes_in_the_table: Integers | None = None

    @property
    def too_small(self) -> Mask:
        sizes = self._sizes if self.sizes_in_the_table is None else self.sizes_in_the_table
        enough = sizes >= FEWEST_ROWS_OF_A_CLASS
        return ~enough & (sizes > 0) & (enough.sum() >= 2)

    @property
    def rows_of_the_rarest(self) -> int:
        return int(self._sizes[(self._sizes > 0) & ~self.too_small].min())

    @property
    def is_lopsided(self) -> bool:
        return bool(np.sort(self._sizes)[-2] < FEWEST_ROWS_OF_A_CLASS)

    @property
    def _sizes(self) -> Integers:
        return np.bincount(self.labels, minlength=len(self.classes))

    def as_part_of(self, whole: Truth) -> Self:
        """Keep the whole table's class sizes, since they decide which are too small to score."""
        sizes = np.bincount(whole.labels, minlength=len(self.classes))
        return replace(self, sizes_in_the_table=sizes)

    def mistakes(self, choices: Choices) -> Vector:
        return (choices != self.labels).astype(np.float64)

    def details(self, answered: Answered) -> Document:
        classes = len(self.classes)
        pairs = np.bincount(self.labels * classes + answered.choices, minlength=classes**2)
        return {
            "confusion_matrix": pairs.reshape(classes, classes).tolist(),
            "per_class": _class_scores(answered, self._sizes),
            "curves": curves(self, answered.outputs),
        }

    def stack_details(self, answered: Answered, **decided: Any) -> Document:
        in_use, rule = decided.get("threshold"), decided.get("decision")
        return {"threshold_table": threshold_table(self, answered.outputs, in_use, rule)}

    def why_undefined(self, metric: Metric, entry: str) -> str:
        if self.positive is None and metric.needs_a_positive_class:
            return "only a target with two classes has a positive class"
        if np.count_nonzero(self._sizes) < 2:
            return "the rows hold only one class"
        if metric.needs_rows_of_its_class:
            return "the scored rows lack the class that the metric measures"
        return f"{entry} predicts the same class for every row"


def _class_scores(answered: Answered, supports: Integers) -> list[ClassScores]:
    counts = answered.shared(labels.Counts.of)
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = {name: labels.BY_CLASS[name](counts)[:, 0] for name in _SCORED_BY_CLASS}
    # With two classes, the AUC of one is that of the other.
    scores["roc_auc"] = np.resize(answered.shared(ranking.by_class)[:, 0, 0], len(supports))
    return [
        ClassScores(
            label=label,
            support=supports[at],
            **{name: defined(values[at]) for name, values in scores.items()},
        )
        for at, label in enumerate(answered.truth.classes)
    ]
