"""What a learner is: its parameters, how it is fitted, and how it is exported."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Request
from foldstack.labelled.data import TrainingData
from foldstack.runtime.graph import Node

LEARNERS: dict[str, type["Learner"]] = {}


@dataclass(frozen=True)
class FitInput:
    """One fit. The rows are preprocessed, and every class is among them."""

    rows: TrainingData
    categorical: NDArray[np.bool_]
    seed: int
    base: "Learner | None" = None
    member_count: int = 0
    """For a combiner: how many members' outputs fill the first columns."""
    validation: tuple[Matrix, Integers] | None = None
    rounds: int | None = None
    """Run exactly this many rounds, in place of early stopping."""
    deadline: float = math.inf

    def on(self, chosen: Integers) -> tuple["FitInput", Integers]:
        """The same lesson on some of its rows, and the classes that those hold."""
        rows, present = self.rows.take(chosen).with_present_classes()
        return replace(self, rows=rows, validation=None), present


class Learner(Request):
    """A subclass that names an `algorithm` is available to recipes. Its fields are its params."""

    algorithm: ClassVar[str]
    roles: ClassVar[tuple[str, ...]] = ("member", "combiner")
    preprocessing: ClassVar[str] = "standard"
    routes_gaps: ClassVar[bool] = False
    needs_whole_vectors: ClassVar[bool] = False
    """As a combiner of two classes, it wants both of each member's probabilities."""
    default_base: ClassVar[dict[str, Any] | None] = None
    """Set for a learner that wraps another."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "algorithm" in vars(cls):
            LEARNERS[cls.algorithm] = cls

    def fit(self, given: FitInput) -> Any:
        """An estimator with `predict_proba`."""
        raise NotImplementedError

    def export(self, estimator: Any, features: Node) -> Node:
        """The operators that give what the estimator's `predict_proba` gives."""
        raise NotImplementedError

    @property
    def stops_early(self) -> bool:
        """If so, the estimator has a `history` and can `rewind` to any round in it."""
        return False


class SeededLearner(Learner):
    random_state: int = Field(0, ge=0, lt=2**31)
    """Added to the request's seed, so that two members with equal parameters can differ."""

    def seed(self, given: FitInput) -> int:
        return given.seed + self.random_state


class ScikitLearner(Learner):
    """A learner that is one scikit-learn estimator, so AdaBoost can wrap it too."""

    def build(self, given: FitInput) -> Any:
        raise NotImplementedError

    def fit(self, given: FitInput) -> Any:
        return self.build(given).fit(given.rows.matrix, given.rows.labels)


@dataclass
class History:
    """The validation loss at the rounds where it was measured."""

    patience: int
    losses: dict[int, float] = field(default_factory=dict)
    best_round: int = 0

    def record(self, round_: int, loss: float) -> None:
        if loss < self.losses.get(self.best_round, math.inf) - 1e-5:
            self.best_round = round_
        self.losses[round_] = loss

    def is_over(self, round_: int, deadline: float) -> bool:
        # Long runs improve slowly, and another fold may want more rounds than this one.
        waited = round_ - self.best_round > self.patience + self.best_round // 4
        return waited or time.monotonic() > deadline


def spread(node: Node, present: Integers, classes: int) -> Node:
    """Give probability 0 to the classes that a fit did not see."""
    return node if len(present) == classes else node.dense(np.eye(classes)[present])


def spread_values(probabilities: Matrix, present: Integers, classes: int) -> Matrix:
    return probabilities @ np.eye(classes)[present]


def log_loss(probabilities: Matrix, labels: Integers) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-15)).mean())
