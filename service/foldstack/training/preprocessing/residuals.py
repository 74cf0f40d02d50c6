"""Screening groups of rows by how much they explain of an additive model's residuals."""

from dataclasses import replace

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.training.preprocessing.screening import agreement
from foldstack.training.preprocessing.selection import AdditiveModel

_SHARE_REMOVED = 0.3
_MOST_LEVELS = 48


class Residuals(AdditiveModel):
    """The residuals of an additive model. Whatever still explains them is an interaction."""

    def __init__(self, rows: TrainingData, columns: list[Integers]) -> None:
        super().__init__(replace(rows, weights=None))
        effects = np.zeros(len(columns))
        for _ in range(3):
            for at, bins in enumerate(columns):
                self._measure()
                slopes, curvatures = self._totals(bins)
                self._scores += 0.35 * np.clip(slopes / (curvatures + 3), -3, 3)[:, bins]
                effects[at] += max(self._gain(slopes, curvatures), 0)
        self._measure()
        self.order = np.argsort(-effects, kind="stable")

    def shared_gain(self, codes: Integers) -> float:
        """Return a z-score for how well the rows of a group predict each other's residuals."""
        return agreement(codes, self._slopes, self._curvatures)

    def remove(self, codes: Integers) -> None:
        """Take out a share of what the other rows of its group tell about each row."""
        slopes, curvatures = (each[:, codes] for each in self._totals(codes))
        steps = (slopes - self._slopes) / (curvatures - self._curvatures + 3)
        self._scores += _SHARE_REMOVED * steps
        self._measure()

    def _measure(self) -> None:
        self._slopes, self._curvatures, self._dispersion = self.derivatives()

    def _totals(self, bins: Integers) -> tuple[Matrix, Matrix]:
        return _sums_by(bins, self._slopes), _sums_by(bins, self._curvatures)

    def _gain(self, slopes: Matrix, curvatures: Matrix) -> float:
        """Return a score statistic, less what noise alone would give for so many bins."""
        return float(((slopes**2 / self._dispersion - 0.8 * curvatures) / (curvatures + 3)).sum())


def _sums_by(bins: Integers, lines: Matrix) -> Matrix:
    return np.array([np.bincount(bins, line) for line in lines], np.float64)


def bins_of(values: Vector, pieces: int, by_value: bool = False) -> Integers:
    """Bin by quantile, or by value if there are few values. Missing values get the last bin."""
    levels, level_of, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(levels) <= _MOST_LEVELS and (by_value or len(values) > 100 * len(levels)):
        return level_of
    piece = (np.cumsum(counts) - counts / 2) * (_MOST_LEVELS if by_value else pieces) // len(values)
    piece[np.isnan(levels)] = _MOST_LEVELS + 1
    return np.unique(piece, return_inverse=True)[1][level_of]
