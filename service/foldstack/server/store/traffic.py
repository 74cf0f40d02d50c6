"""Histogram counts of each version's inputs and outputs, by period. No row is stored here."""

import time
import zlib
from collections.abc import Iterator, Mapping

import numpy as np
import sqlalchemy as sa

from foldstack.arrays import Integers
from foldstack.server.store import health
from foldstack.server.store.database import Database
from foldstack.server.store.schema import models, traffic

_COUNT = np.dtype("<i8")
_SECONDS_AHEAD = 24 * 3600


class Traffic:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, counts: Mapping[tuple[str, int], Integers]) -> None:
        """Add counts, keyed by model ID and period start. Those of deleted versions are dropped."""
        with self._database.writing() as connection:
            query = sa.select(models.c.id).where(models.c.id.in_({id_ for id_, _ in counts}))
            existing, now = set(connection.scalars(query)), time.time()
            for (model_id, start), added in counts.items():
                own = traffic.c.model_id == model_id, traffic.c.start == start
                if earlier := connection.scalar(sa.select(traffic.c.counts).where(*own)):
                    total = _packed(_unpacked(earlier) + added.ravel())
                    connection.execute(
                        traffic.update().where(*own).values(counts=total, written=now)
                    )
                elif model_id in existing:
                    first = {"model_id": model_id, "start": start, "counts": _packed(added)}
                    connection.execute(traffic.insert().values(first | {"written": now}))
            health.mark_changed(connection, existing)

    def periods(self, model_id: str, since: float, until: float) -> Iterator[tuple[int, Integers]]:
        """Return the start and flat counts of each period that starts in a range, oldest first."""
        own = traffic.c.model_id == model_id, traffic.c.start >= int(since), traffic.c.start < until
        rows = self._database.rows(traffic.select().where(*own).order_by(traffic.c.start))
        return ((row.start, _unpacked(row.counts)) for row in rows)

    def latest(self, model_id: str, most: int) -> Iterator[tuple[int, Integers]]:
        """Return the start and flat counts of the latest periods, newest first.

        A batch with a mistyped year must not stand for the present once other rows have come.
        """
        own = traffic.c.model_id == model_id
        last_added = traffic.c.written.desc(), traffic.c.start.desc()
        starts = sa.select(traffic.c.start).where(own).order_by(*last_added).limit(1)
        present = max([int(time.time()), *self._database.values(starts)])
        query = traffic.select().where(own, traffic.c.start <= present + _SECONDS_AHEAD)
        rows = self._database.rows(query.order_by(traffic.c.start.desc()).limit(most))
        return ((row.start, _unpacked(row.counts)) for row in rows)


def _packed(counts: Integers) -> bytes:
    return zlib.compress(counts.astype(_COUNT).tobytes(), 1)


def _unpacked(content: bytes) -> Integers:
    return np.frombuffer(zlib.decompress(content), _COUNT)
