"""The base classes of learners and of the models that they fit."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Node
from foldstack.schemas.base import Request
from foldstack.tasks.classification.training import Classification
from foldstack.tasks.multi_target.joint import JointTask
from foldstack.tasks.regression.training import Regression
from foldstack.tasks.task import Task
from foldstack.training.learners.cost import Cost
from foldstack.training.preprocessing import KEEPS_MISSING, PREPROCESSING
from foldstack.training.preprocessing.size import FoldSize

LEARNERS: dict[str, type["Learner"]] = {}
_VARIANTS: dict[tuple[str, str], type["Learner"]] = {}
_FASTEST_LEARNING_RATE = 0.3
LARGER = "larger"
CLASSIFICATION, REGRESSION = (Classification.learner_task,), (Regression.learner_task,)
ANY_TASK = CLASSIFICATION + REGRESSION
JOINT = (JointTask.learner_task,)
"""A learner for this fits all heads at once. Any other is fitted once for each."""


@dataclass(frozen=True)
class FitInput:
    """The input of one fit. The rows are preprocessed, and their sample weights average 1."""

    rows: TrainingData
    categorical: Mask
    seed: int
    base: "Learner | None" = None
    member_count: int = 0
    """A combiner's first columns are the outputs of this many members."""
    validation: TrainingData | None = None
    rounds: int | None = None
    """Run exactly this many rounds, in place of early stopping."""
    deadline: float = math.inf
    rounds_by_head: list[int] = field(default_factory=list)
    """Each head's own rounds, for a learner whose heads stop apart."""
    signs: Integers | None = None
    """1 or -1 for each feature that the last output must rise or fall with, and else 0."""


@dataclass
class History:
    """The validation loss at the rounds where it was measured."""

    patience: int
    losses: dict[int, float] = field(default_factory=dict)
    best_round: int = 0
    ran_out_of_time: bool = False

    def record(self, round_: int, loss: float) -> None:
        if loss < self.losses.get(self.best_round, math.inf) - 1e-5:
            self.best_round = round_
        self.losses[round_] = loss

    def is_over(self, round_: int, deadline: float) -> bool:
        # Long runs improve slowly, and another fold may want more rounds than this one.
        waited = round_ - self.best_round > self.patience + self.best_round // 4
        self.ran_out_of_time = not waited and time.monotonic() > deadline
        return waited or self.ran_out_of_time


class FittedModel(ABC):
    @abstractmethod
    def predict(self, features: Matrix) -> Matrix:
        """Predict with the library that fitted the model. The result has a column per output."""

    @abstractmethod
    def export(self, features: Node) -> Node:
        """Return the operators that compute the same as `predict`."""

    @property
    def member_weights(self) -> Vector | None:
        """Return a combiner's weight for each member, if it has such weights."""
        return None


class StagedModel(FittedModel):
    """A model fitted with early stopping, which can be cut back to an earlier round."""

    history: History

    @abstractmethod
    def rewind(self, rounds: int) -> None:
        """Go back to a round in the history."""

    @property
    def histories(self) -> list[History]:
        """A history for each head if they stop apart, and else the only one."""
        return [self.history]

    def rewind_each(self, rounds: list[int]) -> None:
        """Go back to a round in each of the `histories`."""
        self.rewind(rounds[0])


class Learner(Request):
    """A subclass that names an `algorithm` is available to recipes. Its fields are its params.

    One that inherits its algorithm takes that one's place for its own `tasks`.
    """

    algorithm: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = CLASSIFICATION
    roles: ClassVar[tuple[str, ...]] = ("member", "combiner")
    preprocessing: ClassVar[str] = "standard"
    supports_missing: ClassVar[bool] = False
    """Whether it accepts missing values without imputation."""
    takes_sparse: ClassVar[bool] = False
    """Whether it takes text as a sparse matrix with a column for each term."""
    needs_whole_vectors: ClassVar[bool] = False
    """Whether, as a combiner of two classes, it needs both of each member's probabilities."""
    weighs_members: ClassVar[bool] = False
    """Whether it treats all outputs alike, so that its rows may lack some classes."""
    reads_table: ClassVar[bool | None] = None
    """Whether, as a combiner, it also gets the table's columns. None leaves that to the recipe."""
    takes_weights: ClassVar[bool] = False
    """Whether it accepts sample weights. If not, its rows are resampled by their weights."""
    keeps_monotone: ClassVar[bool] = False
    """Whether it obeys `FitInput.signs` or, as a combiner, never falls as a member rises."""
    cheap_on_few_rows: ClassVar[bool] = True
    """Whether it can be the one member that is fitted however short the time limit is."""
    compiles_its_trainer: ClassVar[bool] = False
    """Whether it is fitted once on a tiny table, to compile it before any time limit starts."""
    default_base: ClassVar[dict[str, Any] | None] = None
    """The learner that it wraps by default. Only a learner that wraps another has one."""
    base_role: ClassVar[str] = "member"
    """The role that the wrapped learner must have."""
    changes: ClassVar[dict[str, dict[str, float]]] = {}
    """The changes that a search may try, most promising first. Each scales some parameters."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "algorithm" in vars(cls):
            LEARNERS[cls.algorithm] = cls
        elif hasattr(cls, "algorithm"):
            _VARIANTS.update({(cls.algorithm, task): cls for task in cls.tasks})

    def fit(self, given: FitInput) -> FittedModel:
        raise NotImplementedError

    @property
    def stops_early(self) -> bool:
        """Return whether it uses early stopping, in which case `fit` returns a StagedModel."""
        return False

    def is_fitted_by_head(self, task: Task) -> bool:
        return task.learner_task in JOINT and task.learner_task not in self.tasks

    def history_count(self, task: Task) -> int:
        """Return the number of its model's `histories`."""
        return len(task.heads) if self.is_fitted_by_head(task) else 1

    def weights_only(self) -> Self:
        """Return the quickest combiner that gives the members the same weights as this one."""
        return self

    @property
    def own_loss(self) -> str | None:
        """Return the name of its loss, or None to use the task's."""
        return None

    def suitable_preprocessing(self, base: "Learner | None") -> list[str]:
        if base:
            return base.suitable_preprocessing(None)
        return [
            name for name in PREPROCESSING if self.supports_missing or name not in KEEPS_MISSING
        ]

    def expanded(self) -> Sequence[Self] | None:
        """Return its independent parts as separate learners, or None if it has no such parts."""
        return None

    def why_unavailable(self) -> str | None:
        return None

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        """Estimate one fit on so many rows and features. Only a portfolio's learners need it."""
        raise NotImplementedError(f"{self.algorithm} does not declare its cost")

    def cells_per_row(self, width: int) -> int:
        """Return how many numbers a fit holds in memory for each row."""
        return width

    def hurried(self, affordable_rounds: float, size: FoldSize) -> Self:
        """Return the learner with parameters that make the most of so many rounds."""
        return self

    def distance(self, rounds: int) -> float:
        """Return how far so many rounds of boosting go, or 0 if it does not boost."""
        return 0

    def sized_for(self, rows: int, scores: int) -> Self:
        """Return the learner with parameters that suit a table of this size."""
        return self

    def wants_to_grow(self, rounds: int) -> bool:
        """Return whether it stopped so late that a larger model may do better."""
        return False

    def changed(self, change: str) -> Self:
        """Apply one of `changes`, unless that would take a parameter out of its bounds."""
        params = self.model_dump()
        for name, factor in self.changes.get(change, {}).items():
            params[name] = _times(params[name], factor)
        try:
            return self.model_validate(params)
        except ValidationError:
            return self


def _times(value: Any, factor: float) -> Any:
    if isinstance(value, list):
        return [_times(each, factor) for each in value]
    return round(value * factor) if isinstance(value, int) else float(f"{value * factor:.3g}")


def learner_for(algorithm: str, *tasks: str) -> type[Learner] | None:
    """Return the learner for the first of the tasks that the algorithm suits, if any."""
    kinds = ((task, _VARIANTS.get((algorithm, task), LEARNERS[algorithm])) for task in tasks)
    return next((kind for task, kind in kinds if task in kind.tasks), None)


class LossLearner(Learner):
    """A learner that follows the gradient of any loss."""

    tasks: ClassVar[tuple[str, ...]] = ANY_TASK

    loss: Literal["squared_error", "absolute_error", "poisson", "tweedie", "gamma"] | None = None
    """The loss for regression. By default it is the one that suits the request's `metric`."""

    @property
    def own_loss(self) -> str | None:
        return self.loss


class SeededLearner(Learner):
    random_state: int = Field(0, ge=0, lt=2**31)
    """It is added to the request's seed, so that members with equal parameters can differ."""

    def seed(self, given: FitInput) -> int:
        return given.seed + self.random_state


class BoostingLearner(LossLearner, SeededLearner):
    supports_missing = takes_weights = keeps_monotone = True

    n_estimators: int
    early_stopping: bool
    learning_rate: float

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    def new_history(self) -> History:
        return History(patience=max(10, round(1.5 / self.learning_rate)))

    def hurried(self, affordable_rounds: float, size: FoldSize) -> Self:
        """Take fewer, larger steps, which get nearer the optimum than small ones cut short."""
        rate = min(size.distance, self.distance(self.n_estimators) / 2) / affordable_rounds
        rate = round(min(max(rate, self.learning_rate), _FASTEST_LEARNING_RATE), 3)
        return self.model_copy(update={"learning_rate": rate})

    def distance(self, rounds: int) -> float:
        return rounds * self.learning_rate


def regression_of(rows: TrainingData) -> Regression:
    """Return the rows' task, which must be a regression."""
    assert isinstance(rows.task, Regression)
    return rows.task
