"""Random kills, oversize input under a memory cap, and the cost of reading large files."""

import argparse
import gzip
import io
import random
import tempfile
import time
import zipfile
from contextlib import suppress

import httpx
import psutil

from benchmarks.common import markdown, publish, watching_memory
from tests.samples import QUICK, as_csv, as_rows, mixed
from tests.server import Server, eventually, gone

GIGABYTE = 10**9


def kills(count):
    frame, rows, chance = mixed(300), as_rows(mixed(20, seed=1)), random.Random(0)
    accepted, interrupted = set(), 0
    with tempfile.TemporaryDirectory() as store:
        for _ in range(count):
            with Server(store, lease_seconds=1) as server:
                # The kill falls among a few short jobs, once the worker has begun on them.
                jobs = [server.submit(frame, recipe=QUICK).json()["id"] for _ in range(2)]
                accepted |= set(jobs)
                eventually(lambda: "job started" in server.log(), pause=0.005)
                time.sleep(chance.uniform(0, 0.6))
                children = server.children()
                server.kill()
                interrupted += server.log().count("job started") > server.log().count("job ended")
            assert gone(children)
        with Server(store) as server:
            jobs = [server.get(f"/jobs/{id_}", params={"wait": 600}).json() for id_ in accepted]
            versions = {job["model_id"] for job in jobs if job["status"] == "succeeded"}
            exhausted = sum(job["error"] is not None and job["attempts"] == 3 for job in jobs)
            assert len(versions) + exhausted == len(accepted)
            assert len({str(server.probabilities(id_, rows)) for id_ in versions}) == 1
            eventually(lambda: len(server.files()) == len(accepted) + 5 * len(versions))
    text = (
        f"Of {count} kills, {interrupted} struck a running job. Of {len(accepted)} accepted jobs, "
        f"{len(versions)} published one version each, all with the same predictions, and "
        f"{exhausted} failed for being struck in all three attempts. Nothing was left over."
    )
    publish("benchmarks.md", "kills", text)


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


def files(_):
    lines = []
    with tempfile.TemporaryDirectory() as store:
        with Server(store, "--no-worker") as server:
            psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_DATA, (GIGABYTE, GIGABYTE))
            for name, (path, request) in bombs().items():
                lines.append([f"{name}, under a 1 GB cap", *timed_post(server, path, **request)])
            server.get("/health/ready").raise_for_status()
        frame = mixed(200_000)
        header, _, body = as_csv(frame.join(frame.add_suffix("2"))).partition(b"\n")
        for megabytes in (50, 500):
            content = header + b"\n" + body * (1 + megabytes * 10**6 // len(body))
            content = content[: content.rindex(b"\n", 0, megabytes * 10**6)]
            with Server(store, "--no-worker") as server:
                server.upload(frame[:10])
                lines.append(
                    [
                        f"{megabytes} MB CSV",
                        *timed_post(server, "/datasets", files={"file": io.BytesIO(content)}),
                    ]
                )
    publish(
        "benchmarks.md", "files", markdown(["Input", "Status", "Time", "Memory above idle"], lines)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument(
        "--parts", nargs="*", choices=["files", "kills"], default=["files", "kills"]
    )
    options = parser.parse_args()
    for part in options.parts:
        {"files": files, "kills": kills}[part](options.kills)


if __name__ == "__main__":
    main()
