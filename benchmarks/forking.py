"""The real `foldstack serve`, started from a fork server that has its libraries loaded.

Its training processes come from that fork server too, in place of being spawned. So they share no
thread, lock or connection with the server, and they learn of its death through the same pipe.
"""

import multiprocessing
import os
import re
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from multiprocessing import forkserver
from pathlib import Path
from types import SimpleNamespace

import psutil

from tests.support.server import Process, Server, environment

_CONTEXT = multiprocessing.get_context("forkserver")
_CHILD_STARTED = "training process started:"


def start_fork_server():
    _CONTEXT.set_forkserver_preload(["benchmarks.preloaded"])
    forkserver.ensure_running()
    return psutil.Process(forkserver._forkserver._forkserver_pid)


def _train(jobs, replies):
    from foldstack.training import child

    os.dup2(jobs.fileno(), 0)
    os.dup2(replies.fileno(), 1)
    with suppress(BrokenPipeError):
        child.main()


class _ForkedPopen(ExitStack):
    """What the supervisor uses of `subprocess.Popen`."""

    def __init__(self, *arguments, **options):
        super().__init__()
        (jobs, to_child), (from_child, replies) = _CONTEXT.Pipe(False), _CONTEXT.Pipe(False)
        self._process = _CONTEXT.Process(target=_train, args=(jobs, replies))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.stdin = self.enter_context(os.fdopen(os.dup(to_child.fileno()), "wb", 0))
        self.stdout = self.enter_context(os.fdopen(os.dup(from_child.fileno()), "rb", 0))
        os.write(sys.stderr.fileno(), f"{_CHILD_STARTED} {self.pid}\n".encode())

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()
        return self._process.exitcode


def _run_command(arguments, variables, log, address, seconds_ahead):
    from foldstack import cli
    from foldstack.server.store import files
    from foldstack.training import supervisor

    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    # multiprocessing would otherwise start a new fork server for this process's children.
    forkserver._forkserver._forkserver_address = address
    forkserver._forkserver.ensure_running = lambda: None
    supervisor.subprocess = SimpleNamespace(Popen=_ForkedPopen, PIPE=None)
    if seconds_ahead:
        files.time = SimpleNamespace(time=lambda: time.time() + seconds_ahead)
    sys.argv = ["foldstack", *arguments]
    cli.main()


class _Forked(Process):
    def __init__(self, *arguments, env=None, sweep_seconds_ahead=0, **settings):
        descriptor, name = tempfile.mkstemp(prefix="foldstack-", suffix=".log")
        os.close(descriptor)
        self._log = Path(name)
        variables = environment(**settings) | (env or {})
        address = forkserver._forkserver._forkserver_address
        order = [*map(str, arguments)], variables, name, address, sweep_seconds_ahead
        forked = _CONTEXT.Process(target=_run_command, args=order)
        forked.start()
        self.process = SimpleNamespace(
            pid=forked.pid, poll=lambda: forked.exitcode, kill=forked.kill, wait=forked.join
        )

    def children(self):
        """Only the newest, since a server ends one training process before it starts the next."""
        for pid in re.findall(rf"{_CHILD_STARTED} (\d+)\n", self.log())[-1:]:
            with suppress(psutil.NoSuchProcess):
                return [psutil.Process(int(pid))]
        return []


class ForkedServer(Server, _Forked):
    """`sweep_seconds_ahead` puts forward the clock by which loose files are swept."""
