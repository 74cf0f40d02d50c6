"""Setting up a process of Foldstack's own."""

import gc
import multiprocessing
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ONE_THREAD_EACH = {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "OMP", "MKL")}


def limit_library_threads() -> None:
    """Foldstack spreads work over the cores itself. Call this before NumPy is imported."""
    os.environ.update(ONE_THREAD_EACH)


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Keep the garbage collector off the many objects that imports make, which all stay for good.

    That shortens the start, and takes the pauses of later collections off the slowest requests.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def end_with_parent() -> None:
    """Exit as soon as the parent is gone, even if it was killed outright."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
