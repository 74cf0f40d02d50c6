"""The regression losses. Their scores lack the target's unit, so no learner depends on it."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Matrix, Targets, Vector
from foldstack.runtime.graph import Node
from foldstack.tasks.losses import Family, Loss

ROUNDED_CORNER = 0.01
"""The absolute loss is smooth within this many standard deviations of zero."""
_LEAST_MEAN = 1e-9


@dataclass(frozen=True)
class Linear:
    """A scale whose scores are standardised target values."""

    centre: float
    unit: float

    def scores(self, targets: Vector) -> Vector:
        return (targets - self.centre) / self.unit

    def amounts(self, scores: Matrix) -> Matrix:
        return scores * self.unit + self.centre

    def export(self, scores: Node) -> Node:
        return scores.dense([[self.unit]], self.centre)


@dataclass(frozen=True)
class Logarithmic:
    """A scale whose scores are the logarithms of `shift` plus the target value, in some unit."""

    unit: float
    shift: float
    ceiling: float
    """The highest prediction. A score that is a little too high would else give an absurd one."""

    def scores(self, targets: Vector) -> Vector:
        return np.log((targets + self.shift) / self.unit)

    def amounts(self, scores: Matrix) -> Matrix:
        return np.exp(np.minimum(scores, self._top)) * self.unit - self.shift

    def export(self, scores: Node) -> Node:
        room = scores.dense([[-1]], self._top, "relu")
        return room.dense([[-1]], self._top, "exp").dense([[self.unit]], -self.shift)

    @property
    def _top(self) -> float:
        return math.log((self.ceiling + self.shift) / self.unit)


class RegressionLoss(Loss):
    scores, link = 1, "identity"

    def __init__(self, scale: Linear | Logarithmic) -> None:
        self.scale = scale

    def labels(self, targets: Targets) -> Vector:
        return self.scale.scores(targets)

    def truth(self, targets: Targets) -> Matrix:
        return self.labels(targets)[None]

    def with_gradient(
        self, scores: Matrix, truth: Matrix, weights: Vector | None = None
    ) -> tuple[float, Matrix]:
        losses, slopes = self._by_row(scores, truth)
        if weights is None:
            return float(losses.mean()), slopes
        weights = weights / weights.mean()
        return float((losses * weights).mean()), slopes * weights

    def dispersion(self, gradient: Matrix, curvature: Matrix) -> float:
        return max(float((gradient**2).sum() / curvature.sum()), 1e-300)

    def outputs(self, scores: Matrix) -> Matrix:
        return self.scale.amounts(scores.astype(np.float64))

    def finished(self, linked: Node) -> Node:
        return self.scale.export(linked)

    @abstractmethod
    def _by_row(self, scores: Matrix, truth: Matrix) -> tuple[Matrix, Matrix]:
        """Return each row's loss and its derivative."""


class SquaredLoss(RegressionLoss):
    family = Family.squared

    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        return np.array([np.average(self.labels(targets), weights=weights)])

    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        return np.ones_like(scores)

    def _by_row(self, scores: Matrix, truth: Matrix) -> tuple[Matrix, Matrix]:
        errors = scores - truth
        return errors**2 / 2, errors


class AbsoluteLoss(RegressionLoss):
    family = Family.absolute

    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        return np.quantile(self.labels(targets), [0.5], method="inverted_cdf", weights=weights)

    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        """Assume Laplace errors, since the loss of a single row has no curvature."""
        return np.full_like(scores, 1 / (np.abs(scores - truth).mean() + ROUNDED_CORNER))

    def _by_row(self, scores: Matrix, truth: Matrix) -> tuple[Matrix, Matrix]:
        sizes = np.sqrt((scores - truth) ** 2 + ROUNDED_CORNER**2)
        return sizes, (scores - truth) / sizes


class TweedieLoss(RegressionLoss):
    """A loss for errors that grow with the target. The power 1 is Poisson, and 2 is gamma.

    A score is the logarithm of the mean. Fitting the mean of the logarithms instead would give
    predictions that are too low.
    """

    family = Family.tweedie

    def __init__(self, scale: Logarithmic, power: float) -> None:
        super().__init__(scale)
        self.power = power

    def labels(self, targets: Targets) -> Vector:
        return targets / self.scale.unit

    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        return np.log([max(np.average(self.labels(targets), weights=weights), _LEAST_MEAN)])

    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        return np.exp((2 - self.power) * scores)

    def _by_row(self, scores: Matrix, truth: Matrix) -> tuple[Matrix, Matrix]:
        scores = scores.clip(math.log(_LEAST_MEAN), -math.log(_LEAST_MEAN))
        rising, falling = 2 - self.power, 1 - self.power
        push, pull = np.exp(rising * scores), np.exp(falling * scores)
        losses = (push / rising if rising else scores) - truth * (
            pull / falling if falling else scores
        )
        return losses, push - truth * pull
