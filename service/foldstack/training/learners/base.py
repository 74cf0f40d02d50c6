"""What a learner is: its parameters, what it can do, what it costs, and the model that it fits."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationError

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Node
from foldstack.schemas.base import Request
from foldstack.tasks.classification.training import Classification
from foldstack.tasks.regression.training import Regression
from foldstack.training.learners.cost import Cost
from foldstack.training.preprocessing import KEEPS_MISSING, PREPROCESSING
from foldstack.training.preprocessing.size import FoldSize

LEARNERS: dict[str, type["Learner"]] = {}
_VARIANTS: dict[tuple[str, str], type["Learner"]] = {}
_FASTEST_LEARNING_RATE = 0.3
LARGER = "larger"
CLASSIFICATION, REGRESSION = (Classification.learner_task,), (Regression.learner_task,)
ANY_TASK = CLASSIFICATION + REGRESSION


@dataclass(frozen=True)
class FitInput:
    """All that one fit is given. The rows are preprocessed, and their weights average 1."""

    rows: TrainingData
    categorical: Mask
    seed: int
    base: "Learner | None" = None
    member_count: int = 0
    """For a combiner: how many members' outputs fill the first columns."""
    validation: TrainingData | None = None
    rounds: int | None = None
    """Run exactly this many rounds, in place of early stopping."""
    deadline: float = math.inf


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
        """The outputs as (row, output), by the library that fitted it."""

    @abstractmethod
    def export(self, features: Node) -> Node:
        """The operators that give what `predict` gives."""

    @property
    def member_weights(self) -> Vector | None:
        """Of a combiner that has one for each member."""
        return None


class StagedModel(FittedModel):
    """What a learner that stops early fits."""

    history: History

    @abstractmethod
    def rewind(self, rounds: int) -> None:
        """Go back to a round in the history."""


class Learner(Request):
    """A subclass that names an `algorithm` is available to recipes. Its fields are its params.

    One that inherits its algorithm takes that one's place for its own `tasks`.
    """

    algorithm: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = CLASSIFICATION
    roles: ClassVar[tuple[str, ...]] = ("member", "combiner")
    preprocessing: ClassVar[str] = "standard"
    supports_missing: ClassVar[bool] = False
    """It takes missing values as they are."""
    takes_sparse: ClassVar[bool] = False
    """Where the table has text, its features are a SciPy matrix with a column for each term."""
    needs_whole_vectors: ClassVar[bool] = False
    """As a combiner of two classes, it wants both of each member's probabilities."""
    weighs_members: ClassVar[bool] = False
    """It treats all outputs alike, so its rows may lack some classes."""
    reads_table: ClassVar[bool | None] = None
    """As a combiner, whether it gets the table's columns too. None leaves it to the recipe."""
    takes_weights: ClassVar[bool] = False
    """If not, it is fitted on rows that are drawn in proportion to their weights."""
    cheap_on_few_rows: ClassVar[bool] = True
    """So it can be the one member that is fitted however short the time is."""
    compiles_its_trainer: ClassVar[bool] = False
    """So it is fitted once on a tiny table, before any time limit runs."""
    default_base: ClassVar[dict[str, Any] | None] = None
    """Set for a learner that wraps another."""
    base_role: ClassVar[str] = "member"
    """The role that the wrapped learner must have."""
    changes: ClassVar[dict[str, dict[str, float]]] = {}
    """What a search may try, the likeliest first. Each multiplies some parameters by a factor."""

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
        """If so, `fit` gives a StagedModel."""
        return False

    @property
    def own_loss(self) -> str | None:
        """If it is not the task's."""
        return None

    def suitable_preprocessing(self, base: "Learner | None") -> list[str]:
        if base:
            return base.suitable_preprocessing(None)
        return [
            name for name in PREPROCESSING if self.supports_missing or name not in KEEPS_MISSING
        ]

    def expanded(self) -> Sequence[Self] | None:
        """Its independent parts as learners of their own, if it has such parts."""
        return None

    def why_unavailable(self) -> str | None:
        return None

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        """Of one fit on so many rows and features. Only a portfolio's learners need to know."""
        raise NotImplementedError(f"{self.algorithm} does not declare its cost")

    def cells_per_row(self, width: int) -> int:
        """What a fit holds in memory."""
        return width

    def hurried(self, affordable_rounds: float) -> Self:
        """The parameters that make the most of so many rounds."""
        return self

    def sized_for(self, rows: int, scores: int) -> Self:
        """A portfolio's member, as it suits a table."""
        return self

    def wants_to_grow(self, rounds: int) -> bool:
        """Whether its validation loss was still falling so late that a larger one may do better."""
        return False

    def changed(self, change: str) -> Self:
        """The same learner if the change would take a parameter beyond its bounds."""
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


def learner_for(algorithm: str, task: str) -> type[Learner] | None:
    kind = _VARIANTS.get((algorithm, task), LEARNERS[algorithm])
    return kind if task in kind.tasks else None


class LossLearner(Learner):
    """A learner that follows the gradient of any loss."""

    tasks: ClassVar[tuple[str, ...]] = ANY_TASK

    loss: Literal["squared_error", "absolute_error", "poisson", "tweedie", "gamma"] | None = None
    """For regression. By default, the one that suits the request's `metric`."""

    @property
    def own_loss(self) -> str | None:
        return self.loss


class SeededLearner(Learner):
    random_state: int = Field(0, ge=0, lt=2**31)
    """Added to the request's seed, so that two members with equal parameters can differ."""

    def seed(self, given: FitInput) -> int:
        return given.seed + self.random_state


class BoostingLearner(LossLearner, SeededLearner):
    supports_missing = takes_weights = True

    n_estimators: int
    early_stopping: bool
    learning_rate: float

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    def new_history(self) -> History:
        return History(patience=max(10, round(1.5 / self.learning_rate)))

    def hurried(self, affordable_rounds: float) -> Self:
        """Take fewer, larger steps, which get nearer the optimum than small ones cut short."""
        rate = self.learning_rate * max(1, self.n_estimators / 2 / affordable_rounds)
        rate = round(min(rate, _FASTEST_LEARNING_RATE), 3)
        return self.model_copy(update={"learning_rate": rate})


def regression_of(rows: TrainingData) -> Regression:
    """For a learner of amounts."""
    assert isinstance(rows.task, Regression)
    return rows.task
