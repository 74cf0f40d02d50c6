"""Reading a long table, or JSON rows, as series on a model's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.data.columns.encoder import Encoder
from foldstack.data.names import match_names
from foldstack.data.parsing.values import canonical, cell_text
from foldstack.data.series.frequency import DAY, HOUR, written
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import ABSENT, Key, Points, check_density, spread_out
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice, Row
from foldstack.schemas.models import ModelColumn

if TYPE_CHECKING:  # It needs Arrow, which JSON rows are read without.
    from foldstack.data.table import Table

# Clocks go back early on a Sunday, or at the end of a Saturday, in these months.
_MONTHS_OF_CHANGE, _SUNDAY, _HOURS_OF_CHANGE = (3, 4, 9, 10, 11), 3, 5


@dataclass
class Observations:
    """A table's rows in their own order."""

    series_columns: list[str]
    """A plan may lack some, and is then for all the series that differ only in those."""
    keys: list[Key]
    series: Integers
    times: Vector
    cells: Matrix
    """The target and the covariates, as in a panel."""
    warnings: list[Notice]
    is_future: bool


@dataclass
class Placed:
    keys: list[Key]
    offsets: Vector
    points: Points
    rows: Integers
    """The position of each point in its table."""
    warnings: list[Notice]


class SeriesReader:
    def __init__(self, layout: Layout, target: ModelColumn, columns: list[ModelColumn]) -> None:
        self._layout, self._target = layout, target.name
        self._columns = {column.name: column for column in (target, *columns)}
        self._encoders: dict[tuple[str, ...], Encoder] = {}

    def read(self, source: "Table | Sequence[Row]", is_future: bool = False) -> Observations:
        """Read a history, or else only what is known ahead. A column that it lacks is absent."""
        layout, names = self._layout, [self._target, *self._layout.covariates]
        offered = list(set().union(*source)) if isinstance(source, Sequence) else source.names
        wanted = [layout.time_column, *(layout.known_ahead if is_future else names)]
        found = match_names(both := [*dict.fromkeys(wanted + layout.series_columns)], offered, both)
        needed = [layout.time_column, *(layout.known_ahead if is_future else [self._target])]
        needed += [] if is_future else layout.series_columns
        if lacking := [name for name in needed if name not in found]:
            raise InvalidInput(
                f"The table{' of the future' * is_future} lacks columns that the model needs: "
                f"{listed(lacking)}. It has {listed(sorted(offered))}."
            )
        present = tuple(name for name in wanted if name in found)
        if present not in self._encoders:
            self._encoders = {present: Encoder(map(self._columns.__getitem__, present))}
        encoder = self._encoders.get(present) or Encoder(map(self._columns.__getitem__, present))
        named = [name for name in layout.series_columns if name in found]
        of_keys = [found[name] for name in named]
        if isinstance(source, Sequence):
            encoded, warnings = encoder.encode(source, strict=False)
            if not warnings:
                encoder.remember(layout.time_column, source, encoded)
            matrix = encoded.matrix
            keys, series = _keys_of_rows(source, of_keys)
        else:
            from foldstack.data.columns.table_encoding import encode_table

            source, (matrix, _), warnings = encode_table(encoder, source)
            warnings, (keys, series) = source.warnings + warnings, keys_of(source, of_keys)
        if layout.zone:
            converted = _days_in(layout.zone, source, found[layout.time_column])
            matrix[:, 0] = np.where(np.isnan(converted), matrix[:, 0], converted)
            moot = "utc_time", layout.time_column
            warnings = [each for each in warnings if (each.code, each.column) != moot]
        if len(untimed := np.flatnonzero(np.isnan(matrix[:, 0]))):
            raise InvalidInput(
                f"The time column {quoted(layout.time_column)} is empty or unreadable in "
                f"{len(untimed):,} of the rows, such as row {untimed[0] + 1}. Correct those rows."
            )
        cells = np.full((len(matrix), len(names)), ABSENT)
        cells[:, [names.index(name) for name in present[1:]]] = matrix[:, 1:]
        warnings = [each for each in warnings if each.column not in layout.series_columns]
        return Observations(named, keys, series, matrix[:, 0], cells, warnings, is_future)


def _days_in(zone: str, source: "Table | Sequence[Row]", name: str) -> Vector:
    from foldstack.data.cells import Cells

    if isinstance(source, Sequence):
        times = Cells.of([cell_text(row.get(name)) for row in source])
    else:
        times = source.cells(name)
    return times.days_in(zone)[times.index]


def keys_of(table: "Table", names: list[str]) -> tuple[list[Key], Integers]:
    """Return the table's series in the order of their first rows, and each row's series."""
    series, by_column = np.zeros(table.row_count, np.int64), []
    for cells in map(table.cells, names):
        texts, codes = np.unique(np.array(cells.keys, object), return_inverse=True)
        by_column.append((texts, codes := codes[cells.index]))
        series = np.unique(series * len(texts) + codes, return_inverse=True)[1]
    firsts = np.unique(series, return_index=True)[1]
    rows = np.sort(firsts)
    keys = list(zip(*(texts[codes[rows]] for texts, codes in by_column), strict=True))
    return keys or [()], np.searchsorted(rows, firsts)[series]


def _keys_of_rows(rows: Sequence[Row], names: list[str]) -> tuple[list[Key], Integers]:
    columns = [[cell_text(row.get(name)) for row in rows] for name in names]
    written_keys = list(zip(*columns, strict=True)) or [()] * len(rows)
    numbers: dict[Key, int] = {}
    of_written = {
        each: numbers.setdefault(tuple(map(canonical, each)), len(numbers))
        for each in dict.fromkeys(written_keys)
    }
    return list(numbers), np.array([of_written[each] for each in written_keys], np.int64)


def series_name(layout: Layout, key: Key) -> str:
    named = zip(layout.series_columns, key, strict=False)
    return ", ".join(f"{name} {quoted(value)}" for name, value in named) or "the series"


def placed(read: Observations, layout: Layout, sources: Integers | None = None) -> Placed:
    """Put each row on its step. Of rows from several `sources`, the last source's counts."""
    frequency, warnings = layout.frequency, list(read.warnings)
    steps, offsets, exists = frequency.steps(read.times)
    if closed := int(np.isfinite(read.cells[~exists, 0]).sum()):
        message = (
            f"The model has a value for {frequency.spoken}, and {closed:,} of the rows are at "
            "other times. They are left out."
        )
        warnings.append(Notice(code="off_the_grid", message=message, count=closed))
    rows = np.flatnonzero(exists)
    rows = rows[np.lexsort((steps[rows], read.series[rows]))]
    if sources is not None:
        runs = np.cumsum(~_repeats(read.series[rows], steps[rows])) - 1
        np.maximum.at(latest := np.zeros(len(rows), np.int64), runs, sources[rows])
        rows = rows[sources[rows] == latest[runs]]
    cells = read.cells[rows]
    if (repeats := _repeats(read.series[rows], steps[rows])).any():
        later = np.flatnonzero(repeats)
        _refuse_repeats(read, layout, rows[later - 1], rows[later], repeats[later - 1])
        pair = cells[[later - 1, later], 0]
        cells[later - 1, 0] = np.where(np.isnan(pair), pair[::-1], pair).mean(axis=0)
        rows, cells = rows[~repeats], cells[~repeats]
        message = (
            f"{len(later):,} of the rows repeat a time in the hour when the clocks go back. Each "
            "is averaged with the other row of that time."
        )
        warnings.append(Notice(code="repeated_hour", message=message, count=len(later)))
    points = Points(read.series[rows], steps[rows], cells)
    return Placed(
        read.keys, _medians(offsets[rows], points, len(read.keys)), points, rows, warnings
    )


def _repeats(series: Integers, steps: Integers) -> Mask:
    return np.append(False, (series[1:] == series[:-1]) & (steps[1:] == steps[:-1]))[: len(steps)]


def _medians(values: Vector, points: Points, count: int) -> Vector:
    if not values.any():
        return np.zeros(count)
    sizes = np.bincount(points.series, minlength=count)
    ordered = values[np.lexsort((values, points.series))]
    return ordered.take(np.cumsum(sizes) - (sizes + 1) // 2, mode="clip")


def _refuse_repeats(
    read: Observations, layout: Layout, firsts: Integers, seconds: Integers, are_thirds: Mask
) -> None:
    """Refuse all rows that share a step, but for the pairs that daylight saving makes."""
    frequency, days = layout.frequency, read.times[seconds]
    are_faults = np.ones(len(seconds), bool)
    if frequency.unit == "second" and frequency.size <= HOUR:
        dates, shares = np.divmod(days + (HOUR + 1) / DAY, 1)
        months = dates.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12 + 1
        are_faults = (dates % 7 != _SUNDAY) | (shares * 24 >= _HOURS_OF_CHANGE) | are_thirds
        are_faults |= ~np.isin(months, _MONTHS_OF_CHANGE) | (days != read.times[firsts])
    if not are_faults.any():
        return
    first, second = firsts[are_faults][0], seconds[are_faults][0]
    time = written(frequency.times(frequency.steps(read.times[[first]])[0]))[0]
    count = int(are_faults.sum())
    more = f" {count - 1:,} more rows repeat a series and a time." * (count > 1)
    remedy = (
        "If such rows are parts of one amount, sum them into one row. If they are different "
        "series, add the column that tells them apart to `series_columns`."
    )
    if read.is_future:
        remedy = "Keep one row for each. If the plans differ by series, give the series columns."
    raise InvalidInput(
        f"Rows {first + 1} and {second + 1}{' of the future' * read.is_future} are both for "
        f"{series_name(layout, read.keys[read.series[first]])} at {time}, and a series has one "
        f"row for {frequency.spoken}.{more} {remedy}"
    )


def zeros_between(points: Points, firsts: Integers, last: int) -> Points:
    """Return a zero for each series at every step from its own first to a common last one."""
    counts = np.maximum(last - np.minimum(firsts, last + 1) + 1, 0)
    check_density(counts, len(points.steps))
    series, places = spread_out(counts)
    cells = np.full((len(series), points.cells.shape[1]), ABSENT)
    cells[:, 0] = 0
    return Points(series, firsts[series] + places, cells)
