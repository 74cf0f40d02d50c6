"""The true and false positives at each threshold on one class's probability."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Mask, Vector
from foldstack.tasks.classification.metrics.labels import Counts


@dataclass(frozen=True)
class ThresholdCurve:
    """The counts from the highest threshold, which flags no row, to the lowest, which flags all.

    A row is flagged if its score is above the threshold. Positives and negatives are sums of
    weights.
    """

    thresholds: Vector
    true_positives: Vector
    false_positives: Vector
    rows: Integers
    """The number of flagged rows."""
    scores: Vector
    """The distinct scores, highest first."""
    positives: float
    negatives: float

    @classmethod
    def of(cls, scores: Vector, truth: Mask, weights: Vector | None = None) -> "ThresholdCurve":
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
        distinct = scores[order][ends]
        weights = np.ones(len(scores)) if weights is None else weights
        tp, fp = (np.append(0, np.cumsum((weights * s)[order])[ends]) for s in (truth, ~truth))
        thresholds = np.append(1, (distinct + np.append(distinct[1:], 0)) / 2).clip(0, 1)
        return cls(thresholds, tp, fp, np.append(0, ends + 1), distinct, tp[-1], fp[-1])

    def at(self, thresholds: Vector) -> "ThresholdCurve":
        places = np.searchsorted(-self.scores, -thresholds, "left")
        chosen = self.true_positives[places], self.false_positives[places], self.rows[places]
        return ThresholdCurve(thresholds, *chosen, self.scores, self.positives, self.negatives)

    @property
    def recall(self) -> Vector:
        return self.true_positives / self.positives

    @property
    def precision(self) -> Vector:
        """The precision at each threshold, which is NaN where no row is flagged."""
        with np.errstate(invalid="ignore"):
            return self.true_positives / (self.true_positives + self.false_positives)

    @property
    def share(self) -> Vector:
        return (self.true_positives + self.false_positives) / (self.positives + self.negatives)

    def counts(self) -> Counts:
        actual = np.outer([self.negatives, self.positives], np.ones(len(self.thresholds)))
        true_positives = np.array([self.negatives - self.false_positives, self.true_positives])
        predicted = true_positives + (actual - true_positives)[::-1]
        return Counts(true_positives, predicted, actual, positive=1)
