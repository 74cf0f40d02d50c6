"""The prediction log: rows that were sent with IDs, with their outputs and any labels."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress, groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa

from foldstack.server.store import erasures
from foldstack.server.store.database import Database
from foldstack.server.store.registry import has_versions
from foldstack.server.store.schema import IS_LABELLED, prediction_log

T = TypeVar("T")

ROWS_PER_TRANSACTION = 5000
"""Transactions are kept short, since every other writer waits for them."""
_BYTES_BESIDE_A_ROW = 150  # Its other fields, and its entries in the indexes.
_ROWS_PER_STATEMENT = 500
_UPSERT = """
    INSERT INTO prediction_log (name, id, version, at, outputs, cells, bytes_so_far) VALUES {}
    ON CONFLICT (name, id, version) DO UPDATE SET at = excluded.at, outputs = excluded.outputs,
        cells = excluded.cells, bytes_so_far = excluded.bytes_so_far
    WHERE prediction_log.label IS NULL
"""
_row = prediction_log.c


class LoggedRow(NamedTuple):
    name: str
    id: str
    version: int
    at: float
    outputs: bytes
    cells: bytes
    """The row as it was sent, as a JSON object."""
    arrived: float
    """When its request began. It is not stored."""

    @property
    def size(self) -> int:
        return _BYTES_BESIDE_A_ROW + 2 * len(self.id) + len(self.outputs) + len(self.cells)


class PredictionLog:
    def __init__(self, database: Database, most_bytes: float) -> None:
        self._database, self._most_bytes = database, int(most_bytes)

    def add(self, logged: Sequence[LoggedRow]) -> None:
        """Log the rows that are not erased. Each replaces an unlabelled one of its ID."""
        latest = sorted({row[:3]: row for row in logged}.values(), key=lambda row: row.name)
        with self._database.writing() as connection:
            for name, own in groupby(latest, lambda row: row.name):
                if not has_versions(connection, name):
                    continue
                newest = sa.select(sa.func.max(_row.bytes_so_far)).where(_row.name == name)
                total, rows = connection.scalar(newest) or 0, []
                for row in _not_erased(connection, name, list(own)):
                    total += row.size
                    rows.append((*row[:-1], total))
                _upsert(connection, rows)
                oldest = _row.bytes_so_far <= total - self._most_bytes
                connection.execute(prediction_log.delete().where(_row.name == name, oldest))

    def label(self, name: str, labels: Mapping[str, str]) -> dict[str, bool]:
        """Store labels, and return for each ID in the log whether it already had one."""
        found: dict[str, bool] = {}
        update = prediction_log.update().where(_row.name == name, _row.id == sa.bindparam("own_id"))
        for ids in _in_parts(list(labels)):
            with self._database.writing() as connection:
                query = sa.select(_row.id, sa.func.count(_row.label)).group_by(_row.id)
                known = connection.execute(query.where(_row.name == name, _row.id.in_(ids))).all()
                if known:
                    connection.execute(
                        update, [{"own_id": id_, "label": labels[id_]} for id_, _ in known]
                    )
            found |= {id_: labelled > 0 for id_, labelled in known}
        return found

    def labelled_outputs(
        self, name: str, version: int, since: float, until: float, most: int
    ) -> list[Any]:
        """Return the `at`, `outputs`, `label` and `id` of a version's newest labelled rows."""
        query = sa.select(_row.at, _row.outputs, _row.label, _row.id)
        query = query.order_by(_row.at.desc()).limit(most)
        own = query.where(*_labelled(name, since, until), _row.version == version)
        return self._database.rows(own)

    def labelled_rows(self, name: str, since: float, until: float) -> list[Any]:
        """Return the `id`, `cells` and `label` of each labelled ID, oldest first."""
        query = sa.select(_row.id, _row.cells, _row.label).order_by(_row.at, _row.bytes_so_far)
        with self._database.reading() as connection:
            rows = connection.execute(query.where(*_labelled(name, since, until)))
            return list({row.id: row for row in rows}.values())

    def erase(self, name: str, ids: list[str] | None) -> int:
        """Delete rows, and record that in the same transaction."""
        parts = [sa.true()] if ids is None else [_row.id.in_(part) for part in _in_parts(ids)]
        own = prediction_log.delete().where(_row.name == name)
        with self._database.writing(even_if_full=True) as connection:
            erasures.record(connection, name, ids)
            return sum(connection.execute(own.where(chosen)).rowcount for chosen in parts)


def _not_erased(connection: sa.Connection, name: str, rows: list[LoggedRow]) -> Iterator[LoggedRow]:
    ids, arrivals = [row.id for row in rows], np.array([row.arrived for row in rows])
    return compress(rows, ~erasures.are_erased(connection, name, ids, arrivals))


def _upsert(connection: sa.Connection, rows: list[tuple[Any, ...]]) -> None:
    """Upsert many rows per statement. One statement per row would starve predictions of the GIL."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    for part in _in_parts(rows, _ROWS_PER_STATEMENT):
        line = f"({', '.join([mark] * len(part[0]))})"
        statement = _UPSERT.format(", ".join([line] * len(part)))
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(part)))


def _labelled(name: str, since: float, until: float) -> tuple[Any, ...]:
    return _row.name == name, IS_LABELLED, _row.at >= since, _row.at < until


def _in_parts(items: list[T], size: int = ROWS_PER_TRANSACTION) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
