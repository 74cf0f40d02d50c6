"""The worker's loop: keep a warm child, claim a job, and watch over it until it ends."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from foldstack.errors import (
    FoldstackError,
    OutOfMemory,
    OutOfTime,
    StorageFull,
    Unavailable,
    WorkerDied,
    require_extra,
)
from foldstack.schemas.base import Problem
from foldstack.server.store import Store
from foldstack.server.store.leases import Lease, LeaseLost
from foldstack.server.worker import child
from foldstack.server.worker.control_groups import MemoryGroup, memory_groups
from foldstack.settings import MEBIBYTE
from foldstack.training.supervisor import TICK_SECONDS, TrainingProcess

logger = logging.getLogger(__name__)


# In a longer tick, a job could take all that its container has left.
_CONFINED_TICK_SECONDS = 0.02
_SWEEP_SECONDS = 5
_RENEWAL_SECONDS = 0.5
# A child that has grown past this is replaced, which gives its memory back.
_LARGEST_IDLE_CHILD = 1024 * MEBIBYTE


class _Stopping(Exception):
    pass


class Worker:
    def __init__(self, store: Store) -> None:
        if store.settings.dask_scheduler:
            require_extra("dask", "distributed", "`FOLDSTACK_DASK_SCHEDULER`")
        self._store, self._settings = store, store.settings
        self._child: TrainingProcess | None = None
        self._stopping = threading.Event()
        self._swept_at = 0.0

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
        if self._child and not self._child.is_alive:
            logger.warning("the idle training process ended; starting another")
            self._end_child()
            self._stopping.wait(1)
            return
        self._child = current = self._child or TrainingProcess(
            partial(child.set_up, self._settings)
        )
        self._stopping.wait(TICK_SECONDS)
        # Only a warm child gets a job, so that no time limit is spent on imports.
        while current is self._child and current.ready.is_set() and not self._stopping.is_set():
            if not (lease := self._store.leases.claim()):
                break
            logger.info("job started", extra={"job_id": lease.job_id})
            try:
                with suppress(LeaseLost):
                    self._supervise(current, lease)
            finally:
                if not current.is_alive or _memory(current) > _LARGEST_IDLE_CHILD:
                    self._end_child()
            self._swept_at = 0
            status = self._store.jobs.get(lease.job_id).status
            logger.info("job ended", extra={"job_id": lease.job_id, "status": status})
        if time.monotonic() > self._swept_at + _SWEEP_SECONDS:
            self._swept_at = time.monotonic()
            self._store.files.sweep()

    def _supervise(self, current: TrainingProcess, lease: Lease) -> None:
        leases, started, shown = self._store.leases, time.monotonic(), "starting"
        renewed = started
        # Read for each job, since a container can be resized as it runs.
        groups = [] if self._settings.max_job_memory_mb else memory_groups()

        def watch(share: float, stage: str) -> None:
            nonlocal renewed, shown
            if self._stopping.is_set():
                raise _Stopping
            self._check_limits(
                current, groups, 0 if lease.hard_limit else time.monotonic() - started
            )
            if stage != shown or time.monotonic() > renewed + _RENEWAL_SECONDS:
                renewed, shown = time.monotonic(), stage
                self._renew(lease, share, stage)

        try:
            job = partial(child.run_job, self._settings, lease)
            current.run(job, watch, _CONFINED_TICK_SECONDS if groups else TICK_SECONDS)
        except _Stopping:
            leases.hand_back(lease)
        except WorkerDied as death:
            self._persist(partial(leases.retry, lease, death.cause))
        except Unavailable:
            self._persist(partial(leases.hand_back, lease))
            raise
        except FoldstackError as error:
            logger.warning("job failed", extra={"job_id": lease.job_id, "detail": str(error)})
            self._persist(partial(leases.fail, lease, Problem.of(error)))

    def _renew(self, lease: Lease, share: float, stage: str) -> None:
        try:
            self._store.leases.renew(lease, share, stage)
        except (Unavailable, StorageFull):
            pass  # The fit goes on. Whether it may publish is decided when it tries.
        except LeaseLost:
            # Publishing ends the lease too, and then the child is about to say so.
            if self._store.jobs.get(lease.job_id).status != "succeeded":
                raise

    def _check_limits(
        self, current: TrainingProcess, groups: list[MemoryGroup], seconds: float
    ) -> None:
        if seconds > (longest := self._settings.max_job_seconds):
            raise OutOfTime(
                f"The job did not finish within {longest:g} s, the longest that the service "
                "allows. Lower `time_limit`. Or raise `FOLDSTACK_MAX_JOB_SECONDS`."
            )
        limit = self._settings.max_job_memory_mb
        if limit and _memory(current) > limit * MEBIBYTE:
            raise OutOfMemory(
                f"The job ran out of memory: it passed the limit of {limit:g} MiB. "
                f"{OutOfMemory.remedy} The limit is `FOLDSTACK_MAX_JOB_MEMORY_MB`."
            )
        for group in groups:
            if group.is_nearly_full():
                raise OutOfMemory(
                    f"The job ran out of memory: at {_memory(current) // MEBIBYTE} MiB it left the "
                    f"server too little of the container's {group.limit // MEBIBYTE} MiB. "
                    f"{OutOfMemory.remedy}"
                )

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


def _memory(current: TrainingProcess) -> int:
    try:
        return psutil.Process(current.process.pid).memory_info().rss
    except psutil.Error:
        return 0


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
