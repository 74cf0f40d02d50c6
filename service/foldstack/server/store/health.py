"""Each version's latest monitoring status, and which versions are due to be assessed again."""

import json
import time
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from foldstack.schemas.base import Document
from foldstack.server.store import outbox
from foldstack.server.store.database import Database
from foldstack.server.store.schema import health, models

_ALARMS = ("drifted", "contradicted")
# A batch is best judged whole, so its traffic is given time to end.
_QUIET_SECONDS, _LONGEST_DELAY = 1.5, 60
_state = health.c


def mark_changed(connection: sa.Connection, model_ids: Iterable[str]) -> None:
    now = time.time()
    for id_ in model_ids:
        marked = health.update().where(_state.model_id == id_).values(changed=now)
        if not connection.execute(marked).rowcount:
            first = sa.select(models.c.id, sa.literal(now), sa.literal(now - _QUIET_SECONDS))
            columns = ["model_id", "changed", "assessed_change"]
            connection.execute(
                health.insert().from_select(columns, first.where(models.c.id == id_))
            )


class Health:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, quiet_seconds: float = _QUIET_SECONDS) -> list[Any]:
        """Return the `model_id` and `changed` of the versions to assess, longest waiting first."""
        is_quiet = _state.changed < time.time() - quiet_seconds
        is_late = _state.changed - _state.assessed_change > _LONGEST_DELAY
        query = sa.select(_state.model_id, _state.changed).order_by(_state.assessed_change)
        return self._database.rows(
            query.where(_state.changed != _state.assessed_change, is_quiet | is_late)
        )

    def keep(self, model_id: str, change: float, event: Document | None, gauges: Any) -> None:
        """Store an assessment as of a change. Add the event if an alarm begins, grows or ends."""
        own = _state.model_id == model_id, _state.assessed_change != change
        with self._database.writing() as connection:
            if not (before := connection.execute(health.select().where(*own)).first()):
                return
            if before.assessed_change > change != before.changed:
                return  # Another process has assessed a later state.
            found: Document = {"assessed_change": change, "gauges": json.dumps(gauges)}
            if event:
                status, known = event["status"], set(json.loads(before.drifted or "[]"))
                drifted = known.union(event["drifted"]) if status in _ALARMS else set()
                found |= {"status": status, "drifted": json.dumps(sorted(drifted))}
                is_news = status != before.status or drifted > known
                if is_news and {status, before.status} & set(_ALARMS):
                    event = event | {"previous_status": before.status}
                    outbox.add(connection, "monitoring.changed", event)
            connection.execute(health.update().where(*own).values(found))

    def gauges(self, since: float, most: int) -> dict[str, Any]:
        query = sa.select(_state.model_id, _state.gauges).order_by(_state.changed.desc())
        recent = query.where(_state.changed >= since, _state.gauges.is_not(None)).limit(most)
        return {id_: json.loads(gauges) for id_, gauges in self._database.rows(recent)}
