"""What a forecasting model stores of its target and its table, and the intervals of its answers."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from foldstack.anonymity import rounded_up
from foldstack.arrays import Matrix
from foldstack.data.series.frequency import written
from foldstack.data.series.layout import Layout
from foldstack.schemas.base import Document
from foldstack.schemas.jobs import LONGEST_HORIZON
from foldstack.schemas.models import Forecasting
from foldstack.tasks.forecasting.metrics import DECILES, METRICS
from foldstack.tasks.regression.predicting import RegressionTarget
from foldstack.tasks.target import Fields

VALUE, SPREAD, SCALE, NEVER_NEGATIVE = range(OUTPUTS := 4)
"""A forecast's outputs. They are in the target's unit, where those of the stack are not."""
_MOST_CYCLES, _LONGEST_CYCLE, _LONGEST_STEP = 4, 100_000, 1e15


@dataclass(frozen=True)
class Component:
    """A share of the errors' variance, which all rows alike in some columns have in common."""

    columns: list[str]
    share: float


@dataclass(frozen=True, kw_only=True)
class ForecastTarget(RegressionTarget):
    task = "forecasting"
    metrics = METRICS

    layout: Layout
    series_count: int = 1
    components: list[Component] = field(default_factory=list)
    """What the intervals of totals are made from, in squared spreads."""
    relative_spreads: dict[str, float] = field(default_factory=dict)
    """The size of the errors of each other entry of a report, relative to the stack's."""

    def fields(self, outputs: Matrix) -> Fields:
        return dict(zip(("value", "low", "high"), self._bounded(outputs).T, strict=True))

    def choose(self, outputs: Matrix) -> Matrix:
        """Return each row's value, low, high and scale, and then its nine deciles."""
        bands = [self.covering(abs(2 * level - 1))._bounded(outputs) for level in DECILES]
        sides = np.where(DECILES < 0.5, 1, 2 * (DECILES > 0.5))
        deciles = [band[:, side] for band, side in zip(bands, sides, strict=True)]
        return np.column_stack([self._bounded(outputs), outputs[:, SCALE], *deciles])

    def _bounded(self, outputs: Matrix) -> Matrix:
        answers = super().choose(outputs)
        return np.where(outputs[:, NEVER_NEGATIVE, None] > 0, np.maximum(answers, 0), answers)

    def anonymised(self) -> Self:
        layout = replace(self.layout, usual_unit=rounded_up(self.layout.usual_unit))
        return replace(super().anonymised(), layout=layout)

    def why_invalid(self) -> str | None:
        layout, frequency = self.layout, self.layout.frequency
        cycles, slots = layout.seasons + layout.lags, frequency.slots
        named = {name for each in self.components for name in each.columns}
        is_valid = (
            1 <= layout.horizon <= LONGEST_HORIZON
            and max(len(layout.seasons), len(layout.lags), len(layout.calendar)) <= _MOST_CYCLES
            and all(1 < each <= _LONGEST_CYCLE for each in cycles)
            and 1e-9 <= frequency.size <= _LONGEST_STEP
            and (frequency.size % 1 == 0 or not frequency.has_dates)
            and 0 <= frequency.phase < 1 <= frequency.day <= 31
            and slots == sorted(set(slots))
            and all(0 <= slot < frequency.per_week for slot in slots)
            and abs(layout.last_step) <= _LONGEST_STEP
            and 0 < layout.usual_unit < math.inf
            and named <= {layout.time_column, *layout.series_columns}
            and all(each.share >= 0 for each in self.components)
            and all(each >= 0 for each in self.relative_spreads.values())
        )
        return super().why_invalid() if is_valid else "its description of the series is malformed"

    def described(self) -> Document:
        layout = self.layout
        shown = Forecasting(
            **{name: own for name, own in vars(layout).items() if name != "frequency"},
            frequency=layout.frequency.name,
            series_count=self.series_count,
            last_time=str(written(layout.frequency.times(np.array([layout.last_step])))[0]),
        )
        return {"target_summary": self.summary, "forecasting": shown}


TARGET = ForecastTarget
