"""One task: fitting one learner, with its preprocessing, on one fold."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.errors import TrainingFailed
from foldstack.labelled.data import TrainingData, sample
from foldstack.labelled.folds import Fold
from foldstack.learners import FitInput, Learner
from foldstack.learners.base import spread, spread_values
from foldstack.learners.blends import Blend, Weights
from foldstack.learners.constant import able_to_learn
from foldstack.preprocessing import fit_preprocessing
from foldstack.preprocessing.steps import Transform
from foldstack.runtime.graph import Graph, Node, Program, flatten
from foldstack.runtime.stored import TOLERANCE

_MOST_VALIDATION_ROWS = 30_000


@dataclass(frozen=True)
class MemberSpec:
    """A member or combiner of a recipe, validated and with its defaults filled in."""

    name: str
    learner: Learner
    preprocessing: str
    base: Learner | None = None
    max_rows: int | None = None
    rounds: list[int] | None = None
    member_count: int = 0


@dataclass
class FoldFit:
    """What is left of an estimator once it is exported."""

    graph: Graph
    held_probabilities: Matrix
    canary_probabilities: Matrix
    """From the original estimator."""
    weights: Matrix | None


@dataclass
class PendingFit:
    """An estimator that is not yet exported, because its rounds may still be cut back."""

    learner: Learner
    estimator: Any
    transform: Transform
    present: Integers

    def export(self, rows: TrainingData, held: Integers, canary: Matrix) -> FoldFit:
        source = Node()
        output = self.learner.export(self.estimator, self.transform.after(source))
        graph = flatten(spread(output, self.present, rows.classes), [source])
        original = self.estimator.predict_proba(self.transform(canary))
        original = spread_values(original, self.present, rows.classes)
        program = Program(graph)
        if not (error := np.abs(program(canary) - original).max()) <= TOLERANCE:
            raise TrainingFailed(f"its export differs from the estimator by {error:.2g}")
        weights = self.estimator.weights if isinstance(self.estimator, Weights) else None
        return FoldFit(graph, program.in_blocks(rows.matrix[held]), original, weights)


@dataclass(frozen=True)
class FoldJob:
    spec: MemberSpec
    fold: Fold
    canary: Matrix
    seed: int
    rounds: int | None = None
    seconds: float = math.inf
    """After this long, a learner that stops early keeps what it has."""

    def __call__(self, rows: TrainingData) -> FoldFit | PendingFit:
        deadline = time.monotonic() + self.seconds
        spec, (fit, held) = self.spec, self.fold
        seen = rows.take(
            fit[sample(rows.labels[fit], spec.max_rows, self.seed + int(held[:1].sum()))]
        )
        present = np.arange(rows.classes)
        if not isinstance(spec.learner, Blend):
            seen, present = seen.with_present_classes()
        transform, features = fit_preprocessing(spec.preprocessing, seen, self.seed)
        given = FitInput(
            replace(seen, matrix=features),
            transform.categorical,
            self.seed,
            spec.base,
            spec.member_count,
            rounds=self.rounds,
            deadline=deadline,
        )
        del seen
        learner = able_to_learn(spec.learner, given)
        if learner.stops_early and self.rounds is None:
            known = held[np.isin(rows.labels[held], present)]
            known = known[sample(rows.labels[known], _MOST_VALIDATION_ROWS, self.seed)]
            validation = transform(rows.matrix[known]), np.searchsorted(present, rows.labels[known])
            given = (
                replace(given, validation=validation) if len(known) else replace(given, rounds=1)
            )
        trial = PendingFit(learner, learner.fit(given), transform, present)
        return trial if given.validation else trial.export(rows, held, self.canary)
