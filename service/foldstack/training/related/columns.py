"""Deciding what each column of a related table is, from the rows that the main table sees."""

from collections.abc import Iterator, Mapping

import numpy as np

from foldstack.data.columns import IGNORED, profiling
from foldstack.data.columns.base import IDENTIFIER, ROW_NUMBER
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.number import Number, as_truths
from foldstack.errors import quoted
from foldstack.model.related.joining import Joined
from foldstack.model.related.rows import about
from foldstack.model.related.specification import MAIN, QUANTITIES, Source
from foldstack.model.related.tables import TableRows
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ColumnReading, ModelColumn
from foldstack.training.related.clocks import in_utc
from foldstack.training.validation.codes import is_named_a_code

_ROWS_TO_PROFILE = 50_000
_MOST_SHARE_OF_LATER_DATES = 0.01
_OF_ANY_LABEL = {"missing_values", "decimal", "thousands", "date_order"}


def describe_columns(joined: Joined, table: str, asked: Mapping[Source, str]) -> Iterator[Notice]:
    """Add the table's usable columns to its join, and warn of those that are not."""
    rows, relations = joined.sources[table], joined.relations
    assert isinstance(rows, TableRows)
    known = relations.join(table).columns if table else relations.columns
    taken = {each.name for each in known} | set(relations.join(table).on.values() if table else ())
    seen = np.unique(joined.placed[table].rows)
    seen = seen[seen >= 0][:: 1 + len(seen) // _ROWS_TO_PROFILE]
    for name in (name for name in rows.names if name not in taken and len(seen)):
        if (kind := asked.get(source := Source(table, name))) == IGNORED:
            continue
        cells = rows.cells(Category.plain(name), seen)
        column, warnings = (found := profiling.profile(name, cells, kind)).column, found.warnings
        is_a_code = column.kind == Number.name and is_named_a_code(name) and not kind
        if is_a_code and not np.nansum(cells.numbers % 1):
            column = profiling.profile(name, cells, Category.name).column
        if column.kind == Category.name and not kind and as_truths(cells) is not None:
            column = profiling.profile(name, cells, Number.name).column  # However it is spelt.
        if column.kind != IGNORED:
            known.append(_without_values(column))
            if not kind and (later := _share_of_later_dates(joined, source)):
                known.pop()
                warnings = [_too_late(source, later)]
        if table and column.reason not in (IDENTIFIER, ROW_NUMBER):
            yield from (about(table, each) for each in warnings)


def _without_values(column: ModelColumn) -> ModelColumn:
    """A label is compared as it is written, so the model need not keep the ones that it saw."""
    if column.kind in QUANTITIES:
        return in_utc(column) if column.kind == Datetime.name else column
    assert column.reading
    reading = ColumnReading(**column.reading.model_dump(include=_OF_ANY_LABEL))
    return column.model_copy(update={"categories": None, "reading": reading})


def _share_of_later_dates(joined: Joined, source: Source) -> float:
    """Return the share of a column's dates that lie after their row's time, if that is notable."""
    if source.table == MAIN or joined.relations.reading(source).kind != Datetime.name:
        return 0
    if not joined.has_dates(joined.placed[source.table].base):
        return 0
    days = joined.numbers(source)
    share = (days < 0).sum() / max(np.isfinite(days).sum(), 1)
    return float(share) if share > _MOST_SHARE_OF_LATER_DATES else 0


def _too_late(source: Source, share: float) -> Notice:
    message = (
        f"The column {quoted(source.column)} is ignored, because {share:.0%} of its dates lie "
        "after the time at which their row is seen, so they may have been filled in later. Check "
        "that this table's other columns were not. If the dates are known ahead, make "
        f"{quoted(str(source))} a `datetime` in `column_kinds`."
    )
    return Notice(code="later_dates", message=message, column=source.column)
