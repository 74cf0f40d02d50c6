"""Events that wait to be delivered. Each is added in the transaction that makes it true."""

import hashlib
import time
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from foldstack.schemas.base import Document, new_id
from foldstack.server.store.database import Database
from foldstack.server.store.schema import outbox, receivers

SECONDS_KEPT = 7 * 24 * 3600
_event = outbox.c


def receiver_of(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


def add(connection: sa.Connection, type_: str, data: Document) -> None:
    now = datetime.now(UTC)
    payload = to_json({"type": type_, "timestamp": now, "data": data}).decode()
    event = {"id": f"msg_{new_id()}", "payload": payload, "created_at": now.timestamp()}
    for receiver in connection.scalars(receivers.select()).all():
        connection.execute(outbox.insert().values(**event, receiver=receiver, attempts=0, due=0))


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def register(self, urls: Collection[str]) -> None:
        """Make these the receivers of all events to come, and make the waiting ones due."""
        with self._database.writing(even_if_full=True) as connection:
            connection.execute(receivers.delete())
            connection.execute(receivers.insert(), [{"receiver": receiver_of(url)} for url in urls])
            connection.execute(outbox.update().values(due=0))

    def unregister(self, receiver: str) -> None:
        with self._database.writing(even_if_full=True) as connection:
            for table in (receivers, outbox):
                connection.execute(table.delete().where(table.c.receiver == receiver))

    def claim(self, receiver: str, seconds: float) -> Any:
        """Take the oldest event that is due, and keep other processes from it for some seconds."""
        due = outbox.select().where(_event.receiver == receiver, _event.due <= time.time())
        oldest = due.order_by(_event.position).limit(1)
        if not self._database.rows(oldest):
            return None
        with self._database.writing(even_if_full=True) as connection:
            if event := connection.execute(oldest).first():
                held = {"due": time.time() + seconds, "attempts": event.attempts + 1}
                connection.execute(outbox.update().where(_is(event)).values(held))
            return event

    def delivered(self, event: Any) -> None:
        with self._database.writing(even_if_full=True) as connection:
            connection.execute(outbox.delete().where(_is(event)))

    def postpone(self, event: Any, seconds: float) -> None:
        with self._database.writing(even_if_full=True) as connection:
            connection.execute(outbox.update().where(_is(event)).values(due=time.time() + seconds))

    def count(self) -> int:
        return self._database.values(sa.select(sa.func.count()).select_from(outbox))[0]


def _is(event: Any) -> Any:
    return sa.and_(_event.id == event.id, _event.receiver == event.receiver)
