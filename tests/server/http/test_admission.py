"""Lanes and allowances, in the real application. Work waits at a gate, so nothing is timed."""

import asyncio
import re
import threading
from contextlib import asynccontextmanager
from functools import partial

import httpx
import pytest

from foldstack.cancellation import checkpoint
from foldstack.model.explanations import Explainer
from foldstack.server.http import allowance
from foldstack.server.http.app import create_app
from foldstack.server.operations import evaluate, predict_file
from foldstack.settings import Settings
from tests.support.samples import QUICK, SLOW, as_rows, mixed
from tests.support.server import as_file

ROWS = as_rows(mixed(500))
EVALUATION = {"models": ["mixed"], "rows": ROWS[:50]}
LARGE = httpx.Request("POST", "/", json={"model": "mixed", "rows": ROWS * 30}).content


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


def gated(monkeypatch, owner, name):
    """Calls wait here, looking up now and then as real work does."""
    gate, original = threading.Event(), getattr(owner, name)
    gate.entered, gate.left = [], []

    def held(*arguments):
        gate.entered.append(1)
        try:
            while not gate.wait(0.01):
                checkpoint()
        finally:
            gate.left.append(1)
        return original(*arguments)

    monkeypatch.setattr(owner, name, held)
    return gate


@pytest.fixture
def gate(monkeypatch):
    yield (gate := gated(monkeypatch, evaluate, "evaluate"))
    gate.set()


@pytest.fixture
def explaining(monkeypatch):
    yield (gate := gated(monkeypatch, Explainer, "explain"))
    gate.set()


class Caller:
    """A client that can stop in the middle of its body or of the reply, and hang up."""

    def __init__(self, app, method, target, body=b"", withheld=0, reads=True):
        path, _, query = target.partition("?")
        headers = [(b"host", b"localhost"), (b"content-length", b"%d" % (len(body) + withheld))]
        scope = {"type": "http", "method": method, "path": path, "headers": headers}
        self.inbox, self.replies, self._reads = asyncio.Queue(), [], reads
        self.inbox.put_nowait({"type": "http.request", "body": body, "more_body": bool(withheld)})
        scope |= {"query_string": query.encode()}
        self.task = asyncio.create_task(app(scope, self.inbox.get, self._take))

    async def _take(self, message):
        self.replies.append(message)
        if not self._reads:
            await asyncio.Future()

    def send(self, body, is_last=False):
        self.inbox.put_nowait({"type": "http.request", "body": body, "more_body": not is_last})

    async def status(self):
        await until(lambda: self.replies)
        return self.replies[0]["status"]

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


def test_whatever_a_predict_only_key_fills_the_rest_is_answered(
    serving, server, explaining, monkeypatch
):
    """Sixteen clients explain, and others fill the lane of files and the allowance."""
    scoring = gated(monkeypatch, predict_file, "TableScorer")
    file, exported = as_file(mixed(30)), server.export_model("mixed")
    server.import_model(exported, name="flooded")
    recipe = {"name": "beside_a_flood", "recipe": QUICK}
    one, ids = {"model": "flooded", "rows": ROWS[:1]}, [f"{n:060}" for n in range(1000)]

    async def scenario():
        async with serving(max_waiting_requests=14, max_buffered_mb=2) as (app, client):
            lanes = app._admission.lanes

            def post(path, count, **request):
                return [asyncio.create_task(client.post(path, **request)) for _ in range(count)]

            flood = post("/explain", 16, json=one)
            flood += post("/predict/file", 15, files=file, data={"model": "flooded"})
            await until(
                lambda: len(scoring.entered) == 2
            )  # Or the next could take a slot, and end.
            flood += post("/predict", 1, content=LARGE + b" " * 1_000_000)
            await until(lambda: lanes["explanation"].requests == lanes["bulk"].requests == 16)
            refused = [
                await client.post("/explain", json=one),
                await client.post("/predict", content=LARGE),
            ]
            assert [each.status_code for each in refused] == [503, 503]
            answered = [
                await client.post("/predict", json=one | {"ids": ["a"]}),
                await client.post("/predict", json={"model": "flooded", "rows": ROWS}),
                await client.post("/models/flooded/labels", json={"ids": ["a"], "labels": ["c1"]}),
                await client.get("/models/flooded/monitoring"),
                await client.post("/models/flooded/erase", json={"ids": ids}),
                await client.post("/models", files=as_file(exported), data={"name": "flooded"}),
                await client.post("/train", json={"rows": ROWS, "target": "y"} | recipe),
            ]
            assert [each.status_code for each in answered] == [200] * 5 + [201, 202]
            ended = [each.result().text for each in flood if each.done()]
            assert (len(explaining.entered), ended) == (2, [])
            explaining.set()
            scoring.set()
            assert {each.status_code for each in await asyncio.gather(*flood)} == {200}

    try:
        asyncio.run(scenario())
    finally:
        scoring.set()


def test_a_burst_of_labels_waits_for_no_heavy_work_and_is_all_answered(serving, gate):
    ids = [f"burst {number}" for number in range(200)]
    labels = [{"ids": [id_], "labels": ["c1"]} for id_ in ids]

    async def scenario():
        async with serving(heavy_requests=1) as (_, client):
            rows = {"model": "mixed", "rows": ROWS[:1] * 150, "ids": ids[:150]}
            await client.post("/predict", json=rows)
            heavy = asyncio.create_task(client.post("/evaluate", json=EVALUATION))
            await until(lambda: gate.entered)
            burst = (client.post("/models/mixed/labels", json=label) for label in labels)
            replies = await asyncio.gather(*burst)
            assert sum(each.json()["matched"] for each in replies) == 150
            gate.set()
            return {each.status_code for each in [*replies, await heavy]}

    assert asyncio.run(scenario()) == {200}


@pytest.mark.parametrize("path", ["/explain", "/predict/file"])
def test_a_short_explanation_takes_turns_with_a_long_one(serving, explaining, path):
    long = {"files": as_file(mixed(5000)), "data": {"model": "mixed", "reasons": 1}}
    long = {"json": {"model": "mixed", "rows": ROWS * 10}} if path == "/explain" else long

    async def scenario():
        async with serving(heavy_requests=1) as (app, client):
            first = asyncio.create_task(client.post(path, **long))
            await until(lambda: explaining.entered)
            short = client.post("/explain", json={"model": "mixed", "rows": ROWS[:1]})
            short = asyncio.create_task(short)
            await until(lambda: app._admission.lanes["explanation"].requests == 2)
            explaining.set()
            assert ((await short).status_code, first.done()) == (200, False)
            first.cancel()

    asyncio.run(scenario())


@pytest.mark.parametrize("path", ["/explain", "/predict/file"])
def test_too_long_an_explanation_is_refused_with_the_rows_that_fit(serving, explaining, path):
    async def scenario():
        async with serving(max_explain_seconds=1) as (_, client):
            if path == "/explain":
                return await client.post(path, json={"model": "mixed", "rows": ROWS * 20})
            form = {"model": "mixed", "reasons": 1}
            return await client.post(path, files=as_file(mixed(10_000)), data=form)

    reply = asyncio.run(scenario())
    assert (reply.status_code, explaining.entered) == (413, [])
    assert re.search(r"Send at most [\d,]+ rows at a time.*MAX_EXPLAIN_SECONDS", reply.text)


def test_explanations_under_way_leave_room_for_predictions(serving, explaining):
    async def scenario():
        async with serving(max_buffered_mb=2) as (_, client):
            first = asyncio.create_task(client.post("/explain", content=LARGE))
            await until(lambda: explaining.entered)
            replies = [await client.post(path, content=LARGE) for path in ("/explain", "/predict")]
            first.cancel()
            return [each.status_code for each in replies]

    assert asyncio.run(scenario()) == [503, 200]


@pytest.fixture
def patience(monkeypatch):
    """Set how long a client may pause."""
    return partial(monkeypatch.setattr, allowance, "_LONGEST_PAUSE")


def test_bytes_in_flight_are_bounded_and_come_back(serving, patience):
    patience(3600)

    async def scenario():
        async with serving(max_buffered_mb=4) as (app, client):
            sending = [
                Caller(app, "POST", "/predict", b" " * 1_500_000, withheld=1) for _ in range(2)
            ]
            await until(lambda: all(each.inbox.empty() for each in sending))
            refused = await client.post("/predict", content=LARGE)
            modest = await client.post("/predict", json={"model": "mixed", "rows": ROWS})
            for caller in sending:
                await caller.hang_up()
            served = await client.post("/predict", content=LARGE)
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
            assert (modest.status_code, len(served.json()["predictions"])) == (200, 15_000)
            assert not (app._admission.in_memory.used.total() or app._admission.in_memory.claims)

    asyncio.run(scenario())


@pytest.mark.parametrize("fault", ["stops sending", "trickles", "stops reading"])
def test_a_stalled_client_gives_up_its_room_only_when_another_needs_it(serving, patience, fault):
    patience(0.02)

    async def scenario():
        async with serving(max_buffered_mb=2) as (app, client):
            if fault == "stops reading":
                stalled = Caller(app, "POST", "/predict", LARGE, reads=False)
                assert await stalled.status() == 200
            else:
                stalled = Caller(app, "POST", "/predict", LARGE, withheld=100)
            for _ in range(10):
                if fault == "trickles":
                    stalled.send(b" ")
                await asyncio.sleep(0.01)
            announcing = Caller(app, "POST", "/predict", withheld=len(LARGE))
            await until(announcing.inbox.empty)
            assert not stalled.task.done()
            assert (await client.post("/predict", content=LARGE)).status_code == 200
            assert await stalled.status() == (200 if fault == "stops reading" else 503)
            await announcing.hang_up()
            await stalled.hang_up()
            assert not app._admission.in_memory.claims

    asyncio.run(scenario())


def test_of_bodies_that_do_not_all_fit_the_first_is_finished(serving, patience):
    patience(3600)

    async def scenario():
        async with serving(max_buffered_mb=2.2) as (app, _):
            callers = [Caller(app, "POST", "/predict", withheld=len(LARGE)) for _ in range(2)]
            for piece in (LARGE[:1_100_000], LARGE[1_100_000:]):
                for caller in callers:
                    caller.send(piece, is_last=LARGE.endswith(piece))
                    await until(lambda caller=caller: caller.inbox.empty() or caller.replies)
            return [await caller.status() for caller in callers]

    assert asyncio.run(scenario()) == [200, 503]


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
