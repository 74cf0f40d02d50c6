"""PostgreSQL, SeaweedFS and Dask on loopback, which a test can stop and start again."""

import os
import random
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

import psycopg
import s3fs
from distributed import Client

from tests.support.server import Process, eventually, free_port
from tests.support.tools import program


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def steady_ports(count):
    """Free ports below those that the system hands out, so none is taken before it is bound."""
    free = (
        port
        for port in random.SystemRandom().sample(range(15_000, 30_000), 200)
        if not listening(port)
    )
    return list(islice(free, count))


class Restartable:
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.folder, self.port = Path(self._folder.name), free_port()
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    @contextmanager
    def outage(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class Postgres(Restartable):
    stop_signal = signal.SIGINT

    def prepare(self):
        # PostgreSQL will not run as root.
        self.options = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": self.folder}
        self.options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.folder.chmod(0o777)
        initdb = (
            program("initdb"),
            "-D",
            "data",
            "-U",
            "test",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
        )
        subprocess.run([*initdb, "--no-sync"], check=True, **self.options)
        self.url = f"postgresql://test@127.0.0.1:{self.port}"

    def start(self):
        command = (
            program("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        )
        self.process = subprocess.Popen(command, **self.options)
        eventually(self._accepts)

    def _accepts(self):
        with suppress(psycopg.OperationalError), psycopg.connect(f"{self.url}/postgres"):
            return True

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


class PgBouncer(Restartable):
    """In transaction mode, with one server session that all its clients take turns in."""

    def __init__(self, postgres):
        self._postgres = postgres

    def prepare(self):
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port} user=test\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )

    def start(self):
        command = program("pgbouncer"), "pgbouncer.ini"
        self.process = subprocess.Popen(command, **self._postgres.options | {"cwd": self.folder})
        eventually(lambda: listening(self.port))

    def new_database(self):
        return self._postgres.new_database().replace(f":{self._postgres.port}/", f":{self.port}/")


class S3(Restartable):
    def prepare(self):
        self.port, *others = steady_ports(8)
        keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test-secret"}
        endpoint = f"http://127.0.0.1:{self.port}"
        self.env = keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}
        self.env["AWS_DEFAULT_REGION"] = "us-east-1"
        self.client = s3fs.S3FileSystem(
            key="test",
            secret="test-secret",
            endpoint_url=endpoint,
            use_listings_cache=False,
            client_kwargs={"region_name": "us-east-1"},
            config_kwargs={"retries": {"max_attempts": 1}},
        )
        parts = ("master.port", "volume.port", "filer.port")
        ports = [*parts, *(f"{part}.grpc" for part in (*parts, "s3.port"))]
        self.flags = [f"-{name}={port}" for name, port in zip(ports, others, strict=True)]
        self.flags += [f"-s3.port={self.port}"]
        self.flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
        self.flags += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=20"]
        self.flags += ["-s3.port.iceberg=0", "-master.resumeState"]
        self.flags += ["-master.electionTimeout=1s"]  # A restart waits for several of these.

    def start(self):
        self.process = subprocess.Popen(
            [program("weed"), "server", "-s3", f"-dir={self.folder}", *self.flags],
            cwd=self.folder,
            env=os.environ | self.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        eventually(lambda: listening(self.port), seconds=120)
        eventually(self._stores, seconds=120, pause=0.5)

    def _stores(self):
        with suppress(Exception):
            self.client.makedirs("foldstack", exist_ok=True)
            self.client.pipe("foldstack/probe", bytes(100_000))
            return self.client.cat("foldstack/probe")

    def new_prefix(self):
        return f"s3://foldstack/{secrets.token_hex(4)}"


class Dask(ExitStack):
    """A scheduler, and as many one-thread workers as are added."""

    def __init__(self, env=None):
        super().__init__()
        port, self._env, self.workers = free_port(), env, []
        self.address = f"tcp://127.0.0.1:{port}"
        self.scheduler = self._start("scheduler", "--port", port)
        eventually(lambda: listening(port))

    def _start(self, *arguments, command=()):
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        dask = *command, sys.executable, "-m", "dask"
        return self.enter_context(Process(*arguments, *loopback, command=dask, env=self._env))

    def add_worker(self, core=None):
        options = "--nthreads", 1, "--no-nanny", "--preload", "foldstack"
        pinned = () if core is None else ("taskset", "-c", str(core))
        self.workers.append(self._start("worker", self.address, *options, command=pinned))
        with self.client() as client:
            client.wait_for_workers(
                sum(w.process.poll() is None for w in self.workers), timeout=120
            )

    def client(self):
        return Client(self.address, set_as_default=False)
