"""Finding and describing the time columns that put related tables in order with the main one."""

from typing import NamedTuple

import numpy as np

from foldstack.data.cells import Cells
from foldstack.data.columns import kind_of, profiling
from foldstack.data.columns.datetime import Datetime, is_zoned
from foldstack.data.columns.number import Number
from foldstack.data.names import find_column, words_of
from foldstack.data.parsing.stamps import stamp_of
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.model.related.rows import about
from foldstack.model.related.specification import MAIN, Join, Relations
from foldstack.model.related.tables import TableRows
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ModelColumn
from foldstack.training.validation.clocks import OF_TIME

ROWS_TO_TELL_A_KIND, _ROWS_TO_PROFILE = 2000, 50_000


class _Clock(NamedTuple):
    column: ModelColumn
    has_zones: bool
    has_whole_days: bool


def times_in(rows: TableRows, main: TableRows, cutoff: str | None) -> list[str]:
    """List the columns of dates and, if the cutoff is a number, those named like a time."""
    cutoff = cutoff and main.spelling(cutoff)
    is_a_number = cutoff and not _are_times_dates(cutoff, main.sample(cutoff, ROWS_TO_TELL_A_KIND))
    samples = ((name, rows.sample(name, ROWS_TO_TELL_A_KIND)) for name in rows.names)
    return [
        name
        for name, cells in samples
        if are_dates(name, cells)
        or (is_a_number and OF_TIME.search(words_of(name)) and Number.recognises(cells))
    ]


def set_clocks(
    relations: Relations, sources: dict[str, TableRows], cutoff: str | None
) -> list[Notice]:
    """Say how the cutoff and each table's time are read, or ask for a cutoff that is needed."""
    timed, main = [join for join in relations.tables if join.time_column], sources[MAIN]
    if not cutoff:
        if timed:
            raise _no_cutoff(timed[0], main)
        return []
    relations.cutoff = find_column(cutoff, main.names, "time_column")
    ours, warnings = _clock(main, relations.cutoff), []
    relations.columns = [ours.column]
    for join in timed:
        theirs = _clock(sources[join.name], name := join.time_column or "")
        join.columns = [theirs.column]
        join.has_whole_days = theirs.has_whole_days and not ours.has_whole_days
        both = f"{quoted(name)} and the cutoff {quoted(relations.cutoff)}"
        if theirs.column.kind != ours.column.kind:
            raise InvalidInput.at(
                "/related",
                f"The related table {quoted(join.name)} cannot be put in order with the main one, "
                f"because only one of {both} holds dates. Write both in the same way.",
            )
        if theirs.has_zones != ours.has_zones:
            message = f"Only one of {both} has time zones, so the other is taken to be in UTC."
            warning = Notice(code="mixed_zones", message=message, column=name)
            warnings.append(about(join.name, warning))
    return warnings


def are_dates(name: str, cells: Cells) -> bool:
    return profiling.kind_for(name, cells) is Datetime


def in_utc(column: ModelColumn) -> ModelColumn:
    """Have a column read in UTC, since only a common clock puts different zones in order."""
    assert column.reading
    column.reading.local_time = column.reading.has_zones = False
    return column


def _are_times_dates(name: str, cells: Cells) -> bool:
    """In a time column, numbers of the right size are dates whatever its name."""
    return are_dates(name, cells) or bool(stamp_of(cells.numbers))


def _clock(rows: TableRows, name: str) -> _Clock:
    cells = rows.sample(name, _ROWS_TO_PROFILE)
    has_dates = _are_times_dates(name, cells)
    if not (has_dates or Number.recognises(cells)):
        whose = f"of the related table {quoted(rows.name)}" if rows.name else "of the main table"
        raise InvalidInput.at(
            "/related" if rows.name else "/time_column",
            f"The time column {quoted(name)} {whose} needs dates or numbers, and it has "
            f"{listed(cells.texts(cells.filled, 3)) or 'no values'}.",
        )
    column = profiling.profile(name, cells, Datetime.name if has_dates else Number.name).column
    as_written = kind_of(column).shortcut(cells)[0]
    return _Clock(in_utc(column), has_dates and is_zoned(cells), not np.nansum(as_written % 1))


def _no_cutoff(join: Join, main: TableRows) -> InvalidInput:
    dates = times_in(main, main, None)
    remedy = (
        f"If it is in {' or '.join(map(quoted, dates[:5]))}, set `time_column` to that column."
        if dates
        else "Add a column with that time, which may be the same in all rows, and set "
        "`time_column` to it."
    )
    message = (
        f"The related table {quoted(join.name)} has times in {quoted(join.time_column or '')}, "
        "so each row of the main table needs a cutoff: the time at which its prediction would "
        f"have been made. Otherwise the model would learn from what happened later. {remedy}"
    )
    return InvalidInput.at("/time_column", message)
