"""A minute of large predictions, slow senders, evaluations and long polls at once, on loopback."""

import argparse
import asyncio
import http.client
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import psutil

from benchmarks.common import markdown, publish
from tests.support.samples import QUICK, as_csv, as_rows, mixed
from tests.support.server import Server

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


def flood(port, job_id, seconds):
    rows = json.dumps(as_rows(mixed(10_000)))[1:-1].encode()
    largest = b'{"model": "m", "rows": [%b]}' % b",".join([rows] * (63_000_000 // len(rows)))
    large = b'{"model": "m", "rows": [%b]}' % b",".join([rows] * 5)
    evaluation = form(file=as_csv(mixed(200_000, seed=1)), models=b"m")
    kinds = {
        "12 predictions of 63 MB": (12, request("POST", "/predict", largest), None),
        "8 predictions of 5 MB": (8, request("POST", "/predict", large), None),
        "20 bodies of 5 MB, a byte short": (20, request("POST", "/predict", large)[:-1], None),
        "50 halves of a header": (50, b"POST /predict HTTP/1.1\r\nHo", None),
        "8 evaluations of 200,000 rows": (8, request("POST", "/evaluate", evaluation, FORM), None),
        "500 long polls of 10 s": (500, request("GET", f"/jobs/{job_id}?wait=3600"), 10),
    }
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as store:
        with Server(store) as server:
            server.train(mixed(2000), name="m", recipe=QUICK)
        with Server(store, "--no-worker") as server, ProcessPoolExecutor(1) as pool:
            port, own = httpx.URL(server.url).port, psutil.Process(server.process.pid)
            job = server.submit(mixed(100), recipe=QUICK).json()  # With no worker it stays queued.
            server.evaluate(mixed(100, seed=1), "m")
            row = json.dumps({"model": "m", "rows": as_rows(mixed(2))[:1]})
            memory, live, predicted = [own.memory_info().rss], [], []
            flooding = pool.submit(flood, port, job["id"], seconds)
            while not flooding.done():
                live.append(probe(port, "GET", "/health/live"))
                predicted.append(probe(port, "POST", "/predict", row))
                memory.append(own.memory_info().rss)
                time.sleep(0.05)
            time.sleep(5)
            after, busy = own.memory_info().rss, own.cpu_percent(2)
    rows = [
        [name, ", ".join(f"{s}: {n}" for s, n in sorted(c.items()))]
        for name, c in flooding.result().items()
    ]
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


if __name__ == "__main__":
    main()
