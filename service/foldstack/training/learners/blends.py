"""Combiners that weigh the members' whole outputs, treating every class alike."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import softmax

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import ANY_TASK, JOINT, FitInput, FittedModel, Learner
from foldstack.training.preprocessing.steps import Steps

# A forest's or a neighbour search's 0 means "rare", and must not veto a class.
_FLOOR = 1e-5
# A handful of weights gains nothing from more probabilities than this per member.
_MOST_CELLS = 200_000


class Blend(Learner):
    """A combiner that gets every output of each member. Its rows may lack some classes."""

    roles = ("combiner",)
    needs_whole_vectors = True
    weighs_members = takes_weights = True
    keeps_monotone: ClassVar[bool] = True
    reads_table: ClassVar[bool | None] = False


def by_member(features: Matrix, members: int, classes: int) -> Matrix:
    """Reshape the members' outputs to (row, member, class)."""
    return features[:, : members * classes].reshape(len(features), members, classes)


def votes_of(given: FitInput) -> tuple[Matrix, TrainingData]:
    rows = given.rows
    rows = rows.take(sample(rows.strata, max(2000, _MOST_CELLS // rows.task.outputs), given.seed))
    return by_member(rows.matrix, given.member_count, rows.task.outputs), rows


@dataclass
class Weights(FittedModel):
    weights: Vector
    classes: int
    is_non_negative: bool = False

    def predict(self, features: Matrix) -> Matrix:
        blended = self.weights @ by_member(features, len(self.weights), self.classes)
        return np.maximum(blended, 0) if self.is_non_negative else blended

    @property
    def member_weights(self) -> Vector:
        return self.weights

    @property
    def matrix(self) -> Matrix:
        return np.vstack([weight * np.eye(self.classes) for weight in self.weights])

    def export(self, features: Node) -> Node:
        return features.dense(self.matrix, 0, "relu" if self.is_non_negative else "identity")


class _LogWeights(Weights):
    def predict(self, features: Matrix) -> Matrix:
        return softmax(super().predict(np.log(np.maximum(features, _FLOOR))), axis=1)

    def export(self, features: Node) -> Node:
        steps = Steps.over(len(self.matrix))
        for slot in range(len(self.matrix)):
            steps.emit(steps.add(Step.LOG, slot, a=_FLOOR))
        return steps.transform().after(features).dense(self.matrix, 0, "softmax")


class _Ballots(Weights):
    def predict(self, features: Matrix) -> Matrix:
        choices = by_member(features, len(self.weights), self.classes).round(12).argmax(axis=2)
        return np.eye(self.classes)[choices].mean(axis=1)

    def export(self, features: Node) -> Node:
        return features.then("winners", classes=self.classes).dense(self.matrix)


class LogWeights(Blend):
    """Sums the members' log-probabilities with non-negative weights, and applies a softmax."""

    algorithm = "log_weights"

    shrinkage: float = Field(4.0, ge=0, le=1e6)
    """The strength of the shrinkage toward equal weights. It matters less with more rows."""

    def fit(self, given: FitInput) -> FittedModel:
        votes, rows = votes_of(given)
        count, members, classes = votes.shape
        logs = np.ascontiguousarray(np.log(np.maximum(votes, _FLOOR)).transpose(1, 2, 0))
        loss = given.rows.task.symmetric_loss
        truth = loss.truth(rows.targets)
        logs = logs.reshape(members, -1)
        _, gradient = loss.with_gradient(logs.mean(axis=0).reshape(classes, count), truth)
        by_row = (logs.reshape(members, classes, count) * gradient).sum(axis=1).T
        pull = self.shrinkage / count * rows.design_effect(by_row)

        def loss_and_slope(weights: Vector) -> tuple[float, Vector]:
            value, gradient = loss.with_gradient(
                (weights @ logs).reshape(classes, count), truth, rows.weights
            )
            gap = weights - 1 / members
            return value + pull * gap @ gap, logs @ gradient.ravel() / count + 2 * pull * gap

        start, bounds = np.full(members, 1 / members), [(0, 10)] * members
        return _LogWeights(minimize(loss_and_slope, start, jac=True, bounds=bounds).x, classes)


class GreedySelection(Blend):
    """Ensemble selection, which repeatedly adds the member that most lowers the average's loss."""

    algorithm = "greedy_selection"
    tasks = ANY_TASK + JOINT

    picks: int = Field(50, ge=1, le=1000)

    def fit(self, given: FitInput) -> FittedModel:
        votes, rows = votes_of(given)
        by_member_first = np.ascontiguousarray(votes.swapaxes(0, 1))
        total, counts = np.zeros_like(by_member_first[0]), np.zeros(given.member_count)
        best_loss, best = np.inf, counts
        for size in range(1, self.picks + 1):
            losses = [rows.loss_of((total + each) / size) for each in by_member_first]
            pick = int(np.argmin(losses))
            total += by_member_first[pick]
            counts[pick] += 1
            if losses[pick] < best_loss:
                best_loss, best = losses[pick], counts / size
        return Weights(best, given.rows.task.outputs)


class MajorityVote(Blend):
    """Each member votes for its likeliest class. The probabilities are the shares of the votes."""

    algorithm = "majority_vote"

    def fit(self, given: FitInput) -> FittedModel:
        equal = np.full(given.member_count, 1 / given.member_count)
        return _Ballots(equal, given.rows.task.outputs)
