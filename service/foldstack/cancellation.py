"""Stopping long work that nobody waits for any more. A thread cannot be stopped from outside."""

import threading
from contextvars import ContextVar

abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class Abandoned(Exception):
    pass


def checkpoint() -> None:
    """Call this between the steps of anything that can take long."""
    if (signal := abandoned.get()) and signal.is_set():
        raise Abandoned
