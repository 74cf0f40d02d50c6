"""What a task decides, so that the rest of training need not know what is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from typing import ClassVar, Self, get_args

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.data.cells import Cells
from foldstack.errors import InvalidInput, listed
from foldstack.runtime.graph import Node
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.jobs import LearningRequest, Objective
from foldstack.schemas.models import Model, ModelColumn
from foldstack.schemas.recipes import Estimator, Member, Recipe
from foldstack.schemas.reports import HEADLINE_METRICS
from foldstack.settings import Limits
from foldstack.tasks.decisions import Decision
from foldstack.tasks.metrics import METRICS
from foldstack.tasks.metrics.base import Truth

DECISION_NOT_MET = "decision_not_met"
_BASELINES = {
    "bagging": Member(
        algorithm="bagging",
        base=Estimator(algorithm="knn"),
        params={"max_samples": 0.5, "max_features": 0.5},
        max_rows=50_000,
    ),
    "random_forest": Member(algorithm="random_forest"),
    "adaboost": Member(algorithm="adaboost"),
}


class Family(IntEnum):
    """By which a library or a compiled kernel knows a loss."""

    log_loss = 0
    squared = 1
    absolute = 2
    tweedie = 3


class Loss(ABC):
    """A loss on raw scores, with the link that turns those into a model's outputs.

    Optimisers hold scores, truth and gradients as (score, row), so that sums run along memory.
    """

    scores: int
    """How many raw scores a row has."""
    link: str
    """The runtime's name for the link."""
    family: Family
    power: float = 0
    """Of a Tweedie loss."""

    def labels(self, targets: Targets) -> Vector:
        """The targets as a library takes them for this family."""
        return targets.astype(np.float64)

    @abstractmethod
    def truth(self, targets: Targets) -> Matrix: ...

    @abstractmethod
    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        """The best constant for each score."""

    @abstractmethod
    def with_gradient(
        self, scores: Matrix, truth: Matrix, weights: Vector | None = None
    ) -> tuple[float, Matrix]:
        """The mean loss, and the derivative of each row's weighted loss by each of its scores."""

    @abstractmethod
    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        """The second derivatives to expect at the scores, whose gradient is without weights."""

    def dispersion(self, gradient: Matrix, curvature: Matrix) -> float:
        """The variance that noise gives the gradient, for each unit of curvature."""
        return 1.0

    @abstractmethod
    def outputs(self, scores: Matrix) -> Matrix:
        """The link, from (row, score) to (row, output)."""

    def finished(self, linked: Node) -> Node:
        """Whatever `outputs` does after the runtime's link."""
        return linked


class Task(ABC):
    """An instance is the task of one target column."""

    name: ClassVar[str]
    stratifies_folds: ClassVar[bool]
    adaptive_combiner: ClassVar[Estimator]
    """What the presets that adapt to the time limit combine their members with."""
    baselines: ClassVar[dict[str, Member]] = _BASELINES
    """What `/compare` sets recipes against."""
    spread_member: ClassVar[Member | None] = None
    """What learns how far off the stack is on each row, if its answers need that."""

    @property
    def default_metric(self) -> str:
        return HEADLINE_METRICS[self.name][0]

    @classmethod
    @abstractmethod
    def recognise(
        cls, name: str, cells: Cells, request: LearningRequest, limits: Limits
    ) -> tuple[Self, list[Notice]]:
        """The task of a target column. It refuses one that it cannot learn."""

    @classmethod
    @abstractmethod
    def of(cls, model: Model) -> Self: ...

    @abstractmethod
    def described(self) -> Document:
        """The fields that a model and a report give it by."""

    @abstractmethod
    def for_request(self, request: LearningRequest) -> Self:
        """With the request's options. It refuses those that do not suit this target."""

    def check_metric(self, metric: str) -> None:
        if (other := METRICS[metric].task) != self.name:
            own = [name for name in get_args(Objective) if METRICS[name].task == self.name]
            message = f"`{metric}` is for {other}, and the task is {self.name}. Use {listed(own)}."
            raise InvalidInput.at("/metric", message)

    def suited_preset(self, recipe: Recipe) -> Recipe:
        """With this task's counterpart of each algorithm."""
        return recipe

    def suited_member(self, member: Member) -> Member:
        """A preset's member, without the loss that it has for amounts with a long tail."""
        params = {name: value for name, value in member.params.items() if name != "loss"}
        return member.model_copy(update={"params": params})

    @abstractmethod
    def with_loss(self, name: str | None) -> Self:
        """For a member that names its own. It refuses one that does not suit this target."""

    @property
    def remembered_columns(self) -> list[ModelColumn]:
        """The target, if it is read as a column is."""
        return []

    @abstractmethod
    def encode(self, name: str, cells: Cells) -> tuple[Targets, Mask, list[Notice]]:
        """Each row's target, which rows have a usable one, and why the others do not."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """How many numbers a model gives for a row."""

    @property
    @abstractmethod
    def telling_outputs(self) -> Sequence[int]:
        """Those that the next level needs, since the others follow from them."""

    @property
    @abstractmethod
    def loss(self) -> Loss:
        """With as few scores as will do."""

    @property
    @abstractmethod
    def symmetric_loss(self) -> Loss:
        """With a score for each output."""

    @abstractmethod
    def loss_of(self, outputs: Matrix, targets: Targets, weights: Vector | None) -> float:
        """What early stopping and combiners go by. Knowing nothing scores about 1."""

    @abstractmethod
    def ideal_outputs(self, targets: Targets) -> Matrix: ...

    @abstractmethod
    def vote(self, members: Sequence[Matrix]) -> Matrix:
        """The members' outputs, put together with nothing fitted."""

    def as_features(self, outputs: Node, width: int) -> Node:
        """Members' outputs on the scale that learners expect of a feature."""
        return outputs

    def of_errors(self, outputs: Matrix, targets: Targets) -> tuple["Task", Targets]:
        """What the `spread_member` learns."""
        raise NotImplementedError

    @abstractmethod
    def strata(self, targets: Targets) -> Integers:
        """What folds and samples keep in proportion, counted from 0."""

    @abstractmethod
    def narrowed(self, targets: Targets) -> tuple[Self, Targets, Integers]:
        """The task that some rows can teach, their targets in it, and its outputs' places here."""

    @abstractmethod
    def coarsened(self, targets: Targets, most_outputs: int) -> tuple[Self, Targets]:
        """A cheaper task that is much like this one, for screening features."""

    @abstractmethod
    def signals(self, targets: Targets, most: int) -> list[Vector]:
        """Numbers for each row whose means by category describe that category."""

    @abstractmethod
    def learns_its_decision(self, request: LearningRequest, width: int) -> bool:
        """For outputs of that width. If not, `fit_decision` does not look at the rows."""

    @abstractmethod
    def fit_decision(
        self, request: LearningRequest, outputs: Matrix, targets: Targets, weights: Vector | None
    ) -> tuple[Decision, list[Notice]]:
        """What is fitted last, on outputs for rows that the model had not seen."""

    @abstractmethod
    def truth(self, targets: Targets, groups: Integers | None, weights: Vector | None) -> Truth: ...

    @abstractmethod
    def shared_with(self, others: Sequence[Self]) -> Self:
        """The task in which models of this one and of the others can be compared."""

    @abstractmethod
    def widened(self, outputs: Matrix, choices: Choices, wider: Self) -> tuple[Matrix, Choices]:
        """Answers as a wider task, such as a shared one, would give them."""

    @abstractmethod
    def translate(self, targets: Targets, wider: Self) -> tuple[Targets, Mask]:
        """Targets of a wider task as this one encodes them, and which of them it knows."""
