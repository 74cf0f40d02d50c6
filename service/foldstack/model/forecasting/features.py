"""The rows that a forecasting stack takes: one for each step ahead of an origin in a series."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.data.series.frequency import DAY
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import ABSENT, Panel, bounds_of, spread_out
from foldstack.runtime import windows as kernels
from foldstack.schemas.models import ColumnReading, ModelColumn
from foldstack.tasks.forecasting.predicting import NEVER_NEGATIVE, OUTPUTS, SCALE, SPREAD, VALUE
from foldstack.threads import overlapped

_MOST_DRIVERS, _MOST_LEVELS_OF_A_DRIVER = 12, 6
_OF_A_PAST_NUMBER = 2
_ROWS_IN_A_BLOCK = 8192


class Windows(NamedTuple):
    """Stretches of history in a panel, each with some steps to forecast from its end."""

    series: Integers
    starts: Integers
    origins: Integers
    """The position in the panel after each history."""
    bounds: Integers
    """Where each window's rows start and stop."""
    steps: Integers
    """How far each row lies past its origin, from 0."""

    @classmethod
    def ahead(
        cls, panel: Panel, series: Integers, origins: Integers, counts: Integers
    ) -> "Windows":
        """Make windows of whole histories, each with a row for its next so many steps."""
        return cls(series, panel.bounds[series], origins, bounds_of(counts), spread_out(counts)[1])

    @property
    def owners(self) -> Integers:
        """The window of each row."""
        return np.repeat(np.arange(len(self.series)), np.diff(self.bounds))

    @property
    def positions(self) -> Integers:
        """The position in the panel that each row is about."""
        return self.origins[self.owners] + self.steps

    def with_rows(self, chosen: np.ndarray) -> "Windows":
        """Keep the marked rows, and the windows that have any of them."""
        counts = np.bincount(self.owners[chosen], minlength=len(self.series))
        kept = (each[counts > 0] for each in (self.series, self.starts, self.origins))
        return Windows(*kept, bounds_of(counts[counts > 0]), self.steps[chosen])  # type: ignore[call-arg]

    def blocks(self) -> Iterator["Windows"]:
        firsts = np.unique(self.bounds[:-1] // _ROWS_IN_A_BLOCK, return_index=True)[1].tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(self.series)], strict=True):
            own, bounds = slice(first, stop), self.bounds[first : stop + 1]
            steps = self.steps[bounds[0] : bounds[-1]]
            yield Windows(
                self.series[own], self.starts[own], self.origins[own], bounds - bounds[0], steps
            )


class Features:
    """A row has the kernel's features, some more from the table, and last the covariates."""

    def __init__(self, layout: Layout, columns: list[ModelColumn]) -> None:
        by_name = {column.name: column for column in columns}
        self.layout, covariates = layout, [by_name[name] for name in layout.covariates]
        self._ahead = len(layout.known_ahead)
        self._drivers: list[tuple[int, float | None]] = []
        for at, column in enumerate(covariates[: self._ahead]):
            if column.kind != "category":
                self._drivers.append((at, None))
            elif (count := len(column.categories or [])) <= _MOST_LEVELS_OF_A_DRIVER:
                # An empty cell is a level of its own, as where a column names events.
                self._drivers += [(at, code) for code in range(not column.missing, count)]
            elif column.missing:
                self._drivers.append((at, np.nan))
        del self._drivers[_MOST_DRIVERS:]
        past = enumerate(covariates[: self._ahead + len(layout.past)])
        self._numbers = [at for at, own in past if at >= self._ahead and own.kind != "category"]
        count = kernels.feature_count(len(layout.lags), len(self._drivers))
        count += len(layout.calendar) + _OF_A_PAST_NUMBER * len(self._numbers)
        # No column of a table has a name that starts with a space.
        self.derived = [
            ModelColumn(
                name=f" {at}", kind="number", missing=0, distinct=0, reading=ColumnReading()
            )
            for at in range(count)
        ]
        self.columns = self.derived + covariates

    def of(self, panel: Panel) -> "PanelFeatures":
        covariates = np.empty((len(panel.cells), len(self.layout.covariates)))
        for at, column in enumerate(panel.cells[:, 1:].T):
            if at < self._ahead:
                covariates[:, at] = kernels.with_usual_values(column.copy(), panel.bounds)
            else:
                covariates[:, at] = _carried_forward(column, panel.bounds)
        drivers = np.empty((len(covariates), len(self._drivers)))
        for own, (at, level) in zip(drivers.T, self._drivers, strict=True):
            column = covariates[:, at]
            own[:] = (
                column if level is None else (column == level) if level >= 0 else column != column
            )
        return PanelFeatures(self, panel, covariates, drivers)


class PanelFeatures(NamedTuple):
    features: Features
    panel: Panel
    covariates: Matrix
    drivers: Matrix
    """The columns known ahead as numbers, with a flag for each level of a small category."""

    def in_blocks(self, windows: Windows) -> tuple[Matrix, Matrix]:
        """Return what `rows` does, computed on all cores."""
        matrices, frames = zip(*overlapped(self.rows, windows.blocks()), strict=True)
        return np.concatenate(matrices), np.concatenate(frames)

    def rows(self, windows: Windows) -> tuple[Matrix, Matrix]:
        """Return the rows, and the frames that turn the stack's outputs back into amounts."""
        features, panel, owners = self.features, self.panel, windows.owners
        layout, series = features.layout, windows.series
        first_steps = panel.firsts[series] + windows.origins - panel.bounds[series]
        matrix, frames = kernels.window_features(
            panel.values,
            self.drivers,
            np.column_stack([windows.starts, windows.origins, first_steps]),
            windows.bounds,
            windows.steps,
            np.array([layout.season, *layout.smoothed_seasons]),
            np.array(layout.lags, np.int64),
            float(layout.horizon),
            layout.usual_unit,
        )
        parts, lasts = [matrix], windows.origins[owners] - 1
        if layout.calendar:
            times = layout.frequency.times(first_steps[owners] + windows.steps)
            beginnings = (times.astype(f"M8[{unit}]") for unit in layout.calendar)
            parts += [(times - each).astype(float) // DAY for each in beginnings]
        latest, starts = self.covariates[lasts], windows.starts[owners]
        if numbers := features._numbers:
            # The second is the same distance back for every step, as a leading indicator needs.
            for places in (
                lasts - 1,
                np.minimum(lasts + 1 + windows.steps - layout.horizon, lasts),
            ):
                earlier = self.covariates[np.maximum(places, starts)[:, None], numbers]
                parts.append(earlier - latest[:, numbers])
        ahead = features._ahead
        parts += [self.covariates[lasts + 1 + windows.steps, :ahead], latest[:, ahead:]]
        return np.column_stack(parts), frames


def as_amounts(outputs: Matrix, frames: Matrix) -> Matrix:
    """Turn a value and a spread, in units above the anchor, into a forecast's outputs."""
    amounts, units = np.empty((len(outputs), OUTPUTS)), frames[:, kernels.UNIT]
    values, is_never_negative = outputs[:, 0] * units, frames[:, kernels.NEVER_NEGATIVE]
    values += frames[:, kernels.ANCHOR]
    amounts[:, VALUE] = np.where(is_never_negative, np.maximum(values, 0), values)
    amounts[:, SPREAD], amounts[:, SCALE] = outputs[:, 1] * units, frames[:, kernels.SCALE]
    amounts[:, NEVER_NEGATIVE] = is_never_negative
    return amounts


def _carried_forward(column: np.ndarray, bounds: Integers) -> np.ndarray:
    """Return the latest value of each series up to each step."""
    places = np.where(np.isfinite(column), np.arange(len(column)), 0)
    places[bounds[:-1]] = bounds[:-1]
    carried = column[np.maximum.accumulate(places)]
    return np.where(carried == ABSENT, np.nan, carried)
