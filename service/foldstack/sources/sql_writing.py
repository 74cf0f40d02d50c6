"""`foldstack.to_sql`."""

from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from foldstack.data.readers.frames import as_arrow, is_frame
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.sources.database import transaction
from foldstack.sources.parquet import plain

_CELLS_PER_BATCH = 50_000
_SQL_TYPES: list[tuple[Any, Any]] = [
    (pa.types.is_boolean, sa.Boolean),
    (pa.types.is_uint64, sa.Numeric),
    (pa.types.is_integer, sa.BigInteger),
    (pa.types.is_floating, sa.Double),
    (pa.types.is_decimal, sa.Numeric),
    (pa.types.is_date, sa.Date),
    (pa.types.is_duration, sa.Interval),
    (pa.types.is_binary, sa.LargeBinary),
    (pa.types.is_large_binary, sa.LargeBinary),
    (pa.types.is_fixed_size_binary, sa.LargeBinary),
]


def to_sql(
    frame: Any, table: str, database_url: str | None = None, *, replace: bool = False
) -> None:
    """Add the rows of a frame to a SQL table, in one transaction: all of them, or none.

    Args:
        frame: A pandas, Polars or Arrow frame, such as `predict` gives. A pandas index is written
            too if it has a name.
        table: The table's name, or "schema.name". It is created if there is none.
        database_url: A SQLAlchemy URL. By default it is that in FOLDSTACK_SQL_URL.
        replace: Delete the table's rows first. Its indexes and grants stay.

    Examples:
        >>> scores = model.predict(june, keep=["customer_id"])
        >>> foldstack.to_sql(scores, "scores", "sqlite:///shop.db")
    """
    rows = _as_table(frame)
    schema, _, name = table.rpartition(".")
    with transaction(database_url, writes=True) as connection:
        _check_names([name, *rows.column_names], connection.dialect)
        is_sqlite = connection.dialect.name == "sqlite"
        types = [_sql_type(each, is_sqlite) for each in rows.schema.types]
        created = _table(schema, name, rows.column_names, [each or sa.Text() for each in types])
        created.create(connection, checkfirst=True)
        # Text has no type here, so that it may go to a column of UUIDs, JSON or an enumeration.
        target = _table(schema, name, rows.column_names, types)
        _check_columns(connection, target)
        if replace:
            connection.execute(target.delete())
        for batch in rows.to_batches(1 + _CELLS_PER_BATCH // rows.num_columns):
            columns = map(_cells, batch.columns, types)
            keys, lines = target.columns.keys(), zip(*columns, strict=True)
            if records := [dict(zip(keys, line, strict=True)) for line in lines]:
                connection.execute(target.insert(), records)
        connection.commit()


def check_destination(table: str, database_url: str | None) -> None:
    """Refuse a name that cannot be used, or a database that cannot be reached."""
    with transaction(database_url, writes=True) as connection:
        _check_names([table.rpartition(".")[2]], connection.dialect)


def _as_table(frame: Any) -> pa.Table:
    if not is_frame(frame) or not len(frame.columns):
        raise InvalidInput("The rows to write must be a pandas or Polars DataFrame with columns.")
    if isinstance(frame, pd.DataFrame):
        named = [each for each in frame.index.names if each is not None and each not in frame]
        frame = frame.reset_index(named) if named else frame
    return plain(as_arrow(frame))


def _check_names(names: list[str], dialect: sa.Dialect) -> None:
    """PostgreSQL would cut a long name short, and so might write to another table."""
    most = dialect.max_identifier_length
    if bad := [each for each in names if not 0 < len(each.encode()) <= most or "\0" in each]:
        raise InvalidInput(f"This database takes names of 1 to {most} bytes, not {listed(bad)}.")
    if repeated := {each for each in names[1:] if names[1:].count(each) > 1}:
        raise InvalidInput(f"Several columns have the name {listed(repeated)}.")


def _check_columns(connection: sa.Connection, table: sa.Table) -> None:
    """Refuse a table that lacks one of the columns, even if there is no row to add."""
    try:
        connection.execute(table.select().where(sa.false()))
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        connection.rollback()  # PostgreSQL runs nothing more in a failed transaction.
        everything = sa.select(sa.text("*")).select_from(table).where(sa.false())
        present = list(connection.execute(everything).keys())
        fold = str.lower if connection.dialect.name == "sqlite" else str
        known = {fold(name) for name in present}
        if missing := [each.name for each in table.columns if fold(each.name) not in known]:
            raise InvalidInput(
                f"The SQL table {quoted(table.fullname)} has no column {listed(missing)}, so "
                f"nothing was written. Its columns are {listed(present)}. Add what is missing to "
                "the table, drop or rename it in the rows to write, or write to a new table."
            ) from None
        raise


def _sql_type(type_: pa.DataType, is_sqlite: bool) -> Any:
    """Return None for text. SQLite takes as text what it has no exact type for."""
    if pa.types.is_timestamp(type_):
        return None if is_sqlite else sa.DateTime(timezone=bool(type_.tz))
    found = next((sql for matches, sql in _SQL_TYPES if matches(type_)), None)
    return None if is_sqlite and found in (sa.Numeric, sa.Interval) else found and found()


def _table(schema: str, name: str, names: list[str], types: list[Any]) -> sa.Table:
    columns = [
        sa.Column(own, type_, key=f"c{at}", quote=True)
        for at, (own, type_) in enumerate(zip(names, types, strict=True))
    ]
    return sa.Table(
        name, sa.MetaData(), *columns, schema=schema or None, quote=True, quote_schema=True
    )


def _cells(column: pa.Array, sql_type: Any) -> list[Any]:
    cells = (None if each != each else each for each in column.to_pylist())  # NaN is missing.
    return list(cells) if sql_type else [None if each is None else str(each) for each in cells]
