"""What a task decides, so that the rest of training need not know what is predicted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.contracts.base import Document, Notice
from foldstack.contracts.jobs import LearningRequest
from foldstack.contracts.models import Model
from foldstack.contracts.recipes import Estimator, Member
from foldstack.metrics.base import Truth
from foldstack.predictor.decisions import Decision
from foldstack.settings import Limits
from foldstack.tables.cells import Cells

DECISION_NOT_MET = "decision_not_met"

Targets = Integers
"""The encoded target of each row."""


class Loss(ABC):
    """A loss on raw scores, with the link that turns those into a model's outputs.

    Optimisers hold scores, truth and gradients as (score, row), so that sums run along memory.
    """

    scores: int
    """How many raw scores a row has."""
    link: str
    """The runtime's name for the link."""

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
    def curvature(self, gradient: Matrix, truth: Matrix) -> Matrix:
        """The second derivatives at the scores that gave this gradient, without weights."""

    @abstractmethod
    def outputs(self, scores: Matrix) -> Matrix:
        """The link, from (row, score) to (row, output)."""

    @abstractmethod
    def of_outputs(self, outputs: Matrix, targets: Targets, weights: Vector | None = None) -> float:
        """The mean loss of finished answers, given as (row, output)."""


class Task(ABC):
    """An instance is the task of one target column."""

    name: ClassVar[str]
    default_metric: ClassVar[str]
    adaptive_combiner: ClassVar[Estimator]
    """What the presets that adapt to the time limit combine their members with."""
    baselines: ClassVar[dict[str, Member]]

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
    def check_request(self, request: LearningRequest) -> None:
        """Refuse options that do not suit this target."""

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
    def portfolio(self, preset: str, row_count: int) -> list[Member]:
        """The members that a preset which adapts will try, most useful first."""

    @abstractmethod
    def learns_its_decision(self, request: LearningRequest) -> bool:
        """If not, `fit_decision` does not look at the rows."""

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
    def places_in(self, wider: Self) -> Integers:
        """Where each output stands in a wider task, such as a shared one."""

    @abstractmethod
    def translate(self, targets: Targets, wider: Self) -> tuple[Targets, Mask]:
        """Targets of a wider task as this one encodes them, and which of them it knows."""
