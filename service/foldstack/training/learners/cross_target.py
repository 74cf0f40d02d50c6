"""The combiner of several targets, in which each target reads the answers for all of them.

This is stacked single-target (Spyromitros-Xioufis and others, 2016). The members are first blended
with one set of weights. Each target then gets a correction, which is a ridge regression on its own
blend, on the members' differences from that, and on the other targets' blends. The evidence decides
how far each of these is shrunk, so a target that gains nothing from the others is left alone.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from pydantic import Field
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import softmax

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node
from foldstack.tasks.losses import Loss
from foldstack.tasks.regression.losses import Linear
from foldstack.training.learners.base import JOINT, FitInput, FittedModel
from foldstack.training.learners.blends import Blend
from foldstack.training.preprocessing.steps import Steps, Transform

_FLOOR = 1e-5
_FEWEST_ROWS, _MOST_CELLS_TO_WEIGH, _MOST_CELLS_TO_CORRECT = 2000, 200_000, 1_000_000
_MOST_AXES, _NEWTON_STEPS, _ROUNDS_OF_POOLING = 16, 2, 3
# The prior deviations to choose from: for the target's own blend, for a member's difference from
# it, and for another target's blend.
_DEVIATIONS = np.array(list(product((0.03, 0.15, 1), (0.03, 0.15, 0.5), (0.003, 0.02, 0.08, 0.4))))
_DEVIATION_OF_THE_BIAS = 0.1
_LENGTHS = 1, 0.5, 0.25, 0.1, 0


@dataclass
class _Corrected(FittedModel):
    as_scores: Transform
    matrix: Matrix
    bias: Vector
    loss: Loss
    weights: Vector
    floors: Vector

    @property
    def member_weights(self) -> Vector:
        return self.weights

    def predict(self, features: Matrix) -> Matrix:
        outputs = self.loss.outputs(self.as_scores(features) @ self.matrix + self.bias)
        return np.maximum(outputs, self.floors)

    def export(self, features: Node) -> Node:
        outputs = self.loss.finished(self.as_scores.after(features).dense(self.matrix, self.bias))
        steps = Steps.over(len(self.floors))
        for slot, floor in enumerate(self.floors):
            steps.emit(slot if floor < 0 else steps.add(Step.CLIP, slot, a=0, b=LARGEST_NUMBER))
        return steps.transform().after(outputs)


class CrossTarget(Blend):
    """Blends the members for several targets, and corrects each target by all the others."""

    algorithm = "cross_target"
    tasks = JOINT
    keeps_monotone = False

    shrinkage: float = Field(24.0, ge=0, le=1e6)
    """The strength of the shrinkage toward equal weights. It matters less with more rows."""
    corrects: bool = True
    """Whether each target gets its correction. Without it, all share one set of weights."""

    def weights_only(self) -> Self:
        return self.model_copy(update={"corrects": False})

    def fit(self, given: FitInput) -> FittedModel:
        rows, members, loss = given.rows, given.member_count, given.rows.task.loss
        as_scores = _as_scores(rows, members)
        # What all the classes of a head have in common tells nothing.
        centring = block_diag(
            *(np.eye(h.scores) - (h.scores > 1) / h.scores for h, _ in loss.heads)
        )
        usual = centring @ loss.starting_scores(rows.targets, rows.weights)

        def sampled(cells: int) -> tuple[TrainingData, Matrix]:
            """Return some rows, and their scores above the usual as (member, score, row)."""
            most = max(_FEWEST_ROWS, cells // loss.scores)
            some = rows if most >= len(rows) else rows.take(sample(rows.strata, most, given.seed))
            scores = as_scores(some.matrix).T.reshape(members, loss.scores, -1)
            scores = centring @ scores if loss.scores > len(loss.heads) else scores
            return some, np.ascontiguousarray(scores - usual[:, None])

        weights = self._weights(*sampled(_MOST_CELLS_TO_WEIGH), usual)
        matrix = np.vstack([weight * np.eye(loss.scores) for weight in weights])
        bias = np.zeros(loss.scores)
        if self.corrects:
            changes, bias = _corrections(*sampled(_MOST_CELLS_TO_CORRECT), usual, weights)
            matrix += changes
        bias += usual - np.tile(usual, members) @ matrix
        matrix = (centring @ matrix.reshape(members, loss.scores, -1)).reshape(matrix.shape)
        return _Corrected(as_scores, matrix, bias, loss, weights, _floors(rows))

    def _weights(self, rows: TrainingData, scores: Matrix, usual: Vector) -> Vector:
        loss, members = rows.task.loss, len(scores)
        truth, flat = loss.truth(rows.targets), scores.reshape(members, -1)
        _, gradient = loss.with_gradient(usual[:, None] + scores.mean(axis=0), truth)
        effect = rows.design_effect(np.einsum("msr,sr->rm", scores, gradient))
        pull = self.shrinkage / len(rows) * effect

        def loss_and_slope(weights: Vector) -> tuple[float, Vector]:
            blend = usual[:, None] + (weights @ flat).reshape(truth.shape)
            value, gradient = loss.with_gradient(blend, truth, rows.weights)
            gap = weights - 1 / members
            return value + pull * float(gap @ gap), flat @ gradient.ravel() / len(
                rows
            ) + 2 * pull * gap

        start, bounds = np.full(members, 1 / members), [(0, 10)] * members
        found = minimize(loss_and_slope, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x
        # As for one target, a scale would make up for a lag that the served members do not have.
        return found / found.sum() if rows.is_shifted and found.sum() > 1 else found


def _as_scores(rows: TrainingData, members: int) -> Transform:
    """Undo each head's link, for each member."""
    task = rows.task
    steps = Steps.over(members * task.outputs)
    for first, (head, part) in product(range(0, members * task.outputs, task.outputs), task.heads):
        slots, scale = first + part.outputs[: head.outputs], getattr(head.loss, "scale", None)
        if isinstance(scale, Linear):
            steps.emit(steps.add(Step.SCALE, slots[0], a=scale.centre, b=scale.unit))
        elif scale:
            shifted = steps.add(Step.SCALE, slots[0], a=-scale.shift, b=scale.unit)
            steps.emit(steps.add(Step.LOG, shifted, a=_FLOOR))
        else:
            logs = [steps.add(Step.LOG, slot, a=_FLOOR) for slot in slots]
            if head.loss.scores == 1:
                logs = [steps.add(Step.SUM, logs[1], logs[0], a=1, b=-1)]
            for slot in logs:
                steps.emit(slot)
    return steps.transform()


def _floors(rows: TrainingData) -> Vector:
    """Return 0 for each amount that is never negative, and no floor for the other outputs."""
    floors = np.full(rows.task.outputs, -np.inf)
    for head, part in rows.task.heads:
        if head.target.columns and head.target.summary.lowest >= 0:
            floors[part.outputs[0]] = 0
    return floors


def _corrections(
    rows: TrainingData, scores: Matrix, usual: Vector, weights: Vector
) -> tuple[Matrix, Vector]:
    """Return what to add to the blend's matrix, and to its bias."""
    (members, count, _), loss = scores.shape, rows.task.loss
    blend, truth = np.tensordot(weights, scores, 1), loss.truth(rows.targets)
    shares = weights / (weights.sum() or 1)
    axes = _axes(blend)
    others = axes.T @ (blend - (centre := blend.mean(axis=1))[:, None])
    groups: Integers = np.repeat(np.arange(4), [1, members, len(others), 1])

    def design(at: int) -> Matrix:
        differences = scores[:, at] - shares @ scores[:, at]
        return np.vstack([blend[at], differences, others, np.ones(len(rows))])

    found, precisions, now = np.zeros((count, len(groups))), None, usual[:, None] + blend
    for _ in range(_NEWTON_STEPS):
        slopes, curvatures = _derivatives(rows, now, truth)
        grams, pulls = np.empty((count, len(groups), len(groups))), np.empty(found.shape)
        for at in range(count):
            own = design(at)
            grams[at], pulls[at] = (own * curvatures[at]) @ own.T, own @ slopes[at]
        if precisions is None:
            precisions = _precisions(grams, pulls, groups)
        steep = grams + precisions[:, :, None] * np.eye(len(groups))
        steps = np.linalg.solve(steep, (pulls - precisions * found)[:, :, None])[:, :, 0]
        moves = np.array([steps[at] @ design(at) for at in range(count)])
        lengths = _safe_lengths(rows, now, moves, truth)[:, None]
        found, now = found + lengths * steps, now + lengths * moves

    own, of_members, of_others, bias = (found[:, groups == group] for group in range(4))
    by_member = own * weights + of_members - of_members.sum(axis=1, keepdims=True) * shares
    crossed = axes @ of_others.T
    matrix = np.vstack([np.diag(each) for each in by_member.T]) + np.kron(weights[:, None], crossed)
    return matrix, bias[:, 0] - centre @ crossed


def _safe_lengths(rows: TrainingData, scores: Matrix, moves: Matrix, truth: Matrix) -> Vector:
    """Shorten each head's step while that lowers its loss, since a Newton step can overshoot."""
    lengths = np.zeros(len(scores))
    for head, span in rows.task.loss.heads:
        known, least = ~np.isnan(truth[span.start]), np.inf
        start, move, actual = (each[span][:, known] for each in (scores, moves, truth))
        weights = None if rows.weights is None else rows.weights[known]
        for length in _LENGTHS if known.any() else ():
            if (value := head.with_gradient(start + length * move, actual, weights)[0]) > least:
                break
            lengths[span], least = length, value
    return lengths


def _axes(blend: Matrix) -> Matrix:
    """Return each score as an axis or, if they are many, their leading principal axes."""
    if len(blend) <= _MOST_AXES:
        return np.eye(len(blend))
    return np.linalg.eigh(np.cov(blend))[1][:, -_MOST_AXES:]


def _derivatives(rows: TrainingData, scores: Matrix, truth: Matrix) -> tuple[Matrix, Matrix]:
    """Return the slopes and curvatures of each row's log-likelihood."""
    loss: Any = rows.task.loss
    slopes = -loss.with_gradient(scores, truth)[1]
    curvatures = loss.curvature(scores, -slopes, truth)
    own = 1 if rows.weights is None else rows.weights * rows.weights.sum() / (rows.weights**2).sum()
    for head, span in loss.heads:
        if curvatures[span].any():
            noise = head.dispersion(slopes[span], curvatures[span]) * rows.design_effect(
                slopes[span].T
            )
            slopes[span] *= own / max(noise, _FLOOR**2)
            # The scores of several classes are stepped apart, and together they would overshoot.
            curvatures[span] *= own / max(noise, _FLOOR**2) * min(head.scores, 2)
    return slopes, curvatures


def _precisions(grams: Matrix, pulls: Matrix, groups: Integers) -> Matrix:
    """Return each score's penalties, by their evidence and by what suits the other scores."""
    deviations = np.column_stack([_DEVIATIONS, np.full(len(_DEVIATIONS), _DEVIATION_OF_THE_BIAS)])
    evidence = np.empty((len(grams), len(deviations)))
    for at, own in enumerate(deviations[:, groups]):
        steep, pull = grams * np.outer(own, own) + np.eye(len(own)), pulls * own
        gain = (pull * np.linalg.solve(steep, pull[:, :, None])[:, :, 0]).sum(axis=1)
        evidence[:, at] = (gain - np.linalg.slogdet(steep)[1]) / 2
    prior = np.ones(len(deviations))
    for _ in range(_ROUNDS_OF_POOLING):
        chances = softmax(evidence + np.log(prior), axis=1)
        prior = chances.sum(axis=0) + 2 / len(prior)
    return np.exp(-2 * chances @ np.log(deviations))[:, groups]
