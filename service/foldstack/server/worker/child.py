"""The child process: it loads the learning libraries once, then runs the jobs that it is sent."""

import os
import signal
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from foldstack.errors import Unavailable
from foldstack.logs import configure_logging
from foldstack.process import end_with_parent, limit_library_threads, loading_libraries
from foldstack.schemas.base import Problem
from foldstack.server.store import Store
from foldstack.server.store.leases import Lease, LeaseLost
from foldstack.settings import Settings

_NICENESS = 2


def main(settings: Settings, pipe: Connection) -> None:
    """Sends ("ready",), then for each job any ("progress", share, stage) and one ("done", …)."""
    # On a cluster this process only hands out work, and should not keep the cluster waiting.
    _give_way(cpu_too=not settings.dask_scheduler)
    configure_logging(settings)
    limit_library_threads()
    with loading_libraries():
        # Imported only now, so that the libraries see their thread limits.
        from foldstack.server.operations.jobs import run_comparison, run_training
        from foldstack.training.context import Context
        from foldstack.training.process import prepare, presentable
        from foldstack.training.stacking.pool import Pool, has_stragglers

        if settings.dask_scheduler:
            from foldstack.server.worker.cluster_pool import ClusterPool

    prepare()
    store = Store(settings)

    def run(lease: Lease) -> tuple[Problem | None, bool]:
        """What went wrong, if anything, and whether it is worth waiting for the store to return."""
        started = time.monotonic()
        operation = run_training if lease.kind == "train" else run_comparison
        try:
            with closing(ClusterPool(store, lease) if settings.dask_scheduler else Pool()) as pool:
                operation(store, lease, Context(settings, pool, report_progress, started))
        except LeaseLost:
            pass
        except Exception as error:
            return Problem.of(presentable(error)), isinstance(error, Unavailable)
        return None, False

    def report_progress(share: float, stage: str) -> None:
        pipe.send(("progress", share, stage))

    with suppress(EOFError, ConnectionError):
        pipe.send(("ready",))
        while True:
            outcome = run(pipe.recv())
            pipe.send(("done", *outcome, has_stragglers()))
    os._exit(0)


def _give_way(cpu_too: bool) -> None:
    """Yield the CPU and, when memory runs out, life itself to the server; and end when it ends."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # The parent decides, so it can hand the job back.
    if cpu_too:
        with suppress(AttributeError, OSError):
            # A batch process gets its share beside other work, but never cuts in on a prediction.
            os.nice(_NICENESS)
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    end_with_parent()
