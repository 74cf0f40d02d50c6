"""The sum of several heads' losses, each over the rows that have its target."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from foldstack.arrays import Matrix, Targets, Vector
from foldstack.runtime.graph import Node, merge
from foldstack.tasks.losses import Family, Loss
from foldstack.tasks.regression.losses import Linear
from foldstack.tasks.target import Part

_WEIGHT_OF_AN_ABSENT_CLASS = 0.5


class JointLoss(Loss):
    """Its truth is NaN where a row lacks a head's target, and the gradient there is 0."""

    link, family = "identity", Family.joint

    def __init__(self, losses: Sequence[Loss], parts: Sequence[Part]) -> None:
        ends = [0, *accumulate(each.scores for each in losses)]
        self.scores, self._parts = ends[-1], parts
        self._heads = [
            (loss, slice(*span)) for loss, span in zip(losses, pairwise(ends), strict=True)
        ]

    @property
    def heads(self) -> list[tuple[Loss, slice]]:
        return self._heads

    def labels(self, targets: Targets) -> Matrix:
        columns = zip(self.heads, targets.T, strict=True)
        return np.column_stack([loss.labels(own) for (loss, _), own in columns])

    def truth(self, targets: Targets) -> Matrix:
        columns = zip(self.heads, targets.T, strict=True)
        return np.vstack([loss.truth(own) + 0 * own for (loss, _), own in columns])

    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        weights = np.ones(len(targets)) if weights is None else weights / weights.mean()
        found = []
        for (loss, _), part in zip(self.heads, self._parts, strict=True):
            own, known = part.targets_of(targets)
            absent = np.setdiff1d(np.arange(len(part.target.class_names)), own)
            own = np.append(own, absent)
            counts = np.append(weights[known], np.full(len(absent), _WEIGHT_OF_AN_ABSENT_CLASS))
            found.append(loss.starting_scores(own, counts) if len(own) else np.zeros(1))
        return np.concatenate(found)

    def with_gradient(
        self, scores: Matrix, truth: Matrix, weights: Vector | None = None
    ) -> tuple[float, Matrix]:
        total, gradient = 0.0, np.zeros(scores.shape)
        weights = None if weights is None else weights / weights.mean()
        for loss, cells in self._known(truth):
            own = None if weights is None else weights[cells[1]]
            value, slopes = loss.with_gradient(scores[cells], truth[cells], own)
            scale = 1 if own is None else own.mean()
            total += scale * value * slopes.shape[1] / scores.shape[1]
            gradient[cells] = slopes if own is None else scale * slopes
        return total, gradient

    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        curvature = np.zeros(scores.shape)
        for loss, cells in self._known(truth):
            curvature[cells] = loss.curvature(scores[cells], gradient[cells], truth[cells])
        return curvature

    def _known(self, truth: Matrix) -> Iterator[tuple[Loss, tuple[slice, slice | np.ndarray]]]:
        gaps: Any = np.isnan(truth)
        lacks_some, lacks_all = gaps.any(axis=1).tolist(), gaps.all(axis=1).tolist()
        for loss, span in self.heads:
            if not lacks_all[first := span.start]:
                yield loss, (span, ~gaps[first] if lacks_some[first] else slice(None))

    def outputs(self, scores: Matrix) -> Matrix:
        return np.hstack([loss.outputs(scores[:, span]) for loss, span in self.heads])

    def finished(self, linked: Node) -> Node:
        """Apply each head's link. Neighbours of one kind share a step, to be served quickly."""
        nodes, every = [], np.eye(self.scores)
        for kind, group in groupby(self.heads, _kind):
            losses, spans = zip(*group, strict=True)
            chosen = every[:, spans[0].start : spans[-1].stop]
            if kind == "logistic":
                nodes.append(linked.dense(np.kron(chosen, [-1, 1]), 0, "sigmoid"))
            elif kind == "linear":
                units, centres = np.array([(e.scale.unit, e.scale.centre) for e in losses]).T
                nodes.append(linked.dense(chosen * units, centres))
            else:
                nodes.append(losses[0].finished(linked.dense(chosen, 0, losses[0].link)))
        return merge("join", nodes)


def _kind(head: tuple[Loss, slice]) -> str | int:
    loss, span = head
    if isinstance(getattr(loss, "scale", None), Linear):
        return "linear"
    return loss.link if loss.link == "logistic" else span.start
