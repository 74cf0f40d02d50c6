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
from contextlib import suppress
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


class _TrainingProcess(_CONTEXT.Process):
    def start(self):
        super().start()
        os.write(sys.stderr.fileno(), f"{_CHILD_STARTED} {self.pid}\n".encode())


def _run_command(arguments, variables, log, address, seconds_ahead):
    from foldstack import cli
    from foldstack.server.store import files
    from foldstack.server.worker import supervisor

    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    # multiprocessing would otherwise start a new fork server for this process's children.
    forkserver._forkserver._forkserver_address = address
    forkserver._forkserver.ensure_running = lambda: None
    context = SimpleNamespace(Pipe=_CONTEXT.Pipe, Process=_TrainingProcess)
    supervisor.multiprocessing = SimpleNamespace(get_context=lambda method: context)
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
