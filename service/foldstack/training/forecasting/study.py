"""Deciding what each column of a long table is for, and laying its series on a grid."""

from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Encoded, Integers
from foldstack.data.cells import Cells
from foldstack.data.columns import IGNORED, profiling
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime, in_utc
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.number import Number
from foldstack.data.names import find_column
from foldstack.data.parsing.stamps import stamp_of
from foldstack.data.series.frequency import Frequency
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import ABSENT, Panel, Points
from foldstack.data.series.reading import Observations, Placed, SeriesReader, placed
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.evaluation.dataset.roles import ColumnRoles, asked_kinds
from foldstack.model.forecasting import history as histories
from foldstack.model.forecasting.answers import is_a_whole_number
from foldstack.schemas.base import Notice, Row
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.reports import Validation
from foldstack.tasks.forecasting.predicting import ForecastTarget
from foldstack.tasks.forecasting.training import Forecasting
from foldstack.tasks.regression.target import describe_target
from foldstack.training.forecasting import calendar, notes
from foldstack.training.rows import remember_ranges

_ANSWERS = ("value", "low", "high")
_USABLE_KINDS = ("number", "category", "duration", "time_of_day")
_NOT_FOR_SERIES = (
    *("group_column", "weight_column", "positive_class", "decision"),
    *("monotone", "protected"),
)
_MOST_SHARE_UNPLANNED = 0.25
_FEWEST_VALUES, _LEAST_SHARE_KNOWN = 6, 0.1


@dataclass
class Study:
    roles: ColumnRoles
    target: ForecastTarget
    panel: Panel
    example_row: Row
    row_count: int
    warnings: list[Notice]


def study(table: Table, request: TrainRequest, sources: Integers | None = None) -> Study:
    """`sources` has the table that each row is from, where a later one replaces an earlier."""
    name, time, keys, ahead = _named_columns(table, request)
    summary, of_target = describe_target(name, table.cells(name))
    columns, of_columns = _profiles(table, request, name, time, keys, ahead)
    others = [each for each, own in columns.items() if own.kind != IGNORED and each != time]
    past = [each for each in others if each not in ahead + keys]
    layout = Layout(time, keys, request.horizon or 1, Frequency("number", 1), ahead, past)
    read = SeriesReader(layout, summary.column, list(columns.values())).read(table)
    read.cells[read.cells[:, 0] == summary.placeholder, 0] = np.nan
    # Series grow and time moves on, so only a plan can be out of range.
    remember_ranges(Encoder(map(columns.__getitem__, ahead)), read.cells[:, 1 : 1 + len(ahead)])

    has_dates = columns[time].kind == Datetime.name
    frequency = calendar.frequency_of(read.series, read.times, has_dates, request.frequency)
    layout = replace(layout, frequency=frequency)
    given = histories.with_values(placed(read, layout, sources))
    layout = replace(
        layout, gaps=request.gaps or calendar.meaning_of_gaps(given.points, len(given.keys))
    )
    by_name = dict(zip([time, *layout.covariates], [read.times, *read.cells.T[1:]], strict=True))
    encoder = Encoder(columns.values())
    example = encoder.example_row(Encoded(np.column_stack([by_name[n] for n in encoder.names])))
    layout, panel, of_plans = _laid_out(layout, given)
    _check_values(panel, layout)

    seasons, lags = calendar.seasons_of(panel, frequency)
    layout = replace(
        layout,
        seasons=seasons,
        lags=lags,
        calendar=calendar.periods_seen(panel, frequency),
        numbered=[
            each for at, each in enumerate(keys) if _is_numbered(table.cells(each), read, at)
        ],
        zone=_zone_of(table.cells(time)),
        last_step=int((panel.firsts + panel.lengths).max()) - 1,
        usual_unit=_usual_unit(panel),
        has_counts=not np.nan_to_num(panel.values % 1).any(),
    )
    target = ForecastTarget(name, summary, layout=layout, series_count=len(panel))
    validation = Validation(time_column=time, reason=notes.description(layout, len(panel)))
    roles = ColumnRoles(Forecasting(target), list(columns.values()), validation, None)
    roles.task.metric_of(request)
    of_reading = [each for each in given.warnings if each.column in (None, name)]
    warnings = (
        of_reading + of_target + of_columns + of_plans + notes.of_series(layout, panel, given)
    )
    return Study(roles, target, panel, example, len(given.points.measured.steps), warnings)


def _zone_of(times: Cells) -> str | None:
    return times.zone or ("UTC" if in_utc(times).all() else None)


def _named_columns(table: Table, request: TrainRequest) -> tuple[str, str, list[str], list[str]]:
    if request.target is None:
        raise InvalidInput.at("/target", "No column to forecast was named. Set `target`.")
    for field in (each for each in _NOT_FOR_SERIES if getattr(request, each)):
        hint = " Name the columns that tell the series apart in `series_columns`."
        message = f"This setting is not for forecasting. Leave `{field}` unset."
        raise InvalidInput.at(f"/{field}", message + hint * (field == "group_column"))
    name = find_column(request.target_names[0], table.names, "target")
    keys, ahead = (
        list(
            dict.fromkeys(find_column(each, table.names, field) for each in getattr(request, field))
        )
        for field in ("series_columns", "known_ahead")
    )
    if request.time_column:
        time = find_column(request.time_column, table.names, "time_column")
    else:
        others = (each for each in table.names if each not in (name, *keys, *ahead))
        if len(dates := [each for each in others if _has_dates(each, table.cells(each))]) != 1:
            found = f"{listed(dates)} all hold dates" if dates else "No column holds dates"
            message = f"{found}, so it is unclear which is the time. Set `time_column`."
            hint = " If the times are a DataFrame's index, call its `reset_index()`."
            is_frame = table.read_as.format == "frame"
            raise InvalidInput.at("/time_column", message + hint * (is_frame and not dates))
        time = dates[0]
    named = [name, time, *keys, *ahead]
    ignored = [each for each, kind in asked_kinds(table, request).items() if kind == IGNORED]
    if twice := [each for each in named if named.count(each) > 1 or each in ignored]:
        raise InvalidInput(
            f"The column {quoted(twice[0])} has two roles. A column can be only one of the target, "
            "the time, a series column, known ahead and ignored."
        )
    if taken := [each for each in (time, *keys) if each in _ANSWERS]:
        raise InvalidInput(f"A forecast has a column {quoted(taken[0])} of its own. Rename yours.")
    return name, time, keys, ahead


def _has_dates(name: str, cells: Cells) -> bool:
    return Datetime.is_written_as_numbers(name, cells) or (
        Datetime.recognises(cells) and not Number.recognises(cells)
    )


def _profiles(
    table: Table, request: TrainRequest, target: str, time: str, keys: list[str], ahead: list[str]
) -> tuple[dict[str, ModelColumn], list[Notice]]:
    asked, cells = asked_kinds(table, request), table.cells(time)
    if not (Number.recognises(cells) or Datetime.recognises(cells)):
        raise InvalidInput.at(
            "/time_column",
            f"The time column {quoted(time)} holds {listed(cells.texts(cells.filled, 3))}, and it "
            "needs dates or numbers.",
        )
    has_dates = _has_dates(time, cells) or stamp_of(cells.numbers)
    asked = {time: Datetime.name if has_dates else Number.name} | asked
    asked |= dict.fromkeys(keys, Category.name)
    columns, warnings = {}, []
    for name in (each for each in table.names if each != target):
        found = profiling.profile(name, cells := table.cells(name), asked.get(name))
        if name in ahead and found.column.kind == IGNORED:  # It may begin to vary in the future.
            kind = Number if Number.recognises(cells) else Category
            found = profiling.profile(name, cells, kind.name)
        if name != time and found.column.kind not in (*_USABLE_KINDS, IGNORED):
            reason = f"a forecast uses numbers and categories, and it is a {found.column.kind}"
            if name in ahead:
                message = f"{quoted(name)} cannot be known ahead: {reason}. Set its `column_kinds`."
                raise InvalidInput.at("/known_ahead", message)
            found, message = profiling.ignored(name, cells, reason), f"{quoted(name)} is ignored"
            message = f"The column {message}: {reason}."
            found.warnings.append(Notice(code="ignored_column", message=message, column=name))
        if name in keys and found.column.reading:
            found.column.reading.is_key = True
        columns[name] = found.column
        warnings += found.warnings
    return columns, warnings


def _laid_out(layout: Layout, given: Placed) -> tuple[Layout, Panel, list[Notice]]:
    """Sort the columns by when they are known, and lay the series on their grid."""
    (series, steps, cells), names = given.points, ["", *layout.covariates]
    static = [name for name in layout.past if _is_fixed(series, cells[:, names.index(name)])]
    span, ahead, shared, warnings = histories.span_of(given), list(layout.known_ahead), [], []
    if layout.gaps == "zero":
        count = len(given.keys)
        expected = (span[1] + 1 - given.points.measured.ends(count)[0]).sum()
        is_sparse = len(given.points.measured.steps) < (1 - _MOST_SHARE_UNPLANNED) * expected
        for name in layout.known_ahead:
            if count > 1 and _is_fixed(steps, cells[:, names.index(name)]):
                shared.append(name)
            elif is_sparse:
                ahead.remove(name)
                warnings.append(notes.only_with_sales(name))
    past = [each for each in layout.known_ahead + layout.past if each not in ahead + static]
    layout = replace(layout, known_ahead=ahead, past=past, static=static)
    cells = cells[:, [0, *map(names.index, layout.covariates)]]
    given = replace(given, points=Points(series, steps, cells))
    layers = histories.continued(None, given, span, layout)
    if shared:  # A series with no row on a holiday has that holiday all the same.
        times, firsts = np.unique(steps, return_index=True)
        places = np.searchsorted(times, (zeros := layers[0]).steps).clip(max=len(times) - 1)
        for at in (1 + ahead.index(name) for name in shared):
            zeros.cells[:, at] = np.where(
                times[places] == zeros.steps, cells[firsts[places], at], ABSENT
            )
    return layout, Panel.of(given.keys, given.offsets, layers, layout.horizon), warnings


def _is_fixed(groups: Integers, values: np.ndarray) -> bool:
    """Tell whether the rows of each group have one value, apart from the empty ones."""
    known = ~np.isnan(values)
    _, firsts, own = np.unique(groups[known], return_index=True, return_inverse=True)
    return bool((values[known][firsts][own] == values[known]).all())


def _check_values(panel: Panel, layout: Layout) -> None:
    counts = np.add.reduceat(~np.isnan(panel.values), panel.bounds[:-1], dtype=np.int64)
    if counts.sum() < _LEAST_SHARE_KNOWN * panel.lengths.sum():
        raise InvalidInput.at(
            "/frequency",
            f"The times are not evenly spaced: with a step for {layout.frequency.spoken}, nearly "
            "all steps have no row. Set `frequency` to the spacing that is meant. If a time with "
            "no row means that nothing happened, set `gaps` to `zero`.",
        )
    if counts.max() < (needed := max(_FEWEST_VALUES, layout.horizon + 2)):
        raise InvalidInput.at(
            "/horizon",
            f"The longest series has {counts.max()} values, and testing a forecast of "
            f"{layout.horizon} steps needs at least {needed}. Train on more history. Or lower "
            "`horizon`.",
        )


def _is_numbered(cells: Cells, read: Observations, at: int) -> bool:
    is_text = not (cells.is_typed or cells.metadata.is_untyped)
    return not is_text and all(is_a_whole_number(key[at]) for key in read.keys)


def _usual_unit(panel: Panel) -> float:
    sizes = np.abs(panel.values[~np.isnan(panel.values)])
    return float(np.quantile(sizes[sizes > 0], 0.1)) / 2
