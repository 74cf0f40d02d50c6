"""The history of each model. An entry is written in the same transaction as its change."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from foldstack.errors import NotFound, quoted
from foldstack.schemas.history import Change, ChangePage
from foldstack.server.store.database import Database, page_of
from foldstack.server.store.schema import history, model_names, registry_changes

MOVE_ALIAS, ROLL_BACK, PROMOTE, CHALLENGE = "move_alias", "roll_back", "promote", "challenge"


@dataclass(frozen=True)
class Cause:
    by: str | None = None
    reason: str | None = None


def record(connection: sa.Connection, name: str, action: str, cause: Cause, **what: object) -> None:
    """Add an entry, and raise the count of changes that the model caches poll."""
    reason = cause.reason and cause.reason.replace("\0", " ")  # PostgreSQL's text holds no NUL.
    entry = {"name": name, "at": time.time(), "action": action, "by": cause.by, "reason": reason}
    connection.execute(history.insert().values(entry | what))
    connection.execute(registry_changes.update().values(count=registry_changes.c["count"] + 1))


def revision(connection: sa.Connection, name: str, alias: str) -> int:
    """Count the alias's changes, from 1. Entries are never deleted, so no count comes twice."""
    own = history.c.name == name, history.c.alias == alias
    return 1 + connection.execute(sa.select(sa.func.count()).where(*own)).scalar_one()


def earlier_version(connection: sa.Connection, name: str, alias: str) -> int | None:
    """Return the alias's version before its last move that has not been rolled back."""
    own = history.c.name == name, history.c.alias == alias
    versions: list[int] = []
    for entry in connection.execute(history.select().where(*own).order_by(history.c.position)):
        if entry.action == ROLL_BACK:
            versions.pop()
        elif entry.action in (MOVE_ALIAS, PROMOTE) and versions[-1:] != [entry.version]:
            versions.append(entry.version)
    return versions[-2] if len(versions) > 1 else None


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def require(self, name: str) -> None:
        if not self._database.rows(model_names.select().where(model_names.c.name == name)):
            raise NotFound(f"There has never been a model named {quoted(name)}.")

    def of_version(self, name: str, version: int) -> list[Change]:
        """Return the changes that a version had a part in, oldest first."""
        parts = history.c.version, history.c.previous_version, history.c.challenger
        query = history.select().where(
            history.c.name == name, sa.or_(*(p == version for p in parts))
        )
        return [
            Change(**row._asdict())
            for row in self._database.rows(query.order_by(history.c.position))
        ]

    def page(
        self, name: str, alias: str | None, until: float | None, limit: int, cursor: str | None
    ) -> ChangePage:
        """Return a page of a model's history, which is kept after its versions are deleted."""
        filters = [history.c.name == name]
        filters += [history.c.alias == alias] if alias else []
        filters += [] if until is None else [history.c.at <= until]
        self.require(name)
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, history, limit, cursor, *filters)
        return ChangePage(items=[Change(**row._asdict()) for row in rows], next_cursor=cursor)
