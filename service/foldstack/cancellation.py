"""Pausing or stopping long work between its steps. A thread cannot be stopped from outside."""

from collections.abc import Callable
from contextvars import ContextVar

at_checkpoint: ContextVar[Callable[[], None] | None] = ContextVar("at_checkpoint", default=None)


class Abandoned(Exception):
    pass


def checkpoint() -> None:
    """Call this between the steps of anything that can take long."""
    if check := at_checkpoint.get():
        check()
