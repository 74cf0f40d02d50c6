"""Aliases and their challengers. A change is in one transaction with its history and its event."""

import time
from typing import Any

import sqlalchemy as sa

from foldstack.errors import Conflict
from foldstack.schemas.aliases import Alias, RollbackRequest
from foldstack.schemas.models import Challenger, Reference
from foldstack.server.store import health, history, outbox
from foldstack.server.store.database import Database
from foldstack.server.store.history import Cause
from foldstack.server.store.registry import find, is_alias
from foldstack.server.store.schema import aliases, models


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str, alias: str) -> Alias:
        with self._database.reading() as connection:
            return _with_its_past(connection, _required(connection, name, alias))

    def of(self, name: str) -> list[Alias]:
        own = aliases.select().where(aliases.c.name == name).order_by(aliases.c.alias)
        with self._database.reading() as connection:
            rows = connection.execute(own).all()
            return [_with_its_past(connection, _as_alias(row)) for row in rows]

    def set(self, wanted: Alias, expected: RollbackRequest, cause: Cause) -> None:
        with self._database.writing(even_if_full=True) as connection:
            before = current(connection, wanted.name, wanted.alias)
            _check(connection, wanted, before, expected)
            change(connection, before, wanted, history.MOVE_ALIAS, cause)

    def earlier_version(self, name: str, alias: str, expected: RollbackRequest) -> int:
        """Return the version that rolling the alias back would go to."""
        with self._database.reading() as connection:
            found = _required(connection, name, alias)
            _check(connection, found, found, expected)
            if not (version := history.earlier_version(connection, name, alias)):
                raise Conflict(f"{found.reference} has no earlier version to go back to.")
            own = models.c.name == name, models.c.version == version
            if not connection.scalar(sa.select(models.c.id).where(*own)):
                raise Conflict(
                    f"{name}:{version} has been deleted. Move the alias to another version."
                )
        return version

    def roll_back(self, to: Alias, expected: RollbackRequest, cause: Cause) -> None:
        with self._database.writing(even_if_full=True) as connection:
            before = _required(connection, to.name, to.alias)
            _check(connection, to, before, expected)
            if history.earlier_version(connection, to.name, to.alias) != to.version:
                raise Conflict(f"{to.reference} was moved meanwhile, so nothing was changed.")
            change(connection, before, to, history.ROLL_BACK, cause)

    def promote(self, to: Alias, expected: RollbackRequest, cause: Cause) -> None:
        with self._database.writing(even_if_full=True) as connection:
            before = _required(connection, to.name, to.alias)
            _check(connection, to, before, expected)
            if not (before.challenger and before.challenger.version == to.version):
                raise Conflict(
                    f"The challenger of {to.reference} is not {to.model_id}, "
                    "so nothing was changed."
                )
            change(connection, before, to, history.PROMOTE, cause)

    def delete(self, name: str, alias: str, expected: RollbackRequest, cause: Cause) -> None:
        with self._database.writing(even_if_full=True) as connection:
            before = _required(connection, name, alias)
            _check(connection, before, before, expected)
            connection.execute(aliases.delete().where(is_alias(name, alias)))
            _record_move(connection, before, None, before.version, "delete_alias", cause)

    def announce_win(self, alias: Alias, data: dict[str, Any]) -> None:
        """Add the event of a challenger's win, once, and only while it is still the challenger."""
        assert alias.challenger
        unannounced = sa.and_(
            is_alias(alias.name, alias.alias),
            aliases.c.version == alias.version,
            aliases.c.challenger == alias.challenger.version,
            aliases.c.won_at.is_(None),
        )
        if self._database.rows(aliases.select().where(unannounced)):
            with self._database.writing(even_if_full=True) as connection:
                won = aliases.update().where(unannounced).values(won_at=time.time())
                if connection.execute(won).rowcount:
                    outbox.add(connection, "challenger.won", data)


def current(connection: sa.Connection, name: str, alias: str) -> Alias | None:
    row = connection.execute(aliases.select().where(is_alias(name, alias))).first()
    return _as_alias(row) if row else None


def change(
    connection: sa.Connection, before: Alias | None, after: Alias, action: str, cause: Cause
) -> None:
    """Make the alias what `after` says, and record its move and any change of its challenger."""
    own, challenger = is_alias(after.name, after.alias), after.challenger
    for version in filter(None, (after.version, challenger.version if challenger else None)):
        find(connection, Reference(after.name, version))
    contest = {
        "challenger": challenger and challenger.version,
        "share": challenger and challenger.share,
    }
    stays = bool(before and before.version == after.version)
    if before and stays and before.challenger_id == after.challenger_id:
        connection.execute(aliases.update().where(own).values(contest))
    else:
        connection.execute(aliases.delete().where(own))
        place = after.model_dump(include={"name", "alias", "version"})
        connection.execute(aliases.insert().values(place | contest))
        health.mark_changed(connection, filter(None, [after.challenger_id]))
    earlier = before.challenger if before and stays else None
    if not stays or challenger == earlier:
        previous = before.version if before else None
        _record_move(connection, after, after.version, previous, action, cause)
    if challenger != earlier:
        place = after.model_dump(include={"alias", "version"})
        history.record(connection, after.name, history.CHALLENGE, cause, **place, **contest)


def _record_move(
    connection: sa.Connection,
    alias: Alias,
    version: int | None,
    previous: int | None,
    action: str,
    cause: Cause,
) -> None:
    move = {"alias": alias.alias, "version": version, "previous_version": previous}
    history.record(connection, alias.name, action, cause, **move)
    if version != previous:
        data = {"name": alias.name, **move, "action": action, **vars(cause)}
        outbox.add(connection, "alias.moved", data)


def _check(
    connection: sa.Connection, wanted: Alias, found: Alias | None, expected: RollbackRequest
) -> None:
    place = f"points to {found.model_id}" if found else "does not exist"
    if expected.expected_version not in (None, found and found.version):
        raise Conflict(
            f"{wanted.reference} {place}, where version {expected.expected_version} was expected. "
            "Nothing was changed."
        )
    revision = history.revision(connection, found.name, found.alias) if found else 0
    if expected.expected_revision not in (None, revision):
        rival = f", with {found.challenger_id} as challenger" if found and found.challenger else ""
        raise Conflict(
            f"{wanted.reference} was changed meanwhile, and now {place}{rival}. "
            "Nothing was changed."
        )


def _with_its_past(connection: sa.Connection, alias: Alias) -> Alias:
    alias.previous_version = history.earlier_version(connection, alias.name, alias.alias)
    alias.revision = history.revision(connection, alias.name, alias.alias)
    return alias


def _required(connection: sa.Connection, name: str, alias: str) -> Alias:
    while not (found := current(connection, name, alias)):
        find(connection, Reference(name, alias=alias))  # It says what is missing.
    return found


def _as_alias(row: Any) -> Alias:
    challenger = Challenger(version=row.challenger, share=row.share) if row.challenger else None
    return Alias(name=row.name, alias=row.alias, version=row.version, challenger=challenger)
