"""What a metric is, and what it is computed from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.schemas.base import Document
from foldstack.tasks.metrics.resampling import Resamples

T = TypeVar("T")
FEWEST_ROWS_OF_A_CLASS = 5
TIE = 1e-9
"""Scores that are nearer than this differ only by rounding."""


@dataclass
class Truth(ABC):
    """The targets of the scored rows. Each task's subclass says what its reports show."""

    task: ClassVar[str]

    labels: Targets
    classes: list[str] = field(default_factory=list)
    positive: int | None = None
    groups: Integers | None = None
    weights: Vector | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def resampled(self, draws: int = 0) -> Resamples:
        return Resamples(len(self), draws, self.groups, self.weights)

    @property
    def too_small(self) -> Mask:
        """Classes whose scores are mostly luck, and which means over classes leave out."""
        return np.zeros(len(self.classes), bool)

    @property
    def rows_of_the_rarest(self) -> int:
        """How many rows a perfect score rests on."""
        return len(self)

    @property
    def is_lopsided(self) -> bool:
        """Whether too few of the rows differ from the rest for scores to say much."""
        return False

    def as_part_of(self, whole: "Truth") -> Self:
        """Where these rows are one fold of a table."""
        return self

    @abstractmethod
    def mistakes(self, choices: Choices) -> Vector:
        """A number for each row, by which two entries err alike or not."""

    @abstractmethod
    def details(self, answered: "Answered") -> Document:
        """An entry's tables and curves."""

    @abstractmethod
    def stack_details(self, answered: "Answered", **decided: Any) -> Document:
        """Those that only a stack has. `decided` is what `Decision.in_reports` gives."""

    @abstractmethod
    def why_undefined(self, metric: "Metric", entry_id: str) -> str: ...


@dataclass
class Answered:
    """One contestant's answers for rows whose truth is known, and the resamples of those rows."""

    truth: Truth
    outputs: Matrix
    choices: Choices
    resamples: Resamples
    _shared: dict[Any, Any] = field(default_factory=dict)

    def shared(self, compute: "Callable[[Answered], T]") -> T:
        """Sums that several metrics need are computed once."""
        if compute not in self._shared:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._shared[compute] = compute(self)
        return self._shared[compute]


@dataclass(frozen=True)
class Metric:
    name: str
    spoken: str
    """As it stands in a sentence."""
    compute: Callable[[Answered], Vector]
    """Its value in each resample. NaN stands for undefined."""
    task: str = "classification"
    lower_is_better: bool = False
    ranks: bool = True
    """If not, neither a higher nor a lower value is the better."""
    lowest: float = 0
    highest: float = 1
    needs_a_positive_class: bool = False
    needs_rows_of_its_class: bool = False

    def of(self, answered: Answered) -> Vector:
        return answered.shared(self.compute)

    def merit(self, value: float | None) -> float:
        """Higher is better, whatever the metric."""
        if value is None or math.isnan(value):
            return -math.inf
        return -value if self.lower_is_better else value
