"""The child process: it loads the learning libraries once, then runs the jobs that it is sent."""

import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from foldstack.contracts.base import Problem
from foldstack.errors import FoldstackError, OutOfMemory, TrainingFailed, Unavailable
from foldstack.logs import configure_logging
from foldstack.process import end_with_parent, limit_library_threads, loading_libraries
from foldstack.settings import Settings
from foldstack.store import Store
from foldstack.store.leases import Lease, LeaseLost

logger = logging.getLogger(__name__)


def main(settings: Settings, pipe: Connection) -> None:
    """Sends ("ready",), then for each job any ("progress", share, stage) and one ("done", …)."""
    # On a cluster this process only hands out work, and should not keep the cluster waiting.
    _give_way(cpu_too=not settings.dask_scheduler)
    configure_logging(settings)
    limit_library_threads()
    with loading_libraries():
        # Imported only now, so that the libraries see their thread limits.
        from sklearn.exceptions import ConvergenceWarning

        from foldstack.operations.compare import run_comparison
        from foldstack.operations.train import run_training
        from foldstack.stacking.pool import Pool
        from foldstack.training.warm_up import warm_up

        if settings.dask_scheduler:
            from foldstack.worker.cluster_pool import ClusterPool

    # A recipe's iteration limit is part of the recipe, and the leaderboard shows what it gives.
    warnings.simplefilter("ignore", ConvergenceWarning)
    warm_up()
    store = Store(settings)

    def run(lease: Lease) -> None:
        started = time.monotonic()
        operation = run_training if lease.kind == "train" else run_comparison
        with closing(ClusterPool(store, lease) if settings.dask_scheduler else Pool()) as pool:
            operation(store, lease, pool, lambda *state: pipe.send(("progress", *state)), started)

    with suppress(EOFError, ConnectionError):
        pipe.send(("ready",))
        while True:
            outcome = _outcome(run, pipe.recv())
            pipe.send(("done", *outcome, _has_stragglers()))
    os._exit(0)


def _outcome(run: Callable[[Lease], None], lease: Lease) -> tuple[Problem | None, bool]:
    """What went wrong, if anything, and whether it is worth waiting for the store to return."""
    try:
        run(lease)
    except LeaseLost:
        pass
    except MemoryError:
        return Problem.of(OutOfMemory("The job ran out of memory. " + OutOfMemory.remedy)), False
    except FoldstackError as error:
        return Problem.of(error), isinstance(error, Unavailable)
    except Exception as error:
        logger.exception("job crashed", extra={"job_id": lease.job_id})
        return Problem.of(TrainingFailed(f"{type(error).__name__}: {error}"[:500])), False
    return None, False


def _has_stragglers() -> bool:
    """A fit that was given up runs on in its thread, and would slow the next job."""
    fitting = [thread for thread in threading.enumerate() if thread.name.startswith("fit")]
    for thread in fitting:
        thread.join(0.05)
    return any(thread.is_alive() for thread in fitting)


def _give_way(cpu_too: bool) -> None:
    """Yield the CPU and, when memory runs out, life itself to the server; and end when it ends."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # The parent decides, so it can hand the job back.
    if cpu_too:
        with suppress(AttributeError, OSError):
            os.nice(19)
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    end_with_parent()
