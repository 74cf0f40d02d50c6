"""The functions that the worker runs in its training process."""

import os
import signal
import time
from contextlib import closing, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from foldstack.logs import configure_logging
from foldstack.server import operations
from foldstack.server.store import Store
from foldstack.server.store.leases import Lease, LeaseLost
from foldstack.settings import Settings
from foldstack.training.supervisor import Send

_NICENESS = 2

_store = cache(Store)


def set_up(settings: Settings) -> None:
    # On a cluster this process only hands out work, and should not keep the cluster waiting.
    _give_way(cpu_too=not settings.dask_scheduler)
    configure_logging(settings)
    import_module("foldstack.server.operations.jobs")
    if settings.dask_scheduler:
        import_module("foldstack.server.worker.cluster_pool")
    _store(settings)


def run_job(settings: Settings, lease: Lease, send: Send) -> None:
    from foldstack.training.context import Context
    from foldstack.training.stacking.pool import Pool

    send("limit", lease.hard_limit)
    store, started = _store(settings), time.monotonic()
    if settings.dask_scheduler:
        from foldstack.server.worker.cluster_pool import ClusterPool
    pool = ClusterPool(store, lease) if settings.dask_scheduler else Pool()
    with closing(pool), suppress(LeaseLost):
        context = Context(settings, pool, partial(send, "progress"), started)
        operations.jobs.run(store, lease, context)


def _give_way(cpu_too: bool) -> None:
    """Lower the CPU priority, and be the OOM killer's first choice."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # The parent decides, so it can hand the job back.
    if cpu_too:
        with suppress(AttributeError, OSError):
            # A batch process gets its share beside other work, but never cuts in on a prediction.
            os.nice(_NICENESS)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
