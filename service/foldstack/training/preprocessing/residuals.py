"""Screening generated features by how much they explain of an additive model's residuals."""

import numpy as np

from foldstack.arrays import Integers, Matrix, Targets, Vector
from foldstack.tasks.task import Task

_MOST_OUTPUTS = 8
_LEADING_COLUMNS = 12
_MOST_LEVELS = 48


class Residuals:
    """The residuals of an additive model. Whatever still explains them is an interaction."""

    def __init__(self, task: Task, targets: Targets, columns: list[Integers]) -> None:
        task, targets = task.coarsened(targets, _MOST_OUTPUTS)
        self._loss = task.symmetric_loss
        truth = self._loss.truth(targets)
        scores = self._loss.starting_scores(targets)[:, None] + np.zeros_like(truth)
        effects = np.zeros(len(columns))
        for _ in range(3):
            for at, bins in enumerate(columns):
                self._measure(truth, scores)
                slopes, curvatures = self._totals(bins)
                scores += 0.35 * np.clip(slopes / (curvatures + 3), -3, 3)[:, bins]
                effects[at] += max(self._gain(slopes, curvatures), 0)
        self._measure(truth, scores)
        self.leading = np.argsort(-effects, kind="stable")[:_LEADING_COLUMNS]

    def gain(self, bins: Integers) -> float:
        return self._gain(*self._totals(bins))

    def shared_gain(self, bins: Integers) -> float:
        """Return a z-score for how well the rows of a bin predict each other's residuals."""
        slopes, curvatures = self._totals(bins)
        squares, fourths = _sums_by(bins, self._slopes**2), _sums_by(bins, self._slopes**4)
        trust = 1 / (curvatures + 1)
        by_chance = np.sqrt(2 * ((squares**2 - fourths) * trust**2).sum().clip(1e-12))
        return float(((slopes**2 - squares) * trust).sum() / by_chance)

    def _measure(self, truth: Matrix, scores: Matrix) -> None:
        _, gradient = self._loss.with_gradient(scores, truth)
        self._slopes, self._curvatures = -gradient, self._loss.curvature(scores, gradient, truth)
        self._dispersion = self._loss.dispersion(gradient, self._curvatures)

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
