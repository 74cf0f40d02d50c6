"""Combiners that weigh whole probability vectors, treating every class alike."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.optimize import minimize
from scipy.special import softmax

from foldstack.arrays import Integers, Matrix
from foldstack.labelled.data import sample
from foldstack.learners.base import FitInput, Learner
from foldstack.preprocessing.steps import Steps
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node

# A forest's or a neighbour search's 0 means "rare", and must not veto a class.
_FLOOR = 1e-5
# A handful of weights gains nothing from more probabilities than this per member.
_MOST_CELLS = 200_000


class Blend(Learner):
    """Gets each member's full vector, and may be fitted on rows that lack some classes."""

    roles = ("combiner",)
    needs_whole_vectors = True
    reads_table: ClassVar[bool] = False


def by_member(features: Matrix, members: int, classes: int) -> Matrix:
    """The members' outputs as (row, member, class)."""
    return features[:, : members * classes].reshape(len(features), members, classes)


def _votes_of(given: FitInput) -> tuple[Matrix, Integers]:
    rows = given.rows
    chosen = sample(rows.labels, max(2000, _MOST_CELLS // rows.classes), given.seed)
    return by_member(rows.matrix[chosen], given.member_count, rows.classes), rows.labels[chosen]


@dataclass
class Weights:
    weights: Matrix
    classes: int

    def predict_proba(self, features: Matrix) -> Matrix:
        return self.weights @ by_member(features, len(self.weights), self.classes)

    @property
    def matrix(self) -> Matrix:
        return np.vstack([weight * np.eye(self.classes) for weight in self.weights])


class _LogWeights(Weights):
    def predict_proba(self, features: Matrix) -> Matrix:
        return softmax(super().predict_proba(np.log(np.maximum(features, _FLOOR))), axis=1)


class _Ballots(Weights):
    def predict_proba(self, features: Matrix) -> Matrix:
        choices = by_member(features, len(self.weights), self.classes).round(12).argmax(axis=2)
        return np.eye(self.classes)[choices].mean(axis=1)


class LogWeights(Blend):
    """Non-negative weights on the members' log-probabilities, then a softmax."""

    algorithm = "log_weights"

    shrinkage: float = Field(4.0, ge=0, le=1e6)
    """The pull toward equal weights. It fades as the rows grow."""

    def fit(self, given: FitInput) -> Any:
        votes, labels = _votes_of(given)
        count, members, classes = votes.shape
        logs = np.ascontiguousarray(np.log(np.maximum(votes, _FLOOR)).transpose(1, 2, 0))
        own = logs[:, labels, np.arange(count)].mean(axis=1)
        logs = logs.reshape(members, -1)
        pull = self.shrinkage / count

        def loss_and_slope(weights: Matrix) -> tuple[float, Matrix]:
            scores = (weights @ logs).reshape(classes, count)
            top = scores.max(axis=0)
            odds = np.exp(scores - top)
            totals = odds.sum(axis=0)
            gap = weights - 1 / members
            loss = (np.log(totals) + top).mean() - weights @ own + pull * gap @ gap
            return loss, logs @ (odds / totals).ravel() / count - own + 2 * pull * gap

        start, bounds = np.full(members, 1 / members), [(0, 10)] * members
        return _LogWeights(minimize(loss_and_slope, start, jac=True, bounds=bounds).x, classes)

    def export(self, estimator: Any, features: Node) -> Node:
        steps = Steps.over(len(estimator.matrix))
        for slot in range(len(estimator.matrix)):
            steps.emit(steps.add(Step.LOG, slot, a=_FLOOR))
        return steps.transform().after(features).dense(estimator.matrix, 0, "softmax")


class GreedySelection(Blend):
    """Ensemble selection: add, again and again, the member that most lowers the mean's log loss."""

    algorithm = "greedy_selection"

    picks: int = Field(50, ge=1, le=1000)

    def fit(self, given: FitInput) -> Any:
        votes, labels = _votes_of(given)
        own = votes[np.arange(len(labels)), :, labels]
        total, counts = np.zeros(len(labels)), np.zeros(given.member_count)
        best_loss, best = np.inf, counts
        for size in range(1, self.picks + 1):
            losses = -np.log(np.maximum((total[:, None] + own) / size, 1e-15)).mean(axis=0)
            pick = losses.argmin()
            total += own[:, pick]
            counts[pick] += 1
            if losses[pick] < best_loss:
                best_loss, best = losses[pick], counts / size
        return Weights(best, given.rows.classes)

    def export(self, estimator: Any, features: Node) -> Node:
        return features.dense(estimator.matrix)


class MajorityVote(Blend):
    """Each member votes for its likeliest class. The probabilities are the shares of the votes."""

    algorithm = "majority_vote"

    def fit(self, given: FitInput) -> Any:
        return _Ballots(np.full(given.member_count, 1 / given.member_count), given.rows.classes)

    def export(self, estimator: Any, features: Node) -> Node:
        return features.then("winners", classes=estimator.classes).dense(estimator.matrix)
