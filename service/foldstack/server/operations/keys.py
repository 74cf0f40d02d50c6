"""Reading the IDs and event times that name a table's rows in the prediction log."""

import math
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache

import numpy as np
import pyarrow as pa

from foldstack.data.arrow_types import as_text
from foldstack.data.parsing.dates import SECONDS_PER_DAY, parse_exported_days
from foldstack.data.parsing.stamps import stamp_of, stamped_days
from foldstack.data.parsing.values import parse_number
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.monitoring import EVENT_TIMES, EVENT_YEARS, ID_RULE, as_id
from foldstack.schemas.warnings import GUESS, having


def ids_of(batch: pa.RecordBatch, column: str, first_row: int = 1) -> list[str]:
    """Return a column's IDs as they were written, even those that look like numbers."""
    cells = as_text(batch.column(column)).to_pylist()
    if None in (ids := list(map(as_id, cells))):
        place = _place(cells, ids.index(None), first_row, column)
        raise InvalidInput.at("/id_column", f"{place}, and an ID must be {ID_RULE}.")
    return [id_ or "" for id_ in ids]


def times_of(table: Table, batch: pa.RecordBatch, column: str, first_row: int = 1) -> list[float]:
    """Return a column's times in seconds. One without a zone is UTC."""
    cells = as_text(table.normalised(column, batch.column(column))).to_pylist()
    if None in (times := list(map(_seconds, cells))):
        place = _place(cells, times.index(None), first_row, column)
        raise InvalidInput.at("/at_column", f"{place}, which is not a date or time {EVENT_YEARS}.")
    return [at or 0 for at in times]


def keys_in(
    table: Table, id_column: str | None, at_column: str | None, at: datetime | None
) -> Iterator[tuple[str | None, float | None]]:
    """Yield each row's ID and event time, or refuse the first that cannot be one."""
    for warning in having(GUESS, table.warnings):
        if at_column and warning.column == at_column:
            raise InvalidInput.at("/at_column", warning.message)
    first, shared = 1, round(at.timestamp(), 3) if at else None
    for batch in table.raw_batches():
        ids = ids_of(batch, id_column, first) if id_column else [None] * len(batch)
        times = times_of(table, batch, at_column, first) if at_column else [shared] * len(batch)
        yield from zip(ids, times, strict=True)
        first += len(batch)


def _place(cells: list[str], at: int, first_row: int, column: str) -> str:
    return f"Row {first_row + at} has {quoted(cells[at])} in {quoted(column)}"


@lru_cache(maxsize=4096)
def _days(text: str) -> float | None:
    if (number := parse_number(text)) is None:
        return parse_exported_days(text.strip(), local=False)
    stamp = stamp_of(numbers := np.array([number]), is_surely_a_date=True)
    return stamped_days(numbers, stamp)[0] if stamp else None


def _seconds(text: str) -> float | None:
    seconds = (_days(text[:100]) or math.nan) * SECONDS_PER_DAY
    return round(float(seconds), 3) if EVENT_TIMES[0] <= seconds < EVENT_TIMES[1] else None
