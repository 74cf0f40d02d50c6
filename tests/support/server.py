"""A real `foldstack` process on loopback, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

FOLDSTACK = (sys.executable, "-m", "foldstack")
FILES_OF_A_DATASET = 2
FILES_OF_A_JOB = FILES_OF_A_DATASET + 7  # Its report, and the six of its model.


def eventually(probe, seconds=60, pause=0.05):
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"nothing came of {probe} in {seconds} s"
        time.sleep(pause)
    return result


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return eventually(lambda: not any(map(alive, processes)), seconds=20)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("FOLDSTACK_")}
    return inherited | {f"FOLDSTACK_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """Keyword arguments are FOLDSTACK_* settings."""

    def __init__(self, *arguments, command=FOLDSTACK, cwd=None, env=None, **settings):
        descriptor, name = tempfile.mkstemp(prefix="foldstack-", suffix=".log")
        self._log = Path(name)
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            env=environment(**settings) | (env or {}),
            cwd=cwd,
            stdout=descriptor,
            stderr=descriptor,
        )
        os.close(descriptor)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._log.unlink()

    def log(self):
        return self._log.read_text()

    def children(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def memory(self):
        """The resident bytes of all its processes together."""
        total = 0
        for process in [psutil.Process(self.process.pid), *self.children()]:
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def kill(self):
        self.process.kill()
        self.process.wait()


class Server(Process):
    def __init__(self, store, *flags, key=None, **settings):
        super().__init__("serve", "--store", store, *flags, **{"port": 0} | settings)
        self.store = Path(store)
        try:
            self.url = eventually(self._announced_url, seconds=300, pause=0.02)
        except BaseException:
            self.kill()
            raise
        headers = {"authorization": f"Bearer {key}"} if key else {}
        # Idle connections are dropped before the server would drop them under a request.
        limits = httpx.Limits(keepalive_expiry=2, max_connections=100)
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=3600, limits=limits, trust_env=False
        )
        self.get, self.post = self.http.get, self.http.post
        self.put, self.delete = self.http.put, self.http.delete

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()

    def _announced_url(self):
        assert self.process.poll() is None, self.log()
        for line in self.log().splitlines(keepends=True):
            if '"url"' in line and line.endswith("\n"):
                return json.loads(line)["url"]
        return None

    def upload(self, table, **options):
        reply = self.post("/datasets", files=as_file(table), data=options)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def submit(self, table, target="y", wait=0, **request):
        form = {"target": target, "config": json.dumps(request)}
        return self.post("/train", params={"wait": wait}, files=as_file(table), data=form)

    def finished(self, reply):
        assert reply.status_code in (200, 202), reply.text
        return self.get(f"/jobs/{reply.json()['id']}", params={"wait": 3000}).json()

    def model_of(self, reply):
        job = self.finished(reply)
        assert job["status"] == "succeeded", job
        return self.get(f"/models/{job['model_id']}").json()

    def train(self, table, target="y", **request):
        return self.model_of(self.submit(table, target, **request))

    def restack(self, model, **request):
        return self.model_of(self.post("/train", json={"from_model": model, **request}))

    def export_model(self, reference, **query):
        reply = self.get(f"/models/{reference}/export", params=query)
        assert reply.status_code == 200, reply.text
        return reply.content

    def import_model(self, content, **form):
        reply = self.post("/models", files=as_file(content), data=form)
        assert reply.status_code == 201, reply.text
        return reply.json()

    def predict(self, model, rows, **request):
        reply = self.post("/predict", json={"model": model, "rows": rows, **request})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def probabilities(self, model, rows):
        answers = self.predict(model, rows)["predictions"]
        return [list(answer["probabilities"].values()) for answer in answers]

    def evaluate(self, table, *models):
        reply = self.post("/evaluate", files=as_file(table), data={"models": list(models)})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def compare(self, table, target="y", **request):
        request |= {"dataset_id": self.upload(table)["id"], "target": target}
        job = self.finished(self.post("/compare", json=request))
        assert job["status"] == "succeeded", job
        return self.get(f"/reports/{job['report_id']}").json()

    def reaches(self, job, stage):
        return eventually(lambda: stage in self.get(f"/jobs/{job['id']}").json()["stage"])

    def files(self):
        return sorted(path for path in (self.store / "artifacts").rglob("*") if path.is_file())


def as_file(table):
    """A multipart `file` from a data frame or from bytes."""
    return {"file": table if isinstance(table, bytes) else table.to_csv(index=False).encode()}


def codes(reply):
    return {warning["code"] for warning in reply["warnings"]}
