"""Log loss, with one score for two classes or with a score for each class."""

import numpy as np
from scipy.special import expit, softmax

from foldstack.arrays import Matrix, Targets, Vector
from foldstack.tasks.losses import Family, Loss


class MultinomialLoss(Loss):
    link, family = "softmax", Family.log_loss

    def __init__(self, classes: int) -> None:
        self.scores = classes

    def truth(self, targets: Targets) -> Matrix:
        return (np.arange(self.scores)[:, None] == targets).astype(np.float64)

    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        return np.log((totals := np.bincount(targets, weights)) / totals.sum())

    def with_gradient(
        self, scores: Matrix, truth: Matrix, weights: Vector | None = None
    ) -> tuple[float, Matrix]:
        chances, log_totals = self._chances(scores)
        if weights is None:
            return (log_totals.sum() - np.vdot(scores, truth)) / len(log_totals), chances - truth
        losses, weights = log_totals - (scores * truth).sum(axis=0), weights / weights.mean()
        return losses @ weights / len(losses), (chances - truth) * weights

    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        chances = gradient + truth
        return chances * (1 - chances)

    def outputs(self, scores: Matrix) -> Matrix:
        return softmax(scores, axis=1)

    def _chances(self, scores: Matrix) -> tuple[Matrix, Vector]:
        """Return the probabilities, and the logarithm of each row's total odds."""
        top = scores.max(axis=0)
        odds = np.exp(scores - top)
        totals = odds.sum(axis=0)
        return odds / totals, np.log(totals) + top


class BinomialLoss(MultinomialLoss):
    """The first class's score is fixed at 0, so the one score is the second's log-odds."""

    link = "logistic"

    def __init__(self) -> None:
        super().__init__(1)

    def truth(self, targets: Targets) -> Matrix:
        return targets[None].astype(np.float64)

    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        return np.diff(super().starting_scores(targets, weights))

    def outputs(self, scores: Matrix) -> Matrix:
        return expit(np.hstack([-scores, scores]))

    def _chances(self, scores: Matrix) -> tuple[Matrix, Vector]:
        top = np.maximum(scores[0], 0)
        odds = np.exp(scores - top)
        totals = odds[0] + np.exp(-top)
        return odds / totals, np.log(totals) + top
