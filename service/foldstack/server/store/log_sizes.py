"""The room that each name's logged rows take, and the eviction of the oldest."""

from typing import Any

import sqlalchemy as sa

from foldstack.server.store.database import ROWS_PER_TRANSACTION, run
from foldstack.server.store.schema import IS_LABELLED, IS_UNLABELLED, log_sizes, prediction_log

# Without some room of their own, new rows would be gone before their labels came.
_LEAST_SHARE_OF_UNLABELLED = 0.25
_SHARE_LEFT = 0.99  # A full log then evicts now and again, and not for every row.
_row = prediction_log.c
_ADD = "UPDATE log_sizes SET labelled = labelled + ?, unlabelled = unlabelled + ? WHERE name = ?"


def add(connection: sa.Connection, name: str, labelled: int, unlabelled: int) -> None:
    if not run(connection, _ADD, labelled, unlabelled, name).rowcount:
        first = {"name": name, "labelled": labelled, "unlabelled": unlabelled}
        connection.execute(log_sizes.insert().values(first))


def delete(connection: sa.Connection, name: str, *chosen: Any) -> int:
    """Delete logged rows, take their sizes off the model's sums, and return how many."""
    own = _row.name == name, *chosen
    sums = sa.func.sum(sa.case((IS_LABELLED, _row.size), else_=0)), sa.func.sum(_row.size)
    labelled, total = connection.execute(sa.select(*sums).where(*own)).one()
    if not total:
        return 0
    add(connection, name, -labelled, labelled - total)
    return connection.execute(prediction_log.delete().where(*own)).rowcount


def evict_unlabelled(connection: sa.Connection, name: str, most_bytes: int) -> None:
    labelled, unlabelled = _sizes(connection, name)
    room = max(most_bytes - labelled, _LEAST_SHARE_OF_UNLABELLED * most_bytes)
    if unlabelled > room:
        _evict(connection, name, IS_UNLABELLED, _row.position, unlabelled - _SHARE_LEFT * room)


def evict_labelled(connection: sa.Connection, name: str, most_bytes: int) -> int:
    """Delete the oldest labelled rows if they alone are over the limit, and return how many."""
    labelled, _ = _sizes(connection, name)
    if labelled <= most_bytes:
        return 0
    return _evict(connection, name, IS_LABELLED, _row.at, labelled - _SHARE_LEFT * most_bytes)


def _sizes(connection: sa.Connection, name: str) -> Any:
    query = sa.select(log_sizes.c.labelled, log_sizes.c.unlabelled).filter_by(name=name)
    return connection.execute(query).first() or (0, 0)


def _evict(connection: sa.Connection, name: str, kind: Any, age: Any, excess: float) -> int:
    oldest = sa.select(_row.position, _row.size).where(_row.name == name, kind).order_by(age)
    count = 0
    while excess > 0 and (rows := connection.execute(oldest.limit(ROWS_PER_TRANSACTION)).all()):
        positions = []
        for position, size in rows:
            if excess > 0:
                positions.append(position)
                excess -= size
        count += delete(connection, name, _row.position.in_(positions))
    return count
