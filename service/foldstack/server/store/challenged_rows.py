"""The logged rows that a challenger scores too. The log is its queue, so a kill loses none."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from foldstack.schemas.aliases import Alias
from foldstack.server.store import schema
from foldstack.server.store.database import Database
from foldstack.server.store.schema import (
    AWAITS_CHALLENGER,
    IS_CHALLENGED,
    IS_LABELLED,
    IS_UNLABELLED,
    prediction_log,
)

FAILED = b""
_row = prediction_log.c


class ChallengedRows:
    def __init__(self, database: Database) -> None:
        self._database = database

    def names_waiting(self) -> list[str]:
        name = schema.log_sizes.c.name
        waits = sa.exists().where(_row.name == name, AWAITS_CHALLENGER)
        return self._database.values(sa.select(name).where(waits))

    def waiting(self, name: str, most: int) -> list[Any]:
        """Return the `position`, `challenger`, `at` and `cells` of the oldest unscored rows."""
        query = sa.select(_row.position, _row.challenger, _row.at, _row.cells)
        own = query.where(_row.name == name, AWAITS_CHALLENGER)
        return self._database.rows(own.order_by(_row.position).limit(most))

    def fill(self, version: int, outputs: Mapping[int, bytes]) -> set[int]:
        """Store outputs by position. Return those that no other process had stored first."""
        own = _row.position.in_(outputs), _row.challenger == version, AWAITS_CHALLENGER
        update = prediction_log.update().where(_row.position == sa.bindparam("place"))
        with self._database.writing() as connection:
            if left := set(connection.scalars(sa.select(_row.position).where(*own))):
                values = [{"place": at, "challenger_outputs": outputs[at]} for at in left]
                connection.execute(update, values)
        return left

    def counts(self, alias: Alias) -> tuple[int, int]:
        """Return how many rows both versions have scored, and how many the challenger could not."""
        has_failed = _row.challenger_outputs == FAILED
        query = sa.select(
            sa.func.count(_row.challenger_outputs), sa.func.count().filter(has_failed)
        )
        ((scored, failed),) = self._database.rows(query.where(*_of(alias)))
        return scored - failed, failed

    def labelled(self, alias: Alias, most: int) -> list[Any]:
        """Return the `id`, `at`, `label`, `outputs` and `challenger_outputs`, oldest first."""
        query = sa.select(_row.id, _row.at, _row.label, _row.outputs, _row.challenger_outputs)
        own = query.where(*_of(alias), IS_LABELLED, _row.challenger_outputs != FAILED)
        newest = own.order_by(_row.at.desc(), _row.position.desc()).limit(most)
        return self._database.rows(newest)[::-1]


def enter_later_rows(connection: sa.Connection, alias: Alias, after: float) -> None:
    """Have a new challenger score the champion's rows after a time, if they have no label yet."""
    assert alias.challenger
    own = _row.name == alias.name, _row.version == alias.version, IS_UNLABELLED, _row.at > after
    waiting = {"challenger": alias.challenger.version, "challenger_outputs": None}
    connection.execute(prediction_log.update().where(*own).values(waiting))


def _of(alias: Alias) -> tuple[Any, ...]:
    assert alias.challenger
    versions = _row.challenger == alias.challenger.version, _row.version == alias.version
    return _row.name == alias.name, IS_CHALLENGED, *versions
