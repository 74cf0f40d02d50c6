"""The job queue, as clients see it: submitting, watching and cancelling."""

import hashlib
import json
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from foldstack.errors import Conflict, InvalidInput, NotFound, QueueFull
from foldstack.schemas.base import new_id
from foldstack.schemas.jobs import Job, JobKind, JobPage, JobStatus
from foldstack.server.store.database import Database, page_of, row_by_id
from foldstack.server.store.schema import datasets, jobs, models

IS_ACTIVE = jobs.c.status.in_(["queued", "running"])


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_digest: str


@dataclass
class Submission:
    kind: JobKind
    request: str
    dataset_id: str
    uses: list[str]
    """The IDs of the data sets and the model that cannot be deleted until the job ends."""
    hard_limit: float | None
    """Seconds after which the job is stopped. It is None if the job keeps its own deadline."""
    idempotency: Idempotency | None
    submitted_by: str | None = None
    name: str | None = None


class AlreadySubmitted(Exception):
    def __init__(self, job: Job) -> None:
        self.job = job


class Jobs:
    def __init__(self, database: Database, max_queued: int) -> None:
        self._database, self._max_queued = database, max_queued

    def submitted_with(self, idempotency: Idempotency | None) -> Job | None:
        with self._database.reading() as connection:
            return _submitted_with(connection, idempotency)

    def check_admission(self, connection: sa.Connection, idempotency: Idempotency | None) -> None:
        if earlier := _submitted_with(connection, idempotency):
            raise AlreadySubmitted(earlier)
        queued = sa.select(sa.func.count()).select_from(jobs).where(jobs.c.status == "queued")
        if connection.execute(queued).scalar_one() >= self._max_queued:
            raise QueueFull(
                f"The queue of jobs is at its limit of {self._max_queued}. Try again when some "
                "have run. Or raise `FOLDSTACK_MAX_QUEUED_JOBS`."
            )

    def submit(self, connection: sa.Connection, submission: Submission) -> Job:
        self.check_admission(connection, submission.idempotency)
        for used in submission.uses:
            table = models if ":" in used else datasets
            if not connection.scalar(sa.select(table.c.id).where(table.c.id == used)):
                raise NotFound(f"{used} was deleted while the job was being submitted.")
        id_, columns = new_id(), dict(vars(submission))
        if sent := columns.pop("idempotency"):
            columns |= {"idempotency_key": _digest(sent.key), "request_digest": sent.request_digest}
        connection.execute(
            jobs.insert().values(
                columns
                | {"uses": json.dumps(submission.uses)}
                | {"id": id_, "status": "queued", "stage": "queued", "progress": 0, "attempts": 0}
                | {"warnings": "[]", "created_at": time.time()}
            )
        )
        return as_job(row_by_id(connection, jobs, id_, "job"))

    def get(self, id_: str) -> Job:
        with self._database.reading() as connection:
            return as_job(row_by_id(connection, jobs, id_, "job"))

    def page(
        self,
        limit: int,
        cursor: str | None,
        status: JobStatus | None = None,
        name: str | None = None,
    ) -> JobPage:
        filters = [jobs.c.status == status] if status else []
        filters += [jobs.c.name == name] if name else []
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, jobs, limit, cursor, *filters)
        return JobPage(items=[as_job(row) for row in rows], next_cursor=cursor)

    def retraining(self, name: str, alias: str) -> Job | None:
        """Return the job that is making a challenger for an alias, if there is one."""
        active = self._database.rows(jobs.select().where(IS_ACTIVE, jobs.c.name == name))
        own = (row for row in active if json.loads(row.request).get("alias") == alias)
        return next(map(as_job, own), None)

    def request_of(self, id_: str) -> tuple[JobKind, str]:
        with self._database.reading() as connection:
            row = row_by_id(connection, jobs, id_, "job")
        return row.kind, row.request

    def delete(self, id_: str) -> None:
        with self._database.writing(even_if_full=True) as connection:
            if not as_job(row_by_id(connection, jobs, id_, "job")).ended:
                raise Conflict("The job has not ended. Cancel it first.")
            connection.execute(jobs.delete().where(jobs.c.id == id_))

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        return dict(self._database.rows(query))

    def cancel(self, id_: str) -> Job:
        """Cancel a job at once: its worker loses the lease, and can no longer publish."""
        with self._database.writing(even_if_full=True) as connection:
            job = as_job(row_by_id(connection, jobs, id_, "job"))
            if job.status in ("succeeded", "failed"):
                raise Conflict(f"The job has already {job.status}, so it cannot be cancelled.")
            connection.execute(
                jobs.update().where(jobs.c.id == id_, IS_ACTIVE).values(ending("cancelled"))
            )
        return self.get(id_)


def ending(status: str) -> dict[str, Any]:
    return {"status": status, "stage": status, "lease": None, "finished_at": time.time()}


def refuse_if_in_use(connection: sa.Connection, id_: str, noun: str) -> None:
    for job in connection.execute(sa.select(jobs.c.id, jobs.c.uses).where(IS_ACTIVE)).all():
        if id_ in json.loads(job.uses):
            raise Conflict(
                f"The job {job.id} is using the {noun} {id_}. Wait for it, or cancel it."
            )


def as_job(row: Any) -> Job:
    parsed = {"error": json.loads(row.error or "null"), "warnings": json.loads(row.warnings)}
    request = json.loads(row.request)
    target = request.get("target")
    parsed |= {
        "target": ", ".join(target) if isinstance(target, list) else target,
        "request": _given(request),
    }
    return Job.model_validate(row._asdict() | parsed)


def _given(request: Any) -> Any:
    """Leave out the fields that are null or empty. A learner's parameters stay as they are."""
    if isinstance(request, list):
        return list(map(_given, request))
    if not isinstance(request, dict):
        return request
    return {
        name: value if name == "params" else _given(value)
        for name, value in request.items()
        if value not in (None, {}) and (value != [] or name == "baselines")
    }


def _submitted_with(connection: sa.Connection, idempotency: Idempotency | None) -> Job | None:
    if idempotency is None:
        return None
    same_key = jobs.c.idempotency_key == _digest(idempotency.key)
    if not (row := connection.execute(jobs.select().where(same_key)).first()):
        return None
    if row.request_digest not in (None, idempotency.request_digest):
        raise InvalidInput(
            f"This idempotency key was used for another request, which became the {row.kind} job "
            f"{row.id}. Send a new `Idempotency-Key` with each new request."
        )
    return as_job(row)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
