"""Spreading the steps of one piece of work over the cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Generic, TypeVar

import joblib

T = TypeVar("T")
R = TypeVar("R")

# Each holds a column or a batch in memory, and more would only wait for the interpreter's lock.
_MOST_THREADS = 8


def overlapped(work: Callable[[T], R], items: Iterable[T], ahead: int = 0) -> Iterator[R]:
    """Work like `map`, with the next items under way while the caller deals with a result.

    That is one for each core, and `ahead` more. Their work passes the caller's checkpoints.
    """
    cores = min(joblib.cpu_count(), _MOST_THREADS)
    threads = ThreadPoolExecutor(cores, thread_name_prefix="overlapped")
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(threads.submit(copy_context().run, work, item))
            if len(pending) > cores + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class unlocked_cached_property(Generic[R]):
    """Before Python 3.12, the standard one lets one thread compute at a time, over all objects."""

    def __init__(self, compute: Callable[[Any], R]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> R:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


importing = threading.RLock()
"""Two threads that import different parts of one library at once can each see half of it."""
