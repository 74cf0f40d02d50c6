"""One job: fitting one learner, with its preprocessing, on one fold."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Integers, Matrix, Texts, Vector
from foldstack.errors import TrainingFailed
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.model.canary import TOLERANCE, discrepancy
from foldstack.runtime.graph import Graph, Node, Program, flatten
from foldstack.tasks.task import Task
from foldstack.training.learners import FitInput, Learner
from foldstack.training.learners.base import History, StagedModel
from foldstack.training.learners.by_head import fit_by_head
from foldstack.training.learners.fitting import Pipeline, suited
from foldstack.training.preprocessing import fit_preprocessing
from foldstack.training.preprocessing.crosses import CROSSED
from foldstack.training.preprocessing.extrapolation import Extrapolation
from foldstack.training.preprocessing.steps import Transform
from foldstack.training.validation.folds import Fold

_MOST_VALIDATION_ROWS = 30_000
_GOOD_ENOUGH = 1.001
_SHARE_AFTER_A_SEARCH = 0.7


@dataclass(frozen=True)
class MemberSpec:
    """A member or combiner of a recipe, validated and with its defaults filled in."""

    name: str
    learner: Learner
    preprocessing: str
    base: Learner | None = None
    max_rows: int | None = None
    rounds: list[int] | None = None
    generate_features: bool = False
    served_folds: list[int] | None = None
    member_count: int = 0

    @property
    def generates(self) -> bool:
        return self.generate_features or self.preprocessing in CROSSED


@dataclass
class FoldFit:
    """What is left of a fitted model once it is exported."""

    graph: Graph
    held_outputs: Matrix
    canary_outputs: Matrix
    """These come from the original model, not from its export."""
    member_weights: Vector | None

    def export_at(
        self, rounds: list[int], held: Integers, canary: Matrix, rows: TrainingData
    ) -> "FoldFit":
        return self


@dataclass
class PendingFit(Pipeline):
    """A fitted model that is not yet exported, because its rounds may still be cut back."""

    beyond: Extrapolation | None = None

    def predict(self, matrix: Matrix, texts: Texts | None = None) -> Matrix:
        if not self.beyond:
            return super().predict(matrix, texts)
        return super().predict(self.beyond.clip(matrix), texts) + self.beyond.added(matrix)

    def after(self, source: Node) -> Node:
        if not self.beyond:
            return super().after(source)
        return self.beyond.with_lines(super().after(self.beyond.clip.after(source)), source)

    def export(self, rows: TrainingData, held: Integers, canary: Matrix) -> FoldFit:
        source = Node()
        graph, original = flatten(self.after(source), [source]), self.predict(canary, rows.texts)
        program = Program(graph)
        if not (error := discrepancy(program(canary, texts=rows.texts), original)) <= TOLERANCE:
            raise TrainingFailed(
                f"its saved form predicts differently from the fitted estimator, by {error:.2g}"
            )
        held_outputs = program.in_blocks(rows.matrix[held], rows.texts)
        return FoldFit(graph, held_outputs, original, self.model.member_weights)

    def export_at(
        self, rounds: list[int], held: Integers, canary: Matrix, rows: TrainingData
    ) -> FoldFit:
        self.staged.rewind_each(rounds)
        return self.export(rows, held, canary)

    @property
    def staged(self) -> StagedModel:
        assert isinstance(self.model, StagedModel)
        return self.model


def pooled_rounds(fits: Sequence[FoldFit | PendingFit], count: int = 1) -> list[list[int]]:
    """Return each fold's round that is nearest to the best round over all folds.

    A fold has one for each of its `count` histories.

    Were each fold stopped at its own best round, its held-out rows would have helped to fit it, and
    the combiner would trust the member too much.
    """
    empty = [History(0)] * count
    by_fold = [fit.staged.histories if isinstance(fit, PendingFit) else empty for fit in fits]
    pooled = [
        _pooled([each.losses or {1: 0} for each in own]) for own in zip(*by_fold, strict=True)
    ]
    return list(map(list, zip(*pooled, strict=True)))


def _pooled(curves: list[dict[int, float]]) -> list[int]:
    candidates = sorted(set().union(*curves))
    totals = sum(np.interp(candidates, list(curve), list(curve.values())) for curve in curves)
    # The last sliver of gain takes many rounds, and each costs time in every prediction.
    best = candidates[int(np.argmax(totals <= np.min(totals) * _GOOD_ENOUGH))]
    return [max([min(curve), *(at for at in curve if at <= best)]) for curve in curves]


@dataclass(frozen=True)
class FoldJob:
    spec: MemberSpec
    fold: Fold
    canary: Matrix
    seed: int
    rounds: list[int] | None = None
    """One number for each of the learner's histories."""
    seconds: float = math.inf
    """After this many seconds, a learner with early stopping keeps the rounds that it has."""
    beyond: Extrapolation | None = None

    def __call__(self, rows: TrainingData) -> FoldFit | PendingFit:
        deadline = time.monotonic() + self.seconds
        spec, (fit, held) = self.spec, self.fold
        seen = rows.take(
            fit[sample(rows.strata[fit], spec.max_rows, self.seed + int(held[:1].sum()))]
        )
        seen = self.beyond.clipped(seen) if self.beyond else seen
        learner, seen, places = suited(spec.learner, seen, self.seed)
        assert spec.learner.keeps_monotone or not rows.monotone
        transform, features = fit_preprocessing(
            spec.preprocessing, seen, self.seed, learner.takes_sparse, spec.generates
        )
        if spec.generates:  # A search that runs long must not leave the learner without rounds.
            deadline = max(deadline, time.monotonic() + _SHARE_AFTER_A_SEARCH * self.seconds)
        given = FitInput(
            replace(seen, matrix=features),
            transform.categorical,
            self.seed,
            spec.base,
            spec.member_count,
            rounds=max(self.rounds) if self.rounds else None,
            rounds_by_head=self.rounds if self.rounds and self.rounds[1:] else [],
            deadline=deadline,
            signs=transform.signs if rows.monotone else None,
        )
        del seen
        if learner.stops_early and self.rounds is None:
            validation = self._validation(rows, given.rows.task, transform)
            given = replace(given, validation=validation, rounds=None if validation else 1)
        pending = PendingFit(
            transform, fit_by_head(learner, given), places, rows.task.outputs, self.beyond
        )
        return pending if given.validation else pending.export(rows, held, self.canary)

    def _validation(
        self, rows: TrainingData, narrowed: Task, transform: Transform
    ) -> TrainingData | None:
        """Return the held-out rows, without those of classes that the fit has not seen."""
        targets, learnable = narrowed.translate(rows.targets, rows.task)
        held = self.fold.held[learnable[self.fold.held]]
        if not len(held):
            return None
        held = held[sample(rows.strata[held], _MOST_VALIDATION_ROWS, self.seed)]
        chosen = replace(rows, targets=targets, task=narrowed).take(held)
        chosen = self.beyond.clipped(chosen) if self.beyond else chosen
        return replace(chosen, matrix=transform(chosen.matrix, rows.texts))
