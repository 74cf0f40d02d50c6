"""Where (member, fold) jobs run."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import joblib

from foldstack.errors import OutOfTime
from foldstack.evaluation.dataset.data import TrainingData

Work = Callable[[TrainingData], Any]
_THREAD_NAME = "fit"


class Pool:
    """Threads on this machine, as many as its CPU quota allows.

    The learners release the GIL, and threads share the table and start at once, which processes
    would not. Fits cannot be interrupted, so training is stopped by ending its whole process.
    """

    def __init__(self) -> None:
        self.width = joblib.cpu_count()
        self._threads = ThreadPoolExecutor(self.width, thread_name_prefix=_THREAD_NAME)

    def submit_here(self, work: Work, rows: TrainingData) -> Future[Any]:
        return self._threads.submit(work, rows)

    def submit(self, work: Work, rows: TrainingData) -> Future[Any]:
        """Run the work wherever the pool likes. A cluster's pool sends it to a worker."""
        return self.submit_here(work, rows)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def gather(
    batches: Sequence[Sequence[Future[Any]]],
    deadline: float = math.inf,
    on_done: Callable[[float], None] = lambda share: None,
) -> list[list[Any] | BaseException]:
    """Wait for each batch's results or its first error. A failed batch cancels its other fits."""
    owner = {future: number for number, batch in enumerate(batches) for future in batch}
    errors: dict[int, BaseException] = {}
    pending = set(owner)
    while pending:
        left = None if deadline == math.inf else max(0, deadline - time.monotonic())
        done, pending = wait(pending, left, FIRST_COMPLETED)
        failures = {future: error for future in done if (error := future.exception())}
        if not done:
            failures = dict.fromkeys(pending, OutOfTime("it did not finish in the time left"))
        for future, error in failures.items():
            errors.setdefault(owner[future], error)
            for sibling in batches[owner[future]]:
                sibling.cancel()
                pending.discard(sibling)
        on_done(1 - len(pending) / len(owner))
    return [
        errors.get(number) or [future.result() for future in batch]
        for number, batch in enumerate(batches)
    ]


def has_stragglers() -> bool:
    """Return whether an abandoned fit is still running, which would slow the next job."""
    fitting = [thread for thread in threading.enumerate() if thread.name.startswith(_THREAD_NAME)]
    for thread in fitting:
        thread.join(0.05)
    return any(thread.is_alive() for thread in fitting)
