"""What a metric is, and what it is computed from."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from foldstack.arrays import Choices, Integers, Mask, Matrix, Targets, Vector
from foldstack.schemas.base import Document
from foldstack.schemas.reports import CustomMetric
from foldstack.tasks.resampling import Resamples

T = TypeVar("T")
FEWEST_ROWS_OF_A_CLASS = 5
_BY_ROW = ("labels", "groups", "weights", "periods", "cohorts")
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
    foretells: bool = False
    """Whether intervals are for the score on rows to come, and not for that on these."""
    periods: Integers | None = None
    """Each row's period, if the rows were scored in time order."""
    cohorts: Integers | None = None
    """Each row's set of whole groups, if the groups were new to the fits that scored them."""
    custom: "Metric | None" = None
    """A caller's own metric, which these rows are scored by beside the task's."""

    def __post_init__(self) -> None:
        vars(self)["metrics"] = self.metrics.including(self.custom)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def parts(self) -> list[Mask]:
        """The periods or cohorts, which differ from each other as the rows to come will."""
        numbers = self.cohorts if self.periods is None else self.periods
        return [] if numbers is None else [numbers == each for each in np.unique(numbers)]

    @property
    def doubt(self) -> float:
        """How much of the spread between the parts the rows to come will show.

        They are likely to be one new period, but more groups than a cohort has.
        """
        return 0.4 if self.periods is None else 1.0

    @property
    def row_weights(self) -> Vector:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, chosen: Integers) -> Self:
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        return replace(
            self, **{name: own[chosen] for name, own in by_row.items() if own is not None}
        )

    def followed_by(self, other: Self) -> Self:
        """Join two sets of rows. Their parts stay apart."""
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])
            for name in _BY_ROW
            if getattr(self, name) is not None
        }
        for name in joined.keys() & {"periods", "cohorts"}:
            joined[name][len(self) :] += getattr(self, name).max() + 1
        return replace(self, **joined)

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

    def by_period(self) -> "Answered":
        """Return the same answers, with a period in the place of each resample."""
        assert self.truth.periods is not None
        periods = Resamples.of_parts(self.truth.periods, self.truth.weights)
        return Answered(self.truth, self.outputs, self.choices, periods)


@dataclass(frozen=True)
class Metric:
    name: str
    spoken: str
    """The name as it stands in a sentence."""
    compute: Callable[[Answered], Vector]
    """Returns the metric's value in each resample, or NaN where it is undefined."""
    lower_is_better: bool = False
    best_at: float | None = None
    """The best value, if neither a higher nor a lower one is always better."""
    lowest: float = 0
    highest: float = 1
    needs_a_positive_class: bool = False
    needs_rows_of_its_class: bool = False
    scores_labels: bool = False
    """Whether it depends on the predicted labels, and so on the threshold."""
    is_degenerate: bool = False
    """Whether a useless model can score well, as one that flags every row does on recall."""
    stand_in: str | None = None
    """The metric whose loss on each row serves for this one, in fitting and in challenges."""

    @classmethod
    def described_by(
        cls, custom: CustomMetric, compute: Callable[[Answered], Vector] | None = None
    ) -> "Metric":
        """Return a caller's own metric. Without its function it can only rank stored scores."""
        compute = compute or (lambda answered: answered.resamples.sizes * np.nan)
        return cls(
            **dict(custom), spoken=custom.name, compute=compute, lowest=-math.inf, highest=math.inf
        )

    def description(self) -> CustomMetric:
        return CustomMetric(**{name: getattr(self, name) for name in CustomMetric.model_fields})

    def of(self, answered: Answered) -> Vector:
        return answered.shared(self.compute)

    def by_period(self, answered: Answered) -> Vector:
        """Return the value in each period, if the rows were scored in time order."""
        if answered.truth.periods is None:
            return np.empty(0)
        return self.of(answered.shared(Answered.by_period))[1:]

    def merit(self, value: float | None) -> float:
        """Return the value with a sign that makes higher better, whatever the metric."""
        if value is None or math.isnan(value):
            return -math.inf
        if self.best_at is not None:
            return -abs(value - self.best_at)
        return -value if self.lower_is_better else value

    def compared(self, values: Vector, overall: float | None = None) -> Vector:
        """Return the values as tests compare them, which is by their distance from `best_at`.

        If they average to an `overall` value, those on its other side count as negative.
        """
        if self.best_at is None:
            return values
        sides = np.sign((values if overall is None else overall) - self.best_at)
        return sides * (values - self.best_at)

    @property
    def perfect(self) -> float | None:
        """The end of the range that better models approach, if there is one."""
        end = self.lowest if self.lower_is_better else self.highest
        return end if self.best_at is None and math.isfinite(end) else None

    @property
    def direction(self) -> str:
        if self.best_at is not None:
            return f"nearer {self.best_at:g}"
        return "lower" if self.lower_is_better else "higher"

    @property
    def heading(self) -> str:
        return self.spoken[0].upper() + self.spoken[1:]


class MetricTable(dict[str, Metric]):
    """A task's metrics by name, in the order of its reports, and what each is used for."""

    def __init__(
        self,
        metrics: Iterable[Metric],
        headlines: Sequence[str],
        estimated: Sequence[str] = (),
        checked: Sequence[str] = (),
    ) -> None:
        super().__init__((metric.name, metric) for metric in metrics)
        self.headlines = headlines
        """Every report shows and tests these. The first is the default `metric`."""
        self.estimated = estimated
        """Monitoring estimates these without labels."""
        self.checked = checked
        """Labels can contradict the estimates of these."""

    @property
    def default(self) -> Metric:
        return self[self.headlines[0]]

    def including(self, custom: Metric | CustomMetric | None) -> "MetricTable":
        if custom is None:
            return self
        own = custom if isinstance(custom, Metric) else Metric.described_by(custom)
        return MetricTable([*self.values(), own], self.headlines, self.estimated, self.checked)

    def stand_in_for(self, name: str) -> str:
        return self[name].stand_in or name

    def standing(self, name: str, score: Callable[[str], float | None]) -> tuple[float, float]:
        """Return a sort key. Entries that lack the metric go by the default, after the rest."""
        merit = self[name].merit(score(name))
        return merit, 0 if merit > -math.inf else self.default.merit(score(self.default.name))

    def measure(self, answered: Answered) -> dict[str, Vector]:
        return {name: metric.of(answered) for name, metric in self.items()}

    def tested_with(self, metric: str) -> list[str]:
        return list(dict.fromkeys([*self.headlines, metric]))


def defined(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
