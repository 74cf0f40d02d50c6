"""Fitting any learner on any rows, making up for what the learner does not support."""

from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Integers, Matrix, Texts
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import FitInput, FittedModel, History, Learner, StagedModel
from foldstack.training.preprocessing.steps import Steps, Transform
from foldstack.training.validation.folds import holdout

STOPPING_SHARE = 0.2


@dataclass
class Pipeline:
    """A fitted model with its preprocessing. It gives 0 for a class that its rows lacked."""

    transform: Transform
    model: FittedModel
    places: Integers
    """The positions of the model's outputs among all `outputs` of the task."""
    outputs: int

    def predict(self, matrix: Matrix, texts: Texts | None = None) -> Matrix:
        return self.model.predict(self.transform(matrix, texts)) @ np.eye(self.outputs)[self.places]

    def after(self, source: Node) -> Node:
        own = self.model.export(self.transform.after(source))
        is_complete = len(self.places) == self.outputs
        return own if is_complete else own.dense(np.eye(self.outputs)[self.places])


@dataclass
class Certainty(FittedModel):
    width: int
    output: float

    def predict(self, features: Matrix) -> Matrix:
        return np.full((len(features), 1), self.output)

    def export(self, features: Node) -> Node:
        steps = Steps.over(self.width)
        steps.emit(steps.add(Step.LOOKUP, 0, a=self.output, b=self.output))
        return steps.transform().after(features)


class Constant(Learner):
    """Stands in for any learner when all its rows have the same target."""

    def fit(self, given: FitInput) -> FittedModel:
        rows = given.rows
        return Certainty(rows.matrix.shape[1], rows.task.ideal_outputs(rows.targets[:1]).item())


def suited(
    learner: Learner, rows: TrainingData, seed: int
) -> tuple[Learner, TrainingData, Integers]:
    """Adapt the learner and the rows to each other, and return the outputs that can be learnt."""
    if rows.weights is not None:
        rows = replace(rows, weights=rows.weights / rows.weights.mean())
        if not learner.takes_weights:
            drawn = np.sort(epoch(rows, np.random.default_rng(seed)))
            rows = replace(rows.drawn(drawn), weights=None)
    if learner.weighs_members:
        return learner, rows, np.arange(rows.task.outputs)
    rows, places = replace(rows, task=rows.task.with_loss(learner.own_loss)).narrowed()
    return learner if rows.targets.ndim > 1 or rows.varies else Constant(), rows, places


def fit_alone(learner: Learner, given: FitInput) -> FittedModel:
    """Fit without validation rows. Early stopping then uses a holdout of the training rows."""
    history = inner_history(learner, given, STOPPING_SHARE) if learner.stops_early else None
    return learner.fit(replace(given, rounds=history.best_round if history else None))


def inner_history(learner: Learner, given: FitInput, share: float) -> History | None:
    """Return the validation curve on a holdout, or None if the rest would lack a class."""
    rows = given.rows
    for fit, held in holdout(rows, share, given.seed):
        if rows.task.narrowed(rows.targets[fit])[0].outputs == rows.task.outputs:
            model = learner.fit(replace(given, rows=rows.take(fit), validation=rows.take(held)))
            assert isinstance(model, StagedModel)
            return model.history
    return None


def epoch(rows: TrainingData, random: np.random.Generator) -> Integers:
    """Shuffle the rows' positions. Each appears as often as its weight, rounded up or down."""
    order = random.permutation(len(rows))
    if rows.weights is None:
        return order
    marks = np.arange(len(rows)) + random.random()
    places = np.searchsorted(np.cumsum(rows.weights[order] / rows.weights.mean()), marks)
    return random.permutation(order[places.clip(max=len(rows) - 1)])
