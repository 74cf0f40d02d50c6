"""What a metric is, and what it is computed from."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.schemas.base import Document
from foldstack.tasks.resampling import Resamples

T = TypeVar("T")
FEWEST_ROWS_OF_A_CLASS = 5
TIE = 1e-9
"""Scores that are nearer than this differ only by rounding."""


@dataclass
class Truth:
    """The targets of the scored rows. Each task's subclass says what its reports show."""

    metrics: ClassVar["MetricTable"]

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
        """The classes whose scores are mostly luck, and which macro averages leave out."""
        return np.zeros(len(self.classes), bool)

    @property
    def rows_of_the_rarest(self) -> int:
        """The number of rows that a perfect score rests on."""
        return len(self)

    @property
    def is_lopsided(self) -> bool:
        """Whether too few of the rows differ from the rest for scores to say much."""
        return False

    def as_part_of(self, whole: "Truth") -> Self:
        """Return these rows as one fold of a whole table."""
        return self

    def mistakes(self, choices: Choices) -> Vector:
        """Return each row's error, which shows whether two entries err alike."""
        return choices[:, 0] - self.labels

    def details(self, answered: "Answered") -> Document:
        """Return an entry's tables and curves."""
        return {}

    def stack_details(self, answered: "Answered", **decided: Any) -> Document:
        """Return the details that only a stack has. `decided` comes from `Target.in_reports`."""
        return {}

    def why_undefined(self, metric: "Metric", entry: str) -> str:
        """Say why a metric has no value for an entry, or return "" if that needs no warning."""
        return ""


@dataclass
class Answered:
    """One candidate's answers for rows whose truth is known, and the resamples of those rows."""

    truth: Truth
    outputs: Matrix
    choices: Choices
    resamples: Resamples
    _shared: dict[Any, Any] = field(default_factory=dict)

    def shared(self, compute: "Callable[[Answered], T]") -> T:
        """Compute a result once, for all the metrics that need it."""
        if compute not in self._shared:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._shared[compute] = compute(self)
        return self._shared[compute]


@dataclass(frozen=True)
class Metric:
    name: str
    spoken: str
    """The name as it stands in a sentence."""
    compute: Callable[[Answered], Vector]
    """Returns the metric's value in each resample, or NaN where it is undefined."""
    lower_is_better: bool = False
    ranks: bool = True
    """This is false if neither a higher nor a lower value is better."""
    lowest: float = 0
    highest: float = 1
    needs_a_positive_class: bool = False
    needs_rows_of_its_class: bool = False

    def of(self, answered: Answered) -> Vector:
        return answered.shared(self.compute)

    def merit(self, value: float | None) -> float:
        """Return the value with a sign that makes higher better, whatever the metric."""
        if value is None or math.isnan(value):
            return -math.inf
        return -value if self.lower_is_better else value

    @property
    def heading(self) -> str:
        return self.spoken[0].upper() + self.spoken[1:]


class MetricTable(dict[str, Metric]):
    """A task's metrics by name, in the order of its reports, and what each is used for."""

    def __init__(
        self,
        metrics: Iterable[Metric],
        headlines: Sequence[str],
        objectives: Sequence[str],
        estimated: Sequence[str] = (),
        checked: Sequence[str] = (),
    ) -> None:
        super().__init__((metric.name, metric) for metric in metrics)
        self.headlines = headlines
        """Every report shows and tests these. The first is the default `metric`."""
        self.objectives = objectives
        """A request may choose these as its `metric`."""
        self.estimated = estimated
        """Monitoring estimates these without labels."""
        self.checked = checked
        """Labels can contradict the estimates of these."""

    def measure(self, answered: Answered) -> dict[str, Vector]:
        return {name: metric.of(answered) for name, metric in self.items()}

    def tested_with(self, metric: str) -> list[str]:
        return list(dict.fromkeys([*self.headlines, metric]))


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
