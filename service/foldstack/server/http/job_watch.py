"""Waiting for jobs. However many requests wait for one job, it is polled once."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from foldstack.errors import FoldstackError
from foldstack.schemas.jobs import Job
from foldstack.server.http import admission
from foldstack.server.store.jobs import Jobs

_FIRST_PAUSE, _LONGEST_PAUSE, _SLOWING = 0.02, 0.25, 1.05


@dataclass
class _Watch:
    job: Job
    waiters: int = 0
    over: asyncio.Event = field(default_factory=asyncio.Event)
    poller: asyncio.Task[None] | None = None


class JobWatch:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._watches: dict[str, _Watch] = {}
        self._readings: dict[str, asyncio.Task[Job]] = {}
        self.stopping = False

    async def current(self, job_id: str, will_wait: bool) -> Job:
        """Return the job's state. Callers that will wait for it anyway share one query."""
        if not will_wait:
            return await asyncio.to_thread(self._jobs.get, job_id)
        if watch := self._watches.get(job_id):
            return watch.job
        if (reading := self._readings.get(job_id)) is None:
            reading = self._readings[job_id] = asyncio.create_task(self.current(job_id, False))
            reading.add_done_callback(lambda _: self._readings.pop(job_id))
        return await asyncio.shield(reading)

    async def awaited(self, job: Job, seconds: float) -> Job:
        """Return the job once it has ended, the time is up or the server is stopping."""
        if job.ended or not seconds:
            return job
        ticket = admission.current.get()
        ticket.release()
        watch = self._watches.setdefault(job.id, _Watch(job))
        watch.job, watch.waiters = job, watch.waiters + 1
        watch.poller = watch.poller or asyncio.create_task(self._poll(watch))
        try:
            await ticket.patiently(watch.over.wait(), seconds)
        finally:
            watch.waiters -= 1
        return watch.job

    async def _poll(self, watch: _Watch) -> None:
        pause = _FIRST_PAUSE
        try:
            while watch.waiters and not (watch.job.ended or self.stopping):
                await asyncio.sleep(pause)
                pause = min(_LONGEST_PAUSE, pause * _SLOWING)
                with suppress(FoldstackError):
                    watch.job = await asyncio.to_thread(self._jobs.get, watch.job.id)
        finally:
            del self._watches[watch.job.id]
            watch.over.set()
