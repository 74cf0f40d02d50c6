"""Fitting a learner that knows only one target on several: once for each head."""

import time
from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Node, merge
from foldstack.schemas.recipes import Member
from foldstack.tasks.target import Part
from foldstack.tasks.task import Task
from foldstack.training.learners.base import (
    FitInput,
    FittedModel,
    History,
    Learner,
    StagedModel,
    learner_for,
)
from foldstack.training.learners.fitting import Certainty, suited

_COUNTERPARTS = {"logistic_regression": "linear_regression"}


@dataclass
class _SideBySide(StagedModel):
    models: list[FittedModel]
    layouts: list[Matrix]
    """Each turns a model's outputs into its head's, which may have classes that its rows lacked."""

    @property
    def histories(self) -> list[History]:
        return [getattr(model, "history", History(0)) for model in self.models]

    def rewind(self, rounds: int) -> None:
        self.rewind_each([rounds] * len(self.models))

    def rewind_each(self, rounds: list[int]) -> None:
        for model, own in zip(self.models, rounds, strict=True):
            if isinstance(model, StagedModel) and model.history.losses:
                model.rewind(own)

    def predict(self, features: Matrix) -> Matrix:
        pairs = zip(self.models, self.layouts, strict=True)
        return np.hstack([model.predict(features) @ layout for model, layout in pairs])

    def export(self, features: Node) -> Node:
        nodes = [model.export(features) for model in self.models]
        for at, layout in enumerate(self.layouts):
            if not np.array_equal(layout, np.eye(len(layout))):
                nodes[at] = nodes[at].dense(layout)
        return merge("join", nodes)


def kind_for(algorithm: str, head: Task) -> type[Learner] | None:
    """Return the algorithm's learner for a head, or that of its counterpart for amounts."""
    counterpart = (
        _COUNTERPARTS.get(algorithm) or head.suited_member(Member(algorithm=algorithm)).algorithm
    )
    return learner_for(algorithm, head.learner_task) or learner_for(counterpart, head.learner_task)


def _variant(learner: Learner, head: Task) -> Learner:
    kind = kind_for(learner.algorithm, head)
    assert kind is not None
    if kind is type(learner):
        return learner
    defaults = type(learner).model_fields
    chosen = {name: value for name, value in learner if value != defaults[name].default}
    shared = chosen.keys() & kind.model_fields.keys() - {"class_weight"}
    return kind(**{name: chosen[name] for name in shared})


def fit_by_head(learner: Learner, given: FitInput) -> FittedModel:
    """Fit the learner. All heads get the same features, and an even share of the time."""
    task = given.rows.task
    if not learner.is_fitted_by_head(task):
        return learner.fit(given)
    usual = task.without_skill(given.rows.targets, given.rows.weights)[None]
    models, layouts = list[FittedModel](), []
    for at, (head, part) in enumerate(task.heads):
        rows, _ = given.rows.of_part(head, part)
        if not len(rows) or not np.ptp(rows.targets):
            models.append(Certainty(rows.matrix.shape[1], 1))
            layouts.append(part.outputs_of(usual))
            continue
        own, rows, places = suited(_variant(learner, head), rows, given.seed)
        held = given.validation and _held_out(given.validation, head, part, rows.task)
        rounds = given.rounds_by_head[at] if given.rounds_by_head else given.rounds
        left = (given.deadline - (now := time.monotonic())) / (len(task.heads) - at)
        asked = replace(
            given,
            rows=rows,
            base=given.base and _variant(given.base, head),
            validation=held or None,
            rounds=1 if given.validation and not held else rounds,
            rounds_by_head=[],
            deadline=now + left,
        )
        models.append(own.fit(asked))
        layouts.append(np.eye(head.outputs)[places])
    return _SideBySide(models, layouts)


def _held_out(held: TrainingData, head: Task, part: Part, narrowed: Task) -> TrainingData:
    rows, _ = held.of_part(head, part)
    targets, learnable = narrowed.translate(rows.targets, head)
    chosen: Integers = np.flatnonzero(learnable)
    return replace(rows, targets=targets, task=narrowed).take(chosen)
