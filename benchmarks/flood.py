"""Floods on loopback: of everything at once, of stalled senders, and of explanations."""

import argparse
import asyncio
import http.client
import json
import re
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import psutil

from benchmarks.common import markdown, publish
from tests.support.samples import QUICK, as_csv, as_rows, mixed, reviews
from tests.support.server import Server, as_file

FORM = "multipart/form-data; boundary=flood"


def request(method, path, body=b"", kind="application/json"):
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    return f"{head}Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def form(**fields):
    part = b'--flood\r\nContent-Disposition: form-data; name="%b"%b\r\n\r\n%b\r\n'
    named = {"file": b'; filename="table"'}
    parts = (part % (k.encode(), named.get(k, b""), value) for k, value in fields.items())
    return b"".join(parts) + b"--flood--\r\n"


async def client(port, content, statuses, patience=None):
    """Sends, reads the whole reply and begins again, after a second if it was refused."""
    while True:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)

        async def send(writer=writer):
            with suppress(ConnectionError):
                for start in range(0, len(content), 1 << 20):
                    writer.write(content[start : start + (1 << 20)])
                    await writer.drain()

        sending, status = asyncio.create_task(send()), "cut off"
        try:
            async with asyncio.timeout(patience):
                status = (await reader.readline())[9:12].decode() or status
                while status == "200" and await reader.read(1 << 20):
                    pass
        except TimeoutError:
            status = "hung up"
        except ConnectionError:
            pass
        finally:
            sending.cancel()
            writer.transport.abort()
        statuses[status] += 1
        await asyncio.sleep(status != "200")


def prediction(megabytes):
    rows = json.dumps(as_rows(mixed(10_000)))[1:-1].encode()
    body = b'{"model": "m", "rows": [%b]}' % b",".join([rows] * round(megabytes * 1e6 / len(rows)))
    return request("POST", "/predict", body)


def all_kinds(job_id):
    evaluation = form(file=as_csv(mixed(200_000, seed=1)), models=b"m")
    return {
        "12 predictions of 63 MB": (12, prediction(63), None),
        "8 predictions of 5 MB": (8, prediction(5), None),
        "20 bodies of 5 MB, a byte short": (20, prediction(5)[:-1], None),
        "50 halves of a header": (50, b"POST /predict HTTP/1.1\r\nHo", None),
        "8 evaluations of 200,000 rows": (8, request("POST", "/evaluate", evaluation, FORM), None),
        "500 long polls of 10 s": (500, request("GET", f"/jobs/{job_id}?wait=3600"), 10),
    }


def flood(port, kinds, seconds):
    statuses = {name: Counter() for name in kinds}

    async def all_at_once():
        clients = [
            client(port, content, statuses[name], patience)
            for name, (count, content, patience) in kinds.items()
            for _ in range(count)
        ]
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*clients), seconds)

    asyncio.run(all_at_once())
    return statuses


def probe(port, method, path, body=None):
    """On a new connection, as Kubernetes probes."""
    started, connection = time.perf_counter(), http.client.HTTPConnection("127.0.0.1", port, 60)
    connection.request(method, path, body)
    assert connection.getresponse().status == 200
    connection.close()
    return time.perf_counter() - started


def tally(statuses):
    return ", ".join(f"{status}: {count}" for status, count in sorted(statuses.items()))


def stalled(seconds):
    """The stalled senders alone would fill the allowance."""
    lines, large = [], prediction(5)
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        server.train(mixed(2000), name="m", recipe=QUICK)
        for count in (0, 60):
            kinds = {"stalled": (count, large[:-1], None), "whole": (4, large, None)}
            statuses = flood(httpx.URL(server.url).port, kinds, seconds)
            lines.append([count, tally(statuses["whole"]), tally(statuses["stalled"])])
    header = [
        "Senders of 5 MB that stall",
        "Replies to 4 clients that send all 5 MB",
        "To the others",
    ]
    publish("benchmarks.md", "stalled", markdown(header, lines))


def explaining(seconds):
    """Sixteen clients explain as many rows of text as a limit of 60 s allows."""
    limits = {"max_explain_seconds": 60, "max_queued_jobs": 10**6}
    rows, table = as_rows(reviews(4000, length=200, seed=1)), as_file(mixed(200))
    with tempfile.TemporaryDirectory() as store:
        with Server(store) as server:
            server.train(reviews(1000, length=200), name="m", time_limit=10)
        with Server(store, "--no-worker", **limits) as server:
            started = time.perf_counter()
            refusal = server.post("/explain", json={"model": "m", "rows": rows}).json()["detail"]
            refused_in = time.perf_counter() - started
            most = int(re.search(r"at most ([\d,]+)", refusal)[1].replace(",", ""))
            body = json.dumps({"model": "m", "rows": rows[:most]}).encode()
            kinds = {"explain": (16, request("POST", "/explain", body), None)}
            one, label = {"model": "m", "rows": rows[:1]}, {"ids": ["a"], "labels": ["c1"]}
            file, post = as_file(server.export_model("m")), server.post
            probes = {
                "One row": (0.1, lambda: post("/predict", json=one | {"ids": ["a"]})),
                "One label": (0.1, lambda: post("/models/m/labels", json=label)),
                "Erasure": (2, lambda: post("/models/m/erase", json={"ids": ["b"]})),
                "Monitoring": (2, lambda: server.get("/models/m/monitoring")),
                "Import": (2, lambda: post("/models", files=file, data={"name": "copy"})),
                "`/train`": (2, lambda: post("/train", files=table, data={"target": "y"})),
                "One row explained": (2, lambda: post("/explain", json=one)),
            }
            replies = defaultdict(list)

            def ask(name):
                pause, call = probes[name]
                while not flooding.done():
                    replies[name].append(call())
                    time.sleep(pause)

            with ProcessPoolExecutor(1) as pool, ThreadPoolExecutor(len(probes)) as threads:
                flooding = pool.submit(flood, httpx.URL(server.url).port, kinds, seconds)
                list(threads.map(ask, probes))
    lines = []
    for name in probes:
        waits = [1000 * each.elapsed.total_seconds() for each in replies[name]]
        statuses = tally(Counter(each.status_code for each in replies[name]))
        lines.append([name, statuses, f"{np.median(waits):,.0f}", f"{max(waits):,.0f}"])
    text = (
        f"\n\n{len(rows):,} rows were refused in {refused_in:.1f} s, so each client sent {most:,}. "
        f"Replies to those within {seconds} s: {tally(flooding.result()['explain']) or 'none'}."
    )
    header = ["Meanwhile", "Replies", "Median, ms", "Longest, ms"]
    publish("benchmarks.md", "explaining", markdown(header, lines) + text)


def everything(seconds):
    with tempfile.TemporaryDirectory() as store:
        with Server(store) as server:
            server.train(mixed(2000), name="m", recipe=QUICK)
        with Server(store, "--no-worker") as server, ProcessPoolExecutor(1) as pool:
            port, own = httpx.URL(server.url).port, psutil.Process(server.process.pid)
            job = server.submit(mixed(100), recipe=QUICK).json()  # With no worker it stays queued.
            server.evaluate(mixed(100, seed=1), "m")
            row = json.dumps({"model": "m", "rows": as_rows(mixed(2))[:1]})
            memory, live, predicted = [own.memory_info().rss], [], []
            flooding = pool.submit(flood, port, all_kinds(job["id"]), seconds)
            while not flooding.done():
                live.append(probe(port, "GET", "/health/live"))
                predicted.append(probe(port, "POST", "/predict", row))
                memory.append(own.memory_info().rss)
                time.sleep(0.05)
            time.sleep(5)
            after, busy = own.memory_info().rss, own.cpu_percent(2)
    rows = [[name, tally(statuses)] for name, statuses in flooding.result().items()]
    timing = [
        f"{1000 * np.median(each):.0f} ms in the median and {1000 * max(each):.0f} ms at most"
        for each in (live, predicted)
    ]
    text = (
        f"\n\nOver {len(live)} probes, liveness took {timing[0]}, and one row {timing[1]}. "
        f"Memory went from {memory[0] / 1e6:.0f} MB to at most {max(memory) / 1e6:,.0f} MB. Five "
        f"seconds later it was {after / 1e6:.0f} MB, and the server used {busy:.0f}% of a core."
    )
    publish("benchmarks.md", "flood", markdown(["Clients", "Replies"], rows) + text)


def main():
    parts = {each.__name__: each for each in (everything, stalled, explaining)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.seconds)


if __name__ == "__main__":
    main()
