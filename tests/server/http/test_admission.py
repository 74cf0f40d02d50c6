"""Lanes and allowances, in the real application. Work waits at a gate, so nothing is timed."""

import asyncio
import threading
from contextlib import asynccontextmanager

import httpx
import pytest

from foldstack.cancellation import checkpoint
from foldstack.server.http.app import create_app
from foldstack.server.operations import evaluate
from foldstack.settings import Settings
from tests.support.samples import SLOW, as_rows, mixed

ROWS = as_rows(mixed(500))
EVALUATION = {"models": ["mixed"], "rows": ROWS[:50]}


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.fixture
def serving(server, model):
    @asynccontextmanager
    async def serve(**settings):
        app = create_app(Settings(store=server.store, **settings))
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost"
        ) as client:
            yield app, client

    return serve


@pytest.fixture
def gate(monkeypatch):
    """Evaluations wait here, looking up now and then as real ones do."""
    gate, original = threading.Event(), evaluate.evaluate
    gate.entered, gate.left = [], []

    def held(*arguments):
        gate.entered.append(1)
        try:
            while not gate.wait(0.01):
                checkpoint()
        finally:
            gate.left.append(1)
        return original(*arguments)

    monkeypatch.setattr(evaluate, "evaluate", held)
    yield gate
    gate.set()


class Caller:
    """A client that can stop in the middle of its body, and hang up."""

    def __init__(self, app, method, target, body=b"", withheld=0):
        path, _, query = target.partition("?")
        headers = [(b"host", b"localhost"), (b"content-length", b"%d" % (len(body) + withheld))]
        scope = {"type": "http", "method": method, "path": path, "headers": headers}
        self.inbox, self.replies = asyncio.Queue(), []
        self.inbox.put_nowait({"type": "http.request", "body": body, "more_body": bool(withheld)})
        scope |= {"query_string": query.encode()}
        self.task = asyncio.create_task(app(scope, self.inbox.get, self._take))

    async def _take(self, message):
        self.replies.append(message)

    async def hang_up(self):
        self.inbox.put_nowait({"type": "http.disconnect"})
        await asyncio.wait_for(self.task, 60)


def test_heavy_work_has_a_bounded_lane_and_nothing_else_waits_for_it(serving, gate):
    async def scenario():
        async with serving(heavy_requests=2, max_waiting_requests=3) as (_, client):
            posts = [
                asyncio.create_task(client.post("/evaluate", json=EVALUATION)) for _ in range(8)
            ]
            await until(lambda: len(gate.entered) == 2 and sum(post.done() for post in posts) == 3)
            others = [
                await client.get("/jobs"),
                await client.put("/models/mixed/aliases/busy", json={"version": 1}),
                await client.delete("/models/mixed/aliases/busy"),
                await client.post("/predict", json={"model": "mixed", "rows": ROWS}),
            ]
            assert ([each.status_code for each in others], len(gate.entered)) == (
                [200, 200, 204, 200],
                2,
            )
            gate.set()
            return await asyncio.gather(*posts)

    replies = asyncio.run(scenario())
    assert sorted(reply.status_code for reply in replies) == [200] * 5 + [503] * 3
    assert all("retry-after" in reply.headers for reply in replies if reply.status_code == 503)


def test_a_request_does_not_wait_for_its_turn_for_ever(serving, gate):
    async def scenario():
        async with serving(heavy_requests=1, max_wait_seconds=0.1) as (_, client):
            first = asyncio.create_task(client.post("/evaluate", json=EVALUATION))
            await until(lambda: gate.entered)
            second = await client.post("/evaluate", json=EVALUATION)
            gate.set()
            return (await first).status_code, second.status_code, second.json()["title"]

    assert asyncio.run(scenario()) == (200, 503, "Busy")


def test_bytes_in_flight_are_bounded_and_come_back(serving):
    large = httpx.Request("POST", "/", json={"model": "mixed", "rows": ROWS * 40}).content

    async def scenario():
        async with serving(max_buffered_mb=4) as (app, client):
            stalled = [
                Caller(app, "POST", "/predict", b" " * 1_500_000, withheld=1) for _ in range(2)
            ]
            await until(lambda: all(each.inbox.empty() for each in stalled))
            refused = await client.post("/predict", content=large)
            modest = await client.post("/predict", json={"model": "mixed", "rows": ROWS})
            for caller in stalled:
                await caller.hang_up()
            served = await client.post("/predict", content=large)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
            assert (modest.status_code, len(served.json()["predictions"])) == (200, 20_000)
            assert app._admission.in_memory.used == 0

    asyncio.run(scenario())


def test_work_stops_when_its_client_has_gone(serving, gate):
    body = httpx.Request("POST", "/", json=EVALUATION).content

    async def scenario():
        async with serving(heavy_requests=1) as (app, _):
            working, waiting = (Caller(app, "POST", "/evaluate", body) for _ in range(2))
            await until(lambda: gate.entered and app._admission.lanes["heavy"].requests == 2)
            await waiting.hang_up()
            await working.hang_up()
            assert (len(gate.entered), len(gate.left), working.replies) == (1, 1, [])
            assert app._admission.lanes["heavy"].requests == 0

    asyncio.run(scenario())


def test_many_waits_share_one_poll_which_ends_when_they_hang_up(serving, server):
    job = server.submit(mixed(2000), recipe=SLOW).json()

    async def scenario():
        async with serving() as (app, _):
            services = app._app.state.services
            callers = [Caller(app, "GET", f"/jobs/{job['id']}?wait=3600") for _ in range(100)]
            await until(lambda: sum(w.waiters for w in services.jobs._watches.values()) == 100)
            pollers = [t for t in asyncio.all_tasks() if t.get_coro().__name__ == "_poll"]
            for caller in callers:
                await caller.hang_up()
            assert len(pollers) == 1
            await until(pollers[0].done)

    try:
        asyncio.run(scenario())
    finally:
        server.post(f"/jobs/{job['id']}/cancel")
