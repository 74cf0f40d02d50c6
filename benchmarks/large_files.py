"""Oversize input under a memory cap, and the cost of reading large files."""

import gzip
import io
import tempfile
import time
import zipfile
from contextlib import suppress

import httpx
import psutil

from benchmarks.common import markdown, publish, watching_memory
from tests.support.server import Server

GIGABYTE = 10**9


def bombs():
    block = b"1,2\n" * (1 << 18)
    workbook = io.BytesIO()
    with (
        zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/workbook.xml", "w") as part,
    ):
        for _ in range(1500):
            part.write(block)
    form = {"content-type": "multipart/form-data; boundary=x"}
    opening = b'--x\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\n'
    declared = form | {"content-length": str(len(opening) + 2000 * len(block))}
    return {
        "2 GB upload": (
            "/datasets",
            {"content": iter([opening, *[block] * 2000]), "headers": declared},
        ),
        "2 GB upload, length not declared": (
            "/datasets",
            {"content": iter([opening, *[block] * 2000]), "headers": form},
        ),
        "gzip that unpacks to 5 GB": (
            "/datasets",
            {"files": {"file": gzip.compress(block) * 5000}},
        ),
        "Workbook that unpacks to 1.5 GB": ("/datasets", {"files": {"file": workbook.getvalue()}}),
        "JSON 30 million levels deep": (
            "/predict",
            {"content": b"[" * 30_000_000 + b"]" * 30_000_000},
        ),
    }


def timed_post(server, path, **request):
    idle, started = server.memory(), time.perf_counter()
    with watching_memory(server) as memory:
        status = "cut off"
        with suppress(httpx.TransportError):
            status = server.post(path, **request).status_code
    return [
        status,
        f"{time.perf_counter() - started:.1f} s",
        f"{(max(memory) - idle) / 1e6:.0f} MB",
    ]


def main():
    lines = []
    with tempfile.TemporaryDirectory() as store, Server(store, "--no-worker") as server:
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (GIGABYTE, GIGABYTE))
        for name, (path, request) in bombs().items():
            lines.append([f"{name}, under a 1 GB cap", *timed_post(server, path, **request)])
        server.get("/health/ready").raise_for_status()
    publish(
        "benchmarks.md", "files", markdown(["Input", "Status", "Time", "Memory above idle"], lines)
    )


if __name__ == "__main__":
    main()
