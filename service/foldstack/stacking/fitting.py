"""One task: fitting one learner, with its preprocessing, on one fold."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldstack.errors import TrainingFailed
from foldstack.runtime.compiled import Integers, Matrix
from foldstack.runtime.graph import Graph, Node, Program, flatten
from foldstack.runtime.stored import TOLERANCE
from foldstack.stacking.folds import Fold
from foldstack.stacking.learners import Learner, Lesson
from foldstack.stacking.learners.base import spread, spread_values
from foldstack.stacking.learners.blends import Blend, Weights
from foldstack.stacking.learners.constant import able_to_learn
from foldstack.stacking.preprocessing import fit_preprocessing
from foldstack.stacking.preprocessing.steps import Transform
from foldstack.stacking.rows import Rows, sample

_MOST_VALIDATION_ROWS = 30_000


@dataclass(frozen=True)
class Plan:
    """A member or combiner of a recipe, validated and with its defaults filled in."""

    name: str
    learner: Learner
    preprocessing: str
    base: Learner | None = None
    max_rows: int | None = None
    rounds: list[int] | None = None
    member_count: int = 0


@dataclass
class Fit:
    """What is left of an estimator once it is exported."""

    graph: Graph
    held_probabilities: Matrix
    canary_probabilities: Matrix
    """From the original estimator."""
    weights: Matrix | None


@dataclass
class Trial:
    """An estimator that is not yet exported, because its rounds may still be cut back."""

    learner: Learner
    estimator: Any
    transform: Transform
    present: Integers

    def export(self, rows: Rows, held: Integers, canary: Matrix) -> Fit:
        source = Node()
        output = self.learner.export(self.estimator, self.transform.after(source))
        graph = flatten(spread(output, self.present, rows.classes), [source])
        original = self.estimator.predict_proba(self.transform(canary))
        original = spread_values(original, self.present, rows.classes)
        program = Program(graph)
        if not (error := np.abs(program(canary) - original).max()) <= TOLERANCE:
            raise TrainingFailed(f"its export differs from the estimator by {error:.2g}")
        weights = self.estimator.weights if isinstance(self.estimator, Weights) else None
        return Fit(graph, program.in_blocks(rows.matrix[held]), original, weights)


@dataclass(frozen=True)
class Task:
    plan: Plan
    fold: Fold
    canary: Matrix
    seed: int
    rounds: int | None = None
    seconds: float = math.inf
    """After this long, a learner that stops early keeps what it has."""

    def __call__(self, rows: Rows) -> Fit | Trial:
        deadline = time.monotonic() + self.seconds
        plan, (fit, held) = self.plan, self.fold
        seen = rows.take(
            fit[sample(rows.labels[fit], plan.max_rows, self.seed + int(held[:1].sum()))]
        )
        present = np.arange(rows.classes)
        if not isinstance(plan.learner, Blend):
            seen, present = seen.with_present_classes()
        transform, features = fit_preprocessing(plan.preprocessing, seen, self.seed)
        lesson = Lesson(
            replace(seen, matrix=features),
            transform.categorical,
            self.seed,
            plan.base,
            plan.member_count,
            rounds=self.rounds,
            deadline=deadline,
        )
        del seen
        learner = able_to_learn(plan.learner, lesson)
        if learner.stops_early and self.rounds is None:
            known = held[np.isin(rows.labels[held], present)]
            known = known[sample(rows.labels[known], _MOST_VALIDATION_ROWS, self.seed)]
            validation = transform(rows.matrix[known]), np.searchsorted(present, rows.labels[known])
            lesson = (
                replace(lesson, validation=validation) if len(known) else replace(lesson, rounds=1)
            )
        trial = Trial(learner, learner.fit(lesson), transform, present)
        return trial if lesson.validation else trial.export(rows, held, self.canary)
