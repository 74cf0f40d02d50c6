"""Histogram counts of each version's inputs and outputs, by period. No row is stored here."""

import zlib
from collections.abc import Iterator, Mapping

import numpy as np
import sqlalchemy as sa

from foldstack.arrays import Integers
from foldstack.server.store.database import Database
from foldstack.server.store.schema import models, traffic

_COUNT = np.dtype("<i8")


class Traffic:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, counts: Mapping[tuple[str, int], Integers]) -> None:
        """Add counts, keyed by model ID and period start. Those of deleted versions are dropped."""
        with self._database.writing() as connection:
            for (model_id, start), added in counts.items():
                own = traffic.c.model_id == model_id, traffic.c.start == start
                if earlier := connection.scalar(sa.select(traffic.c.counts).where(*own)):
                    total = _packed(_unpacked(earlier) + added.ravel())
                    connection.execute(traffic.update().where(*own).values(counts=total))
                elif connection.scalar(sa.select(models.c.id).where(models.c.id == model_id)):
                    first = {"model_id": model_id, "start": start, "counts": _packed(added)}
                    connection.execute(traffic.insert().values(first))

    def periods(self, model_id: str, since: float, until: float) -> Iterator[tuple[int, Integers]]:
        """Return the start and flat counts of each period that starts in a range, oldest first."""
        own = traffic.c.model_id == model_id, traffic.c.start >= int(since), traffic.c.start < until
        rows = self._database.rows(traffic.select().where(*own).order_by(traffic.c.start))
        return ((row.start, _unpacked(row.counts)) for row in rows)

    def latest(self, model_id: str, most: int) -> Iterator[tuple[int, Integers]]:
        """Return the start and flat counts of the latest periods, newest first."""
        query = traffic.select().where(traffic.c.model_id == model_id)
        rows = self._database.rows(query.order_by(traffic.c.start.desc()).limit(most))
        return ((row.start, _unpacked(row.counts)) for row in rows)

    def latest_models(self, since: float, most: int) -> list[str]:
        query = sa.select(traffic.c.model_id).where(traffic.c.start >= int(since))
        query = query.group_by(traffic.c.model_id).order_by(sa.func.max(traffic.c.start).desc())
        return self._database.values(query.limit(most))


def _packed(counts: Integers) -> bytes:
    return zlib.compress(counts.astype(_COUNT).tobytes(), 1)


def _unpacked(content: bytes) -> Integers:
    return np.frombuffer(zlib.decompress(content), _COUNT)
