"""The worker's loop: keep a warm child, claim a job, and watch over it until it ends."""

import logging
import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from foldstack.errors import OutOfMemory, OutOfTime, StorageFull, Unavailable, require_extra
from foldstack.process import cause_of_death
from foldstack.schemas.base import Problem
from foldstack.server.store import Store
from foldstack.server.store.leases import Lease, LeaseLost
from foldstack.server.worker import child
from foldstack.server.worker.control_groups import MemoryGroup, memory_groups
from foldstack.settings import MEBIBYTE, Settings

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
# In a longer tick, a job could take all that its container has left.
_CONFINED_TICK_SECONDS = 0.02
_SWEEP_SECONDS = 5
_RENEWAL_SECONDS = 0.5
# A child that has grown past this is replaced, which gives its memory back.
_LARGEST_IDLE_CHILD = 1024 * MEBIBYTE


class _Child:
    def __init__(self, settings: Settings) -> None:
        # Spawned, since OpenMP and BLAS can hang in a forked copy of a process that used them.
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=child.main, args=(settings, far_end))
        self.process.start()
        far_end.close()
        self.ready = False

    def message(self, seconds: float = _TICK_SECONDS) -> tuple[Any, ...] | None:
        try:
            return self.pipe.recv() if self.pipe.poll(seconds) else None
        except (EOFError, OSError):
            return ("died",)

    def memory(self) -> int:
        try:
            return psutil.Process(self.process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Worker:
    def __init__(self, store: Store) -> None:
        if store.settings.dask_scheduler:
            require_extra("dask", "distributed", "FOLDSTACK_DASK_SCHEDULER")
        self._store, self._settings = store, store.settings
        self._child: _Child | None = None
        self._stopping = threading.Event()
        self._swept_at = 0.0
        self._groups: list[MemoryGroup] = []

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        """Work until stopped."""
        while not self._stopping.is_set():
            try:
                self._turn()
            except (Unavailable, StorageFull) as error:
                logger.warning("worker waiting: %s", error)
                self._stopping.wait(1)
            except Exception:
                logger.exception("worker error")
                self._end_child()
                self._stopping.wait(1)
        self._end_child()

    def _turn(self) -> None:
        self._child = current = self._child or _Child(self._settings)
        if (message := current.message()) == ("died",):
            logger.warning("the idle training process ended; starting another")
            self._end_child()
            self._stopping.wait(1)
            return
        current.ready |= message == ("ready",)
        # Only a warm child gets a job, so that no time limit is spent on imports.
        while current is self._child and current.ready and not self._stopping.is_set():
            if not (lease := self._store.leases.claim()):
                break
            logger.info("job started", extra={"job_id": lease.job_id})
            try:
                self._supervise(current, lease)
            except Exception as error:
                self._end_child()  # It may still be at work on a job that is no longer watched.
                if not isinstance(error, LeaseLost):
                    raise
            self._swept_at = 0
            status = self._store.jobs.get(lease.job_id).status
            logger.info("job ended", extra={"job_id": lease.job_id, "status": status})
        if time.monotonic() > self._swept_at + _SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            self._store.files.sweep()

    def _supervise(self, current: _Child, lease: Lease) -> None:
        leases = self._store.leases
        started = renewed = time.monotonic()
        state, unsent = (0.0, "starting"), False
        # Read for each job, since a container can be resized as it runs.
        self._groups = [] if self._settings.max_job_memory_mb else memory_groups()
        with suppress(OSError):
            current.pipe.send(lease)
        while True:
            match current.message(_CONFINED_TICK_SECONDS if self._groups else _TICK_SECONDS):
                case ("progress", share, stage):
                    state, unsent = (share, stage), unsent or stage != state[1]
                case ("done", problem, passing, stragglers):
                    if stragglers or current.memory() > _LARGEST_IDLE_CHILD:
                        self._end_child()
                    if passing:
                        self._persist(lambda: leases.hand_back(lease))
                        raise Unavailable(problem.detail)
                    if problem:
                        self._fail(lease, problem)
                    return
                case ("died",):
                    self._end_child()
                    reason = cause_of_death(current.process.exitcode)
                    self._persist(lambda reason=reason: leases.retry(lease, reason))  # type: ignore[misc]
                    return
            if self._stopping.is_set():
                self._end_child()
                leases.hand_back(lease)
                return
            if overrun := self._overrun(current, lease, time.monotonic() - started):
                self._end_child()
                self._fail(lease, Problem.of(overrun))
                return
            if unsent or time.monotonic() > renewed + _RENEWAL_SECONDS:
                renewed, unsent = time.monotonic(), False
                try:
                    leases.renew(lease, *state)
                except (Unavailable, StorageFull):
                    pass  # The fit goes on. Whether it may publish is decided when it tries.
                except LeaseLost:
                    # Publishing ends the lease too, and then the child is about to say so.
                    if self._store.jobs.get(lease.job_id).status != "succeeded":
                        raise

    def _overrun(
        self, current: _Child, lease: Lease, seconds: float
    ) -> OutOfTime | OutOfMemory | None:
        if lease.hard_limit and seconds > lease.hard_limit:
            return OutOfTime.past(lease.hard_limit)
        if not lease.hard_limit and seconds > (longest := self._settings.max_job_seconds):
            return OutOfTime(
                f"The job did not finish within {longest:g} s (FOLDSTACK_MAX_JOB_SECONDS)."
            )
        limit = self._settings.max_job_memory_mb
        if limit and current.memory() > limit * MEBIBYTE:
            return OutOfMemory(
                f"The job ran out of memory: it passed {limit:g} MiB "
                f"(FOLDSTACK_MAX_JOB_MEMORY_MB). {OutOfMemory.remedy}"
            )
        for group in self._groups:
            if group.is_nearly_full():
                return OutOfMemory(
                    f"The job ran out of memory: at {current.memory() // MEBIBYTE} MiB it left the "
                    f"server too little of the container's {group.limit // MEBIBYTE} MiB. "
                    f"{OutOfMemory.remedy}"
                )
        return None

    def _fail(self, lease: Lease, problem: Problem) -> None:
        logger.warning("job failed", extra={"job_id": lease.job_id, "detail": problem.detail})
        self._persist(lambda: self._store.leases.fail(lease, problem))

    def _persist(self, change: Callable[[], None]) -> None:
        """Record how a job ended, waiting for the database if need be."""
        while True:
            try:
                return change()
            except (Unavailable, StorageFull):
                if self._stopping.wait(1):
                    raise

    def _end_child(self) -> None:
        if self._child:
            self._child.end()
            self._child = None


@contextmanager
def in_background(worker: Worker) -> Iterator[None]:
    """Run a worker in a thread. Leaving the block hands its job back and ends its child."""
    thread = threading.Thread(target=worker.run, name="worker")
    thread.start()
    try:
        yield
    finally:
        worker.stop()
        thread.join()
