"""What each threshold on one class's probability catches."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Mask, Vector
from foldstack.tasks.metrics.labels import Counts


@dataclass(frozen=True)
class Cuts:
    """From the highest threshold, which flags no row, to the lowest, which flags all.

    A row is flagged if its score is above the threshold. Amounts are sums of weights.
    """

    thresholds: Vector
    hits: Vector
    alarms: Vector
    rows: Integers
    """How many are flagged."""
    scores: Vector
    """The distinct ones, highest first."""
    positives: float
    negatives: float

    @classmethod
    def of(cls, scores: Vector, truth: Mask, weights: Vector | None = None) -> "Cuts":
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
        distinct, weights = (
            scores[order][ends],
            np.ones(len(scores)) if weights is None else weights,
        )
        hits, alarms = (
            np.append(0, np.cumsum((weights * side)[order])[ends]) for side in (truth, ~truth)
        )
        thresholds = np.append(1, (distinct + np.append(distinct[1:], 0)) / 2).clip(0, 1)
        rows = np.append(0, ends + 1)
        return cls(thresholds, hits, alarms, rows, distinct, hits[-1], alarms[-1])

    def at(self, thresholds: Vector) -> "Cuts":
        places = np.searchsorted(-self.scores, -thresholds, "left")
        chosen = self.hits[places], self.alarms[places], self.rows[places]
        return Cuts(thresholds, *chosen, self.scores, self.positives, self.negatives)

    @property
    def recall(self) -> Vector:
        return self.hits / self.positives

    @property
    def precision(self) -> Vector:
        """NaN where no row is flagged."""
        with np.errstate(invalid="ignore"):
            return self.hits / (self.hits + self.alarms)

    @property
    def share(self) -> Vector:
        return (self.hits + self.alarms) / (self.positives + self.negatives)

    def counts(self) -> Counts:
        actual = np.outer([self.negatives, self.positives], np.ones(len(self.thresholds)))
        hits = np.array([self.negatives - self.alarms, self.hits])
        return Counts(hits, hits + (actual - hits)[::-1], actual, positive=1)
