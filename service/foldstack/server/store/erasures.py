"""The record of recent erasures, by which every process leaves out rows that were on their way."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from foldstack.arrays import Integers, Mask, Vector
from foldstack.server.store.schema import erasures

SECONDS_KEPT = 24 * 3600
"""An erasure is recorded for so long. So no row is logged whose request came earlier than that."""
_HASH = np.dtype("<i8")


def hashes_of(ids: Iterable[str]) -> Integers:
    """Hash IDs, which may themselves be what must be erased. Stores depend on this hash."""
    digests = (hashlib.blake2b(each.encode(), digest_size=_HASH.itemsize).digest() for each in ids)
    return np.frombuffer(b"".join(digests), _HASH)


def record(connection: sa.Connection, name: str, ids: list[str] | None) -> None:
    hashes = None if ids is None else hashes_of(ids).tobytes()
    at = time.time() + _clock_offset(connection)
    connection.execute(erasures.insert().values(name=name, at=at, hashes=hashes))


def latest(connection: sa.Connection, name: str) -> float | None:
    return connection.scalar(sa.select(sa.func.max(erasures.c.at)).where(erasures.c.name == name))


def are_erased(connection: sa.Connection, name: str, ids: Sequence[str], arrivals: Vector) -> Mask:
    """Mark the rows whose request came before an erasure of their ID, by this machine's clock."""
    erased = arrivals < time.time() - SECONDS_KEPT
    arrivals = arrivals + _clock_offset(connection)
    since: Any = erasures.c.name == name, erasures.c.at >= float(arrivals.min())
    for erasure in connection.execute(erasures.select().where(*since)):
        is_named = erasure.hashes is None or np.isin(
            hashes_of(ids), np.frombuffer(erasure.hashes, _HASH)
        )
        erased |= (arrivals <= erasure.at) & is_named
    return erased


def _clock_offset(connection: sa.Connection) -> float:
    """Return how far the database's clock is ahead. Replicas share that one, and not their own."""
    if connection.dialect.name == "sqlite":
        return 0
    now = connection.scalar(sa.text("SELECT extract(epoch FROM clock_timestamp())"))
    return float(now) - time.time()
