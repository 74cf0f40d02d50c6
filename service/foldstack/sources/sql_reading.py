"""The result of a query as a Parquet file, fetched a batch at a time."""

from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import sqlalchemy as sa

from foldstack.data.arrow_types import TEXT
from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput, UnreadableFile
from foldstack.sources import SizeCheck
from foldstack.sources.database import transaction
from foldstack.sources.parquet import write_batches
from foldstack.sources.query import Query

_CELLS_PER_BATCH = 50_000
# Arrow would take other mixtures too, and change them: a time among dates would lose its hour.
_TYPED: list[set[type]] = [{int, float}, {int, Decimal}]
_TYPED += [{each} for each in (bool, str, bytes, date, datetime, timedelta)]


def copy_result(query: Query, file: IO[bytes], check_size: SizeCheck) -> None:
    with closing(_batches(query)) as batches:
        write_batches(batches, file, check_size)


def _batches(query: Query) -> Generator[pa.RecordBatch, None, None]:
    with transaction(query.database_url, writes=False) as connection:
        if connection.dialect.driver == "psycopg":
            from foldstack.sources.postgres import read_infinity_as_missing

            read_infinity_as_missing(connection.connection.driver_connection)
        connection.execution_options(stream_results=True)
        if query.parameters:
            result = connection.execute(sa.text(query.sql), dict(query.parameters))
        else:  # Then no colon and no percent sign is taken for a placeholder.
            result = connection.exec_driver_sql(query.sql, None, {"no_parameters": True})
        with result:
            if not result.returns_rows:
                raise InvalidInput("The query must be a SELECT. Nothing was changed.")
            names, rows = list(result.keys()), None
            for rows in result.partitions(1 + _CELLS_PER_BATCH // max(1, len(names))):
                yield pa.record_batch(list(map(_column, zip(*rows, strict=True))), names=names)
            if rows is None:
                raise UnreadableFile("The query gives no rows.")


def _column(cells: Sequence[Any]) -> pa.Array:
    """Keep the cells' type if Arrow can hold them all exactly, and else take their text."""
    types = set(map(type, cells)) - {type(None)}
    if Decimal in types:  # Arrow's have no NaN and no infinity, which a model takes as missing.
        cells = [None if type(each) is Decimal and not each.is_finite() else each for each in cells]
    if any(types <= each for each in _TYPED):
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    return pa.array([None if each is None else cell_text(each) for each in cells], TEXT)
