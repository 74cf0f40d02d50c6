"""Training in a helper process, on behalf of a Python caller.

A fit cannot be interrupted, but a process can be ended: so Ctrl-C and a time limit really stop the
work. The thread limits and warning filters that training needs also stay out of the caller's
process. The helper is a fresh interpreter that never imports the caller's script.
"""

import atexit
import io
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from foldstack.data.table import PackedTable
from foldstack.errors import OutOfTime, WorkerDied
from foldstack.model.lineage import Lineage
from foldstack.model.trained import Trained
from foldstack.process import ONE_THREAD_EACH, cause_of_death
from foldstack.schemas.jobs import TrainRequest
from foldstack.settings import Limits

_TICK_SECONDS = 0.2
# So long a helper waits for another training, which then need not load the libraries again.
_IDLE_SECONDS = 60


@dataclass
class TrainingJob:
    request: TrainRequest
    tables: Lineage[PackedTable]
    limits: Limits
    parent: Trained | None


class _Helper:
    """Its messages are pickles, which is safe since both ends are this package."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "foldstack.interface.trainer_process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | ONE_THREAD_EACH | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # A terminal's Ctrl-C is for the caller to act on.
        )
        self._orders: queue.SimpleQueue[TrainingJob | None] = queue.SimpleQueue()
        self.messages: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        self.send = self._orders.put
        threading.Thread(target=self._converse, name="foldstack-trainer", daemon=True).start()

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self._orders.put(None)

    def _converse(self) -> None:
        """Pass on each order and its messages, until the helper dies or is left idle."""
        with self.process as process, suppress(EOFError, OSError, pickle.UnpicklingError):
            assert process.stdin and process.stdout
            replies = io.BufferedReader(process.stdout)  # type: ignore[type-var]
            while order := self._next_order():
                unsent = memoryview(pickle.dumps(order))
                while unsent:
                    unsent = unsent[process.stdin.write(unsent) :]
                message: tuple[Any, ...] = ("",)
                while message[0] != "done":
                    self.messages.put(message := pickle.load(replies))
        self.messages.put(("died",))

    def _next_order(self) -> TrainingJob | None:
        with suppress(queue.Empty):
            return self._orders.get(timeout=_IDLE_SECONDS)
        try:
            _idle.remove(self)
        except ValueError:  # It was taken just now.
            return self._orders.get()
        self.process.kill()
        return None


_idle: list[_Helper] = []


def run(order: TrainingJob, progress: Callable[[float, str], None]) -> Trained:
    helper = _take_helper()
    try:
        helper.send(order)
        outcome, is_reusable = _follow(helper, progress)
    except BaseException:
        helper.end()
        raise
    if is_reusable:
        _idle.append(helper)
    else:
        helper.end()
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _take_helper() -> _Helper:
    with suppress(IndexError):
        while (helper := _idle.pop()).process.poll() is not None:
            helper.end()
        return helper
    return _Helper()


def _follow(
    helper: _Helper, progress: Callable[[float, str], None]
) -> tuple[Trained | Exception, bool]:
    state = (0.0, "loading the libraries (a minute, the first time)")
    started, hard_limit = 0.0, math.inf
    while time.monotonic() - started <= hard_limit:
        try:
            message = helper.messages.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            message = ("tick",)
        match message:
            case ("started", limit):
                started, hard_limit = time.monotonic(), limit or math.inf
                continue
            case ("progress", share, stage):
                state = share, stage
            case ("done", outcome, is_reusable):
                return outcome, is_reusable
            case ("died",):
                cause = cause_of_death(helper.process.returncode)
                raise WorkerDied(f"The training process died: {cause}.")
        progress(*state)
    raise OutOfTime.past(hard_limit)


@atexit.register
def _end_idle_helpers() -> None:
    while _idle:
        _idle.pop().end()


if hasattr(os, "register_at_fork"):  # A forked copy must not talk to the original's helpers.
    os.register_at_fork(after_in_child=_idle.clear)
