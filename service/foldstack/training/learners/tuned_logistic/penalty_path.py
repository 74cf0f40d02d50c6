"""A linear model along a path of ever weaker penalties.

Each penalty is a round, so the early stopping that picks a number of trees over all folds picks
the penalty too, with no inner search.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Node
from foldstack.tasks.task import Task
from foldstack.training.learners.base import FitInput, History, StagedModel
from foldstack.training.learners.feature_scaling import relevance_scales
from foldstack.training.learners.tuned_logistic.dual_ascent import DualAscent

MOST_ROUNDS = 22
_SHARE_OF_HEADS_TO_STOP = 0.95
_FIRST_PENALTY, _EASING = 0.5, 2.0
_FIRST_PENALTY_OF_TERMS = 2.0
# A text's terms have a length of 1 together, and each other feature has about that alone.
_SCALE_BESIDE_TERMS = 0.15
_DENSE_SOLVER = {"method": "L-BFGS-B", "options": {"maxiter": 40, "ftol": 2e-6, "gtol": 1e-5}}
# With so many weights, L-BFGS would spend most of its time on its own history.
_SPARSE_SOLVER = {"method": "CG", "options": {"maxiter": 8}}
_BOUNDED_SOLVER = {"method": "L-BFGS-B", "options": {"maxiter": 80, "ftol": 2e-6, "gtol": 1e-5}}


@dataclass
class Path(StagedModel):
    """A linear model with weights for each round. The last row of the weights is the bias."""

    task: Task
    by_head: list[History]
    weights_by_round: dict[int, Matrix]

    def __post_init__(self) -> None:
        self.history = self.by_head[0]

    @property
    def histories(self) -> list[History]:
        return self.by_head

    @property
    def weights(self) -> Matrix:
        return self.weights_by_round[max(self.weights_by_round)]

    def rewind(self, rounds: int) -> None:
        self.rewind_each([rounds] * len(self.by_head))

    def rewind_each(self, rounds: list[int]) -> None:
        """The heads share no weight, so each can have its own penalty."""
        heads = zip(self.task.symmetric_loss.heads, rounds, strict=True)
        weights = np.hstack([self.weights_by_round[own][:, span] for (_, span), own in heads])
        self.weights_by_round = {max(rounds): weights}

    def predict(self, features: Matrix) -> Matrix:
        return self.task.symmetric_loss.outputs(features @ self.weights[:-1] + self.weights[-1])

    def export(self, features: Node) -> Node:
        loss = self.task.symmetric_loss
        return loss.finished(features.dense(self.weights[:-1], self.weights[-1], loss.link))


def follow_path(given: FitInput, features: Matrix, held: Matrix | None, basis: Matrix) -> Path:
    """Fit the path, penalising the coordinates in `basis`. The weights apply to the features."""
    centre = features.mean(axis=0)
    centred = features - centre
    covariances = basis.T @ (centred.T @ centred) @ basis / len(features)
    # On the principal axes the curvature is nearly diagonal, so the solver needs few steps.
    variances, axes = np.linalg.eigh(covariances)
    useful = variances > 1e-9 * max(variances[-1], 1e-30)
    variances, axes = variances[useful], basis @ axes[:, useful]
    penalty = _FIRST_PENALTY * variances.max(initial=0)
    if given.signs is not None:  # A bound is on one feature's weight, so they cannot be rotated.
        variances, axes, penalty = covariances.diagonal(), basis, penalty or 1
    design = np.column_stack([centred @ axes, np.ones(len(features))])
    del centred
    return _descend(given, design, held, variances, penalty, axes, centre)


def follow_sparse_path(given: FitInput, held: Matrix | None, focus: float) -> Path:
    """Fit the path on sparse text features, which are too many to centre or rotate."""
    features, has_several = given.rows.matrix, len(given.rows.task.heads) > 1
    scales = relevance_scales(given.rows, 0 if has_several else focus)
    others = scales[: len(given.categorical)]
    others[:] = _SCALE_BESIDE_TERMS * others.clip(max=1)
    design = sparse.hstack([features, sparse.csr_array(np.ones((len(given.rows), 1)))], "csr")
    design.data *= np.append(scales, 1)[design.indices]
    squares = np.bincount(design.indices, design.data**2)[:-1] / len(given.rows)
    penalty, axes = _FIRST_PENALTY_OF_TERMS / len(given.rows), sparse.diags_array(scales)
    dual = DualAscent(given.rows, design, given.seed, len(others), focus) if has_several else None
    return _descend(given, design, held, squares, penalty, axes, np.zeros(len(scales)), dual)


def _descend(
    given: FitInput,
    design: Matrix,
    held: Matrix | None,
    variances: Vector,
    penalty: float,
    axes: Matrix,
    centre: Vector,
    dual: DualAscent | None = None,
) -> Path:
    """Fit each penalty. `design` is the centred features on `axes`, then a column of ones."""
    task, loss = given.rows.task, given.rows.task.loss
    path = Path(task, [History(patience=1) for _ in task.heads], {})
    solution = np.zeros((design.shape[1], loss.scores))
    for round_ in range(1, (given.rounds or MOST_ROUNDS) + 1):
        if dual:
            solution = dual(penalty)
        else:
            solution = _solve(given.rows, design, variances, penalty, solution, given.signs)
        is_halved = loss.scores < task.symmetric_loss.scores
        full = np.hstack([-solution, solution]) / 2 if is_halved else solution
        slopes = axes @ full[:-1]
        path.weights_by_round[round_] = np.vstack([slopes, full[-1] - centre @ slopes])
        if held is not None and (known := given.validation):
            losses = task.losses_of(path.predict(held), known.targets, known.weights)
            for history, value in zip(path.by_head, np.nan_to_num(losses).tolist(), strict=True):
                history.record(round_, value)
            are_over = [history.is_over(round_, given.deadline) for history in path.by_head]
            if np.mean(are_over) >= _SHARE_OF_HEADS_TO_STOP:
                break
        penalty /= _EASING
    if given.rounds_by_head:
        path.rewind_each(given.rounds_by_head)
    return path


def _solve(
    rows: TrainingData,
    design: Matrix,
    variances: Vector,
    penalty: float,
    start: Matrix,
    signs: Integers | None,
) -> Matrix:
    loss, truth = rows.task.loss, rows.task.loss.truth(rows.targets)
    penalties = np.append(np.full(len(variances), penalty), 0)[:, None]

    def at(weights: Matrix, row_weights: Vector | None) -> tuple[float, Matrix]:
        return loss.with_gradient(np.ascontiguousarray((design @ weights).T), truth, row_weights)

    curvatures = loss.curvature((design @ start).T, at(start, None)[1], truth)
    by_head = [np.full(head.scores, curvatures[span].mean()) for head, span in loss.heads]
    curvature = np.maximum(np.concatenate(by_head), 1e-4)
    scale = 1 / np.sqrt(curvature * np.append(variances, 1)[:, None] + penalties)

    def loss_and_slope(flat: Vector) -> tuple[float, Vector]:
        weights = flat.reshape(start.shape) * scale
        value, gradient = at(weights, rows.weights)
        slope = (gradient @ design).T / len(rows) + penalties * weights
        return value + (penalties * weights**2).sum() / 2, (slope * scale).ravel()

    solver = _SPARSE_SOLVER if sparse.issparse(design) else _DENSE_SOLVER
    if signs is not None:
        signs = np.pad(signs, (0, len(start) - len(signs)))  # Any terms, and the bias, are free.
        bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
        solver = _BOUNDED_SOLVER | {"bounds": bounds}
    found = minimize(loss_and_slope, (start / scale).ravel(), jac=True, **solver)
    return found.x.reshape(start.shape) * scale
