"""What a metric is, and what it is computed from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.metrics.resampling import Resamples

T = TypeVar("T")
FEWEST_ROWS_OF_A_CLASS = 5
TIE = 1e-9
"""Scores that are nearer than this differ only by rounding."""


@dataclass
class Truth:
    labels: Integers
    classes: list[str]
    positive: int | None
    groups: Integers | None = None
    weights: Vector | None = None
    class_sizes: Integers | None = None
    """In the whole table, where these rows are one fold of it."""

    def __len__(self) -> int:
        return len(self.labels)

    def resampled(self, draws: int = 0) -> Resamples:
        return Resamples(len(self), draws, self.groups, self.weights)

    @property
    def too_small(self) -> Mask:
        """Classes whose scores are mostly luck, and which means over classes leave out."""
        sizes = self.class_sizes
        if sizes is None:
            sizes = np.bincount(self.labels, minlength=len(self.classes))
        enough = sizes >= FEWEST_ROWS_OF_A_CLASS
        return ~enough & (sizes > 0) & (enough.sum() >= 2)


@dataclass
class Answered:
    """One contestant's answers for rows whose truth is known, and the resamples of those rows."""

    truth: Truth
    probabilities: Matrix
    choices: Integers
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
    lower_is_better: bool = False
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
