"""The job queue, as workers see it. Only the holder of a job's current lease can change the job."""

import json
import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from foldstack.errors import WorkerDied
from foldstack.schemas.base import Notice, Problem, new_id
from foldstack.schemas.jobs import JobKind
from foldstack.server.store import outbox
from foldstack.server.store.database import Database, row_by_id
from foldstack.server.store.jobs import as_job, ending
from foldstack.server.store.schema import jobs

MOST_ATTEMPTS = 3
REQUEUED = {"status": "queued", "stage": "queued", "progress": 0, "lease": None}


@dataclass(frozen=True)
class Lease:
    job_id: str
    token: str
    kind: JobKind
    request: str
    dataset_id: str
    hard_limit: float | None
    submitted_by: str | None = None


class LeaseLost(Exception):
    """The job was cancelled, or has passed to another worker."""


class Leases:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self.seconds = database, seconds

    def claim(self) -> Lease | None:
        """Take the oldest queued job, having first requeued those whose worker fell silent."""
        queued = jobs.c.status == "queued"
        lapsed = sa.and_(jobs.c.status == "running", jobs.c.lease_expires < time.time())
        if not self._database.rows(sa.select(jobs.c.id).where(queued | lapsed).limit(1)):
            return None
        with self._database.writing(even_if_full=True) as connection:
            for row in connection.execute(jobs.select().where(lapsed)).all():
                _retry(connection, row, "its worker stopped answering")
            oldest = jobs.select().where(queued).order_by(jobs.c.position).limit(1)
            if not (job := connection.execute(oldest).first()):
                return None
            lease = Lease(
                job.id,
                new_id(),
                job.kind,
                job.request,
                job.dataset_id,
                job.hard_limit,
                job.submitted_by,
            )
            started = {"status": "running", "stage": "starting", "started_at": time.time()}
            _update(connection, job, started, self._held(lease), {"attempts": job.attempts + 1})
            return lease

    def renew(self, lease: Lease, progress: float, stage: str) -> None:
        with self._database.writing() as connection:
            report = {"progress": round(progress, 3), "stage": stage}
            _update(connection, holding(connection, lease), self._held(lease), report)

    def succeed(
        self,
        connection: sa.Connection,
        lease: Lease,
        report_id: str,
        model_id: str | None,
        warnings: list[Notice],
    ) -> None:
        """End the job within the transaction that publishes its results."""
        results = {"report_id": report_id, "model_id": model_id, "progress": 1}
        noted = {"warnings": json.dumps([warning.model_dump() for warning in warnings])}
        _update(connection, holding(connection, lease), ending("succeeded"), results, noted)
        _announce(connection, lease.job_id)

    def fail(self, lease: Lease, problem: Problem) -> None:
        with self._database.writing(even_if_full=True) as connection:
            _fail(connection, holding(connection, lease), problem)

    def retry(self, lease: Lease, reason: str) -> None:
        with self._database.writing(even_if_full=True) as connection:
            _retry(connection, holding(connection, lease), reason)

    def hand_back(self, lease: Lease) -> None:
        """Requeue the job without counting the attempt, since an orderly stop is not its fault."""
        with self._database.writing(even_if_full=True) as connection:
            job = holding(connection, lease)
            _update(connection, job, REQUEUED, {"attempts": job.attempts - 1})

    def _held(self, lease: Lease) -> dict[str, Any]:
        return {"lease": lease.token, "lease_expires": time.time() + self.seconds}


def holding(connection: sa.Connection, lease: Lease) -> Any:
    held = jobs.select().where(jobs.c.id == lease.job_id, jobs.c.lease == lease.token)
    if not (job := connection.execute(held).first()):
        raise LeaseLost
    return job


def restart_jobs_using(connection: sa.Connection, id_: str) -> None:
    """Requeue the running jobs that have read a data set, so that they publish nothing of it."""
    running = jobs.update().where(jobs.c.status == "running", jobs.c.uses.contains(f'"{id_}"'))
    connection.execute(running.values(REQUEUED | {"attempts": jobs.c.attempts - 1}))


def _update(connection: sa.Connection, job: Any, *changes: dict[str, Any]) -> None:
    values = {name: value for change in changes for name, value in change.items()}
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(values))


def _fail(connection: sa.Connection, job: Any, problem: Problem) -> None:
    _update(connection, job, ending("failed"), {"error": problem.model_dump_json()})
    _announce(connection, job.id)


def _announce(connection: sa.Connection, job_id: str) -> None:
    job = as_job(row_by_id(connection, jobs, job_id, "job"))
    data = job.model_dump(include={"kind", "name", "model_id", "report_id"})
    # An error's detail may quote a cell.
    data |= {"job_id": job.id, "error_type": job.error and job.error.type}
    outbox.add(connection, f"job.{job.status}", data)


def _retry(connection: sa.Connection, job: Any, reason: str) -> None:
    if job.attempts < MOST_ATTEMPTS:
        _update(connection, job, REQUEUED)
        return
    message = f"The job's worker died in each of {MOST_ATTEMPTS} attempts. In the last, {reason}."
    _fail(connection, job, Problem.of(WorkerDied(message)))
