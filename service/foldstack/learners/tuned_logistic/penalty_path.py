"""Logistic regression along a path of ever weaker penalties.

Each penalty is a round, so the early stopping that picks a number of trees over all folds picks
the penalty too, with no inner search.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from foldstack.arrays import Integers, Matrix
from foldstack.learners.base import FitInput, History, log_loss

MOST_ROUNDS = 22
_FIRST_PENALTY, _EASING = 0.5, 2.0


@dataclass
class Path:
    """Linear weights, with the bias as their last line, for each round."""

    history: History = field(default_factory=lambda: History(patience=1))
    weights_by_round: dict[int, Matrix] = field(default_factory=dict)

    @property
    def weights(self) -> Matrix:
        return self.weights_by_round[max(self.weights_by_round)]

    def rewind(self, rounds: int) -> None:
        self.weights_by_round = {rounds: self.weights_by_round[rounds]}

    def predict_proba(self, features: Matrix) -> Matrix:
        return softmax(features @ self.weights[:-1] + self.weights[-1], axis=1)


def follow_path(given: FitInput, features: Matrix, held: Matrix | None, basis: Matrix) -> Path:
    """The penalty is on the coordinates in `basis`, and the weights are for the features."""
    labels, classes = given.rows.labels, given.rows.classes
    centre = features.mean(axis=0)
    centred = features - centre
    # On the principal axes the curvature is nearly diagonal, so the solver needs few steps.
    variances, axes = np.linalg.eigh(basis.T @ (centred.T @ centred) @ basis / len(labels))
    useful = variances > 1e-9 * max(variances[-1], 1e-30)
    variances, axes = variances[useful], basis @ axes[:, useful]
    design = np.column_stack([centred @ axes, np.ones(len(labels))])
    del centred
    penalty = _FIRST_PENALTY * variances.max(initial=0)

    path = Path()
    solution = np.zeros((design.shape[1], 1 if classes == 2 else classes))
    for round_ in range(1, (given.rounds or MOST_ROUNDS) + 1):
        solution = _solve(design, labels, variances, penalty, solution)
        full = np.hstack([-solution, solution]) / 2 if classes == 2 else solution
        slopes = axes @ full[:-1]
        path.weights_by_round[round_] = np.vstack([slopes, full[-1] - centre @ slopes])
        if held is not None and given.validation:
            path.history.record(round_, log_loss(path.predict_proba(held), given.validation[1]))
            if path.history.is_over(round_, given.deadline):
                break
        penalty /= _EASING
    return path


def _solve(
    design: Matrix, labels: Integers, variances: Matrix, penalty: float, start: Matrix
) -> Matrix:
    count, columns = len(labels), start.shape[1]
    truth = labels[None] if columns == 1 else np.eye(columns)[:, labels]
    penalties = np.append(np.full(len(variances), penalty), 0)[:, None]

    def chances_and_loss(weights: Matrix) -> tuple[Matrix, float]:
        scores = np.ascontiguousarray((design @ weights).T)
        top = np.maximum(scores[0], 0) if columns == 1 else scores.max(axis=0)
        odds = np.exp(scores - top)
        totals = odds.sum(axis=0) + (np.exp(-top) if columns == 1 else 0)
        return odds / totals, ((np.log(totals) + top).sum() - np.vdot(scores, truth)) / count

    chances, _ = chances_and_loss(start)
    curvature = max((chances * (1 - chances)).mean(), 1e-4)
    scale = 1 / np.sqrt(curvature * np.append(variances, 1)[:, None] + penalties)

    def loss_and_slope(flat: Matrix) -> tuple[float, Matrix]:
        weights = flat.reshape(start.shape) * scale
        chances, loss = chances_and_loss(weights)
        slope = ((chances - truth) @ design).T / count + penalties * weights
        return loss + (penalties * weights**2).sum() / 2, (slope * scale).ravel()

    options = {"maxiter": 40, "ftol": 2e-6, "gtol": 1e-5}
    found = minimize(
        loss_and_slope, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return found.x.reshape(start.shape) * scale
