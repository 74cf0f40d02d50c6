"""Choosing among candidate features by boosting, in which they compete with the table's columns."""

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.training.preprocessing.screening import Bins, best_ranges

_MOST_OUTPUTS = 5
_SHORTLIST, _STEPS_PER_SHORTLIST = 48, 20
_LEARNING_RATE, _LONGEST_STEP = 0.5, 3
_ROWS_OF_PENALTY = 10


class AdditiveModel:
    """The scores of a throwaway model. They start as a constant, and steps are added to them."""

    def __init__(self, rows: TrainingData) -> None:
        task, targets = rows.task.coarsened(rows.targets, _MOST_OUTPUTS)
        self._loss, self._weights = task.loss, rows.weights
        self._truth = self._loss.truth(targets)
        start = self._loss.starting_scores(targets, rows.weights)
        self._scores: Matrix = start[:, None] + np.zeros_like(self._truth)
        self.outputs = len(self._scores)

    def slopes(self) -> Matrix:
        return -self._loss.with_gradient(self._scores, self._truth)[1]

    def derivatives(self) -> tuple[Matrix, Matrix, float]:
        """Return the slopes, the curvatures, and the dispersion that scales both."""
        slopes = self.slopes()
        curvatures = self._loss.curvature(self._scores, -slopes, self._truth)
        return slopes, curvatures, self._loss.dispersion(slopes, curvatures)


class Boosting(AdditiveModel):
    """An additive model in which each step sets apart one range of one feature's values.

    Residuals of a model that is already fitted would hide a feature that says in one step what
    the columns say in many, and it is those that make a learner need fewer rows.
    """

    def gains(self, bins: Bins, output: int) -> Vector:
        """Return each line's best gain, which for noise is about a chi-squared statistic."""
        return best_ranges(bins, np.arange(len(bins)), *self._packed(output))[0]

    def advance(self, bins: Bins, prices: Vector, net_gains: Vector, output: int) -> Vector:
        """Take steps on a shortlist, and return each line's gain. A line pays its price once."""
        shortlist: Integers = np.argsort(-net_gains, kind="stable")[:_SHORTLIST]
        totals = np.zeros(len(bins))
        for _ in range(_STEPS_PER_SHORTLIST):
            derivatives, penalty = self._packed(output)
            gains, ranges = best_ranges(bins, shortlist, derivatives, penalty)
            net = gains - prices[shortlist] * (totals[shortlist] == 0)
            if net[best := net.argmax()] <= 0:
                break
            line, (start, stop) = bins[shortlist[best]], ranges[best]
            inside = (start <= line) & (line < stop)
            sums = np.array([(within := derivatives @ inside), derivatives.sum() - within])
            steps = np.clip(sums.real / (sums.imag + penalty), -_LONGEST_STEP, _LONGEST_STEP)
            self._scores[output] += _LEARNING_RATE * np.where(inside, *steps)
            totals[shortlist[best]] += gains[best]
        return totals

    def _packed(self, output: int) -> tuple[np.ndarray, float]:
        """Return the slopes and curvatures as `best_ranges` takes them, and their L2 penalty."""
        slopes, curvatures, dispersion = self.derivatives()
        derivatives = (slopes[output] + 1j * curvatures[output]) / dispersion
        if (weights := self._weights) is not None:  # So that they add up to the effective rows.
            derivatives *= weights * weights.sum() / (weights**2).sum()
        return derivatives.astype(np.complex64), 1 + _ROWS_OF_PENALTY * derivatives.imag.mean() / 3
