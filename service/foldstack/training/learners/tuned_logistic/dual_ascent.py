"""A sparse linear model for many heads, by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013).

All heads share each pass over a row's terms, and a few passes do what takes a gradient method
dozens. The weights are a sum of the rows, so a weaker penalty starts from the same duals.
"""

from typing import Any

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.compiled import training_kernel
from foldstack.tasks.losses import Family
from foldstack.training.learners.slopes import labels_and_heads, set_slopes

_PASSES = 2
_ROWS_OF_DOUBT, _LEAST_EFFECT = 3, 0.15
_SCALE_OF_THE_BIAS = 0.3


class DualAscent:
    def __init__(
        self, rows: TrainingData, design: Any, seed: int, plain: int, focus: float
    ) -> None:
        """The sparse `design` has `plain` features, then the terms, and last the bias."""
        loss, self._random = rows.task.loss, np.random.default_rng(seed)
        self._design = design.astype(np.float32)
        self._design.data[design.indices == design.shape[1] - 1] = _SCALE_OF_THE_BIAS
        self._labels = labels_and_heads(loss, rows.targets)
        self._weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self._usual = loss.starting_scores(rows.targets, rows.weights).astype(np.float32)
        self._duals = np.zeros((len(rows), loss.scores), np.float32)
        self._sums = np.zeros((design.shape[1], loss.scores), np.float32)
        self._cost, self._freedom = 0.0, np.ones(self._sums.shape, np.float32)
        if focus:
            self._freedom[plain:-1] = _relevance(rows, self._design[:, plain:-1], focus)

    def __call__(self, penalty: float) -> Matrix:
        count, design = len(self._duals), self._design
        cost = 1 / (penalty * count)
        self._duals *= self._cost / cost  # So that the weights stay where they are.
        self._cost = cost
        # The bias is penalised only for moving on from here, so in the end it is free.
        self._usual += _SCALE_OF_THE_BIAS * self._sums[-1]
        order = np.concatenate([self._random.permutation(count) for _ in range(_PASSES)])
        terms = design.data, design.indices, design.indptr.astype(np.int64)
        _ascend(
            *terms,
            *self._labels,
            cost * self._weights,
            order,
            self._usual,
            self._duals,
            self._sums,
            self._freedom,
        )
        solution = self._sums.copy()
        solution[-1] = _SCALE_OF_THE_BIAS * solution[-1] + self._usual
        return solution


def _relevance(rows: TrainingData, terms: Any, focus: float) -> Matrix:
    """Return a prior variance for each term and score, larger where the two go together.

    For tags it is much like the log-count ratio of Wang and Manning (2012). Most terms tell nothing
    of a given tag, and under one penalty for all, their noise would drown the few that do.
    """
    loss = rows.task.loss
    truth = loss.truth(rows.targets)
    usual = loss.starting_scores(rows.targets, rows.weights)[:, None] + np.zeros(truth.shape)
    gradient = loss.with_gradient(usual, truth)[1]
    present = (terms > 0).astype(np.float32).T
    slopes, curvatures = (
        present @ each.T.astype(np.float32, "C")
        for each in (gradient, loss.curvature(usual, gradient, truth))
    )
    effects = np.arcsinh(slopes / (curvatures + _ROWS_OF_DOUBT))
    variances = (_LEAST_EFFECT**2 + effects**2) ** focus
    shares = terms.power(2).sum(axis=0)
    return variances * (shares.sum() / np.maximum(shares @ variances, 1e-30))


@training_kernel()
def _ascend(
    values: Vector,
    places: Integers,
    starts: Integers,
    labels: Matrix,
    heads: Matrix,
    costs: Vector,
    order: Integers,
    usual: Vector,
    duals: Matrix,
    weights: Matrix,
    freedom: Matrix,
) -> None:
    lanes = len(usual)
    steps, lengths = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    for row in order:
        steps[:], lengths[:] = usual, 0
        for at in range(starts[row], starts[row + 1]):
            place, value = np.uint32(places[at]), values[at]
            line, free = weights[place], freedom[place]
            for lane in range(lanes):
                steps[lane] += value * line[lane]
                lengths[lane] += value * value * free[lane]
        set_slopes(steps, labels[row], heads, 1)
        for head in range(len(heads)):
            first, stop = int(heads[head, 0]), int(heads[head, 1])
            for lane in range(first, stop):
                old, new, curvature = duals[row, lane], -steps[lane], 1.0
                if int(heads[head, 2]) == Family.log_loss:  # The most that it is on the way.
                    low, high = min(abs(old), abs(new)), max(abs(old), abs(new))
                    middle = min(max(0.5, low), high)
                    curvature = middle * (1 - middle) * min(stop - first, 2)
                change = (new - old) / (1 + costs[row] * lengths[lane] * curvature)
                duals[row, lane] += change
                steps[lane] = costs[row] * change
        for at in range(starts[row], starts[row + 1]):
            place, value = np.uint32(places[at]), values[at]
            line, free = weights[place], freedom[place]
            for lane in range(lanes):
                line[lane] += value * steps[lane] * free[lane]
