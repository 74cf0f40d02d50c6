"""Running jobs in a training process, for the Python interface and for the service's worker.

A fit cannot be interrupted, but a process can be ended: so cancelling and time limits really stop
the work. The process is a fresh interpreter, which never imports the caller's script and shares no
thread pool with it. Its messages are pickles, which is safe since both ends are this package.
"""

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
from typing import Any, TypeVar

from foldstack.errors import OutOfTime, WorkerDied
from foldstack.process import ONE_THREAD_EACH

R = TypeVar("R")
Send = Callable[..., None]
"""A job may send ("progress", share, stage), and ("limit", seconds) to start its hard limit."""

TICK_SECONDS = 0.1


class TrainingProcess:
    def __init__(self, setup: Callable[[], None] | None = None) -> None:
        """Start a process that calls `setup` and then loads the learning libraries."""
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "foldstack.training.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,  # A forked copy of the caller must find no buffer locked or half full.
            env=os.environ | ONE_THREAD_EACH | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # A terminal's Ctrl-C is for the caller to act on.
        )
        self.ready = threading.Event()
        self._messages: queue.SimpleQueue[tuple[Any, ...]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, name="foldstack-training", daemon=True).start()
        self._send(setup)

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def end(self) -> None:
        self.process.kill()
        self.process.wait()

    def run(
        self,
        job: Callable[[Send], R],
        watch: Callable[[float, str], None],
        tick: float = TICK_SECONDS,
    ) -> R:
        """Run a job, and pass its progress to `watch` at every tick, which raises to stop it."""
        try:
            self._send(job)
            outcome, is_reusable = self._follow(watch, tick)
        except BaseException:
            self.end()
            raise
        if not is_reusable:
            self.end()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _follow(self, watch: Callable[[float, str], None], tick: float) -> tuple[Any, bool]:
        loading = "loading the libraries (about a minute the first time)"
        state = 0.0, "starting" if self.ready.is_set() else loading
        started, hard_limit = 0.0, math.inf
        while time.monotonic() - started <= hard_limit:
            with suppress(queue.Empty):
                match self._messages.get(timeout=tick):
                    case ("limit", seconds):
                        started, hard_limit = time.monotonic(), seconds or math.inf
                    case ("progress", share, stage):
                        state = share, stage
                    case ("done", outcome, is_reusable):
                        return outcome, is_reusable
                    case ("died",):
                        raise WorkerDied(_cause_of_death(self.process.wait()))
            watch(*state)
        raise OutOfTime.past(hard_limit)

    def _send(self, work: object) -> None:
        """Send work, pickled twice so that the thread that receives it need import nothing."""
        assert self.process.stdin
        unsent = memoryview(pickle.dumps(pickle.dumps(work)))
        with suppress(OSError, ValueError):  # The listener reports the death.
            while unsent:
                unsent = unsent[self.process.stdin.write(unsent) :]

    def _listen(self) -> None:
        with self.process as process, suppress(EOFError, OSError, pickle.UnpicklingError):
            replies = io.BufferedReader(process.stdout)  # type: ignore[type-var]
            pickle.load(replies)
            self.ready.set()
            while True:
                self._messages.put(pickle.load(replies))
        self._messages.put(("died",))


def _cause_of_death(exit_code: int) -> str:
    if exit_code == -9:
        return "it was killed (SIGKILL), as happens when the machine runs out of memory"
    return f"it ended with exit code {exit_code}"
