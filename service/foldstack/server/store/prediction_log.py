"""The prediction log: rows that were sent with IDs, with their outputs and any labels."""

import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, compress, groupby
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from foldstack.arrays import Matrix
from foldstack.server.store import erasures, health, log_sizes, schema
from foldstack.server.store.database import Database, in_parts, run
from foldstack.server.store.matching import has_waited_for
from foldstack.server.store.registry import has_versions
from foldstack.server.store.schema import IS_LABELLED, prediction_log, waiting_labels

OUTPUT_TYPE = np.dtype("<f8")
UNPLANNED = {"": "unplanned"}
"""The cells of a forecast that lacked its plan. Any other forecast has none."""
_OF_A_FORECAST, _OF_UNPLANNED = b"{}", to_json(UNPLANNED)
_BYTES_BESIDE_A_ROW = 150  # Its other fields, and its entries in the indexes.
_ROWS_PER_STATEMENT = 500
_row, _waiting = prediction_log.c, waiting_labels.c
# Nearly always a row meets no erasure, label or earlier prediction. One statement shows that.
_SIZE_AND_MEETINGS = """
    SELECT labelled + unlabelled AS size,
        EXISTS (SELECT 1 FROM erasures WHERE name = own.name AND at >= ?)
        OR EXISTS (SELECT 1 FROM waiting_labels WHERE name = own.name AND id IN ({ids}))
        OR EXISTS (
            SELECT 1 FROM prediction_log
            WHERE name = own.name AND id IN ({ids}) AND at BETWEEN ? AND ?
        ) AS meets_any
    FROM log_sizes AS own WHERE name = ?
"""
_STORED = "SELECT id, at, version, outputs FROM prediction_log WHERE name = ? AND id IN ({ids})"
_CLOCK_SLACK = 3600


class LoggedRow(NamedTuple):
    name: str
    id: str
    at: float
    version: int
    arrived: float
    """When its request began."""
    challenger: int | None
    outputs: bytes
    cells: bytes
    """The row as it was sent, as a JSON object."""

    @property
    def size(self) -> int:
        outputs = len(self.outputs) * (2 if self.challenger else 1)
        return _BYTES_BESIDE_A_ROW + 2 * len(self.id) + outputs + len(self.cells)


_COLUMNS = (*LoggedRow._fields, "case_at", "size", "checksum", "label")


class PredictionLog:
    def __init__(self, database: Database, most_bytes: float) -> None:
        self._database, self._most_bytes = database, int(most_bytes)

    def add(self, logged: Sequence[LoggedRow]) -> None:
        """Log the rows that are not erased, each with any label that was waiting for it."""
        latest = sorted({row[:4]: row for row in logged}.values(), key=lambda row: row.name)
        if all(row.cells in (_OF_A_FORECAST, _OF_UNPLANNED) for row in latest) and self._has_all(
            latest
        ):
            return  # A forecast is asked for again and again, and reading is quicker than writing.
        with self._database.writing() as connection:
            for name, own in groupby(latest, lambda row: row.name):
                self._add(connection, name, list(own))

    def _has_all(self, rows: list[LoggedRow]) -> bool:
        with self._database.reading() as connection:
            for name, own in groupby(rows, lambda row: row.name):
                wanted = [(row.id, row.at, row.version, row.outputs) for row in own]
                statement = _STORED.format(ids=", ".join("?" * len(wanted)))
                found = run(connection, statement, name, *(each[0] for each in wanted)).all()
                if not set(map(tuple, found)).issuperset(wanted):
                    return False
        return True

    def _add(self, connection: sa.Connection, name: str, rows: list[LoggedRow]) -> None:
        ids, times = [row.id for row in rows], [row.at for row in rows]
        since = min(row.arrived for row in rows) - _CLOCK_SLACK
        statement = _SIZE_AND_MEETINGS.format(ids=", ".join("?" * len(ids)))
        found = run(connection, statement, since, *ids, *ids, min(times), max(times), name).first()
        size, meets_any = (found.size, found.meets_any) if found else (0, True)
        labels: dict[LoggedRow, str | None] = dict.fromkeys(rows)
        if meets_any or since < time.time() - erasures.SECONDS_KEPT:
            is_known = found or has_versions(connection, name)
            rows = _not_erased(connection, name, rows) if is_known else []
            labels = _with_labels(connection, name, rows) if rows else {}
        if labels and size + _insert(connection, name, labels) > self._most_bytes:
            log_sizes.evict_unlabelled(connection, name, self._most_bytes)

    def labelled_outputs(
        self, name: str, version: int, since: float, until: float, most: int
    ) -> list[Any]:
        """Return the `at`, `outputs`, `label` and `id` of a version's newest labelled rows."""
        return self._database.rows(_newest(name, version, since, until, most).where(IS_LABELLED))

    def latest_rows(
        self, name: str, version: int, since: float, until: float, most: int
    ) -> tuple[list[Any], list[Any]]:
        """Return a version's newest rows with their `cells`, and any older labelled ones."""
        query = _newest(name, version, since, until, most).add_columns(_row.position, _row.cells)
        latest = self._database.rows(query)
        labelled = self._database.rows(query.where(IS_LABELLED)) if len(latest) == most else []
        positions = {row.position for row in latest}
        return latest, [row for row in labelled if row.position not in positions]

    def counts(self, name: str, version: int, since: float, until: float) -> dict[float, int]:
        """Count a version's rows at each event time."""
        own = _row.name == name, _row.version == version, _row.at >= since, _row.at < until
        query = sa.select(_row.at, sa.func.count()).where(*own).group_by(_row.at)
        return dict(map(tuple, self._database.rows(query)))

    def keys(self, name: str, since: float, until: float) -> dict[str, float]:
        """Return the event time of each ID that was logged from one time to another."""
        query = sa.select(_row.id, _row.at).where(_row.name == name, _row.at.between(since, until))
        return dict(map(tuple, self._database.rows(query)))

    def labelled_rows(self, name: str, since: float, until: float) -> list[Any]:
        """Return the `id`, `case_at`, `version`, `cells` and `label` of each case, oldest first."""
        query = sa.select(_row.id, _row.case_at, _row.version, _row.cells, _row.label)
        query = query.where(*_labelled(name, since, until)).order_by(_row.at, _row.position)
        with self._database.reading() as connection:
            return list({row[:2]: row for row in connection.execute(query)}.values())

    def erase(self, name: str, ids: list[str] | None) -> int:
        """Delete rows and waiting labels, and record that in the same transaction."""
        count = 0
        with self._database.writing(even_if_full=True) as connection:
            erasures.record(connection, name, ids)
            for part in [None] if ids is None else in_parts(ids):
                rows, labels = (
                    sa.true() if part is None else table.id.in_(part) for table in (_row, _waiting)
                )
                connection.execute(waiting_labels.delete().where(_waiting.name == name, labels))
                count += log_sizes.delete(connection, name, rows)
        return count

    def delete_before(self, oldest: float) -> None:
        is_old = _row.arrived < oldest
        if self._database.rows(sa.select(_row.position).where(is_old).limit(1)):
            with self._database.writing(even_if_full=True) as connection:
                for name in connection.scalars(sa.select(schema.log_sizes.c.name)).all():
                    log_sizes.delete(connection, name, is_old)


def as_matrix(outputs: Sequence[bytes], width: int) -> Matrix:
    return np.frombuffer(b"".join(outputs), OUTPUT_TYPE).reshape(len(outputs), width)


def _not_erased(connection: sa.Connection, name: str, rows: list[LoggedRow]) -> list[LoggedRow]:
    ids, arrivals = [row.id for row in rows], np.array([row.arrived for row in rows])
    return list(compress(rows, ~erasures.are_erased(connection, name, ids, arrivals)))


def _with_labels(
    connection: sa.Connection, name: str, rows: list[LoggedRow]
) -> dict[LoggedRow, str | None]:
    """Find each row's label, and delete what the rows replace.

    An ID, a time and a version name one prediction. Once it has its label it is not replaced, since
    a row that is sent after its outcome may show that outcome. Nor does a forecast without its
    plan replace one that had it.
    """
    ids, times = [row.id for row in rows], [row.at for row in rows]
    twins, waiting = defaultdict(list), defaultdict(list)
    is_planned = (_row.cells == _OF_A_FORECAST).label("is_planned")
    query = sa.select(_row.position, _row.id, _row.at, _row.version, _row.label, is_planned)
    near = _row.name == name, _row.id.in_(ids), _row.at.between(min(times), max(times))
    for each in connection.execute(query.where(*near)):
        twins[each.id, each.at].append(each)
    early = waiting_labels.select().where(_waiting.name == name, _waiting.id.in_(ids))
    for each in connection.execute(early.order_by(_waiting.position)):
        waiting[each.id].append(each)
    labels: dict[LoggedRow, str | None] = dict.fromkeys(rows)
    replaced, used = [], []
    for row in rows if twins or waiting else ():
        own = [each for each in waiting[row.id] if has_waited_for(each, row)]
        for each in own:
            labels[row] = each.label
            waiting[row.id].remove(each)
            used.append(each.position)
        for twin in twins[row.id, row.at]:
            if twin.version != row.version:
                labels[row] = labels[row] or twin.label
            elif twin.label is None and not (twin.is_planned and row.cells == _OF_UNPLANNED):
                replaced.append(twin.position)
            else:
                del labels[row]
                break
    if replaced:
        log_sizes.delete(connection, name, _row.position.in_(replaced))
    if used:
        connection.execute(waiting_labels.delete().where(_waiting.position.in_(used)))
    return labels


def _insert(connection: sa.Connection, name: str, rows: dict[LoggedRow, str | None]) -> int:
    """Insert many rows per statement. One statement per row would starve predictions of the GIL."""
    line = f"({', '.join('?' * len(_COLUMNS))})"
    values = [(*row, row.at, row.size, zlib.crc32(row.cells), label) for row, label in rows.items()]
    for part in in_parts(values, _ROWS_PER_STATEMENT):
        lines = ", ".join([line] * len(part))
        statement = f"INSERT INTO prediction_log ({', '.join(_COLUMNS)}) VALUES {lines}"
        run(connection, statement, *chain.from_iterable(part))
    labelled = [row for row, label in rows.items() if label is not None]
    total, of_labelled = (sum(row.size for row in each) for each in (rows, labelled))
    log_sizes.add(connection, name, of_labelled, total - of_labelled)
    health.mark_changed(connection, {f"{name}:{row.version}" for row in labelled})
    return total


def _newest(name: str, version: int, since: float, until: float, most: int) -> Any:
    is_own = _row.version == version
    has_scored = (_row.challenger == version) & (sa.func.length(_row.challenger_outputs) > 0)
    outputs = sa.case((is_own, _row.outputs), else_=_row.challenger_outputs).label("outputs")
    query = sa.select(_row.at, outputs, _row.label, _row.id).order_by(_row.at.desc()).limit(most)
    return query.where(_row.name == name, _row.at >= since, _row.at < until, is_own | has_scored)


def _labelled(name: str, since: float, until: float) -> tuple[Any, ...]:
    return _row.name == name, IS_LABELLED, _row.at >= since, _row.at < until
