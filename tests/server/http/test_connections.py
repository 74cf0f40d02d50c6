"""Clients that stall, that are refused early, or that speak HTTP in their own way."""

import asyncio
import gzip
import json
import mimetypes
import re
import socket
import subprocess
import time
import urllib.error
import urllib.request
import zlib
from contextlib import ExitStack
from functools import partial

import httpx
import psutil
import pytest
import uvicorn
import uvloop
from starlette.responses import Response

from foldstack.server.http.app import create_routes
from foldstack.server.http.protocol import GuardedProtocol
from foldstack.server.http.routes.page import FOLDER
from tests.support.samples import SLOW, as_rows, mixed
from tests.support.server import Server, eventually, free_port
from tests.support.services import listening
from tests.support.tools import ROOT, program
from tests.support.traffic import copy_of

REQUEST = {"model": "mixed", "rows": as_rows(mixed(3))}
BODY = json.dumps(REQUEST).encode()


@pytest.fixture(scope="module")
def strict(server, model):
    settings = {"client_timeout_seconds": 0.5, "max_json_mb": 8, "max_reply_numbers": 400_000}
    with Server(server.store, "--no-worker", max_predict_cells=1_500_000, **settings) as running:
        yield running


def connect(server):
    return socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=30)


def head(path, length, *lines):
    fields = "Host: localhost", *lines, f"Content-Length: {length}"
    return "\r\n".join([f"POST {path} HTTP/1.1", *fields, "", ""]).encode()


def until_closed(link):
    return b"".join(iter(lambda: link.recv(1 << 20), b""))


def test_a_client_that_stalls_is_cut_off(strict):
    beginnings = [b"", b"POST /predict HTTP/1.1\r\nHos", head("/predict", len(BODY)) + BODY[:-1]]
    with ExitStack() as stack:
        links = [stack.enter_context(connect(strict)) for _ in beginnings]
        for link, beginning in zip(links, beginnings, strict=True):
            link.sendall(beginning)
        assert [until_closed(link)[:12] for link in links] == [
            b"",
            b"HTTP/1.1 408",
            b"HTTP/1.1 408",
        ]


@pytest.mark.parametrize("earlier_requests", [0, 1])
def test_a_server_that_is_held_up_answers_the_request_that_came_meanwhile(earlier_requests):
    """A busy machine stops the loop for longer than any timer, while a request waits unread."""
    config = uvicorn.Config(Response(), timeout_keep_alive=0.1, log_config=None, ws="none")
    state = uvicorn.server.ServerState()
    protocol = partial(GuardedProtocol, config, state, {}, period=0.1)

    async def scenario():
        loop, (link, ours) = asyncio.get_running_loop(), socket.socketpair()
        await loop.connect_accepted_socket(protocol, ours)
        with link:
            for _ in range(earlier_requests):
                link.sendall(head("/", 0))
                while not state.total_requests:
                    await asyncio.sleep(0)
                link.recv(1 << 16)
            # This timer is due first, so theirs come next, before the loop reads again.
            loop.call_later(0.002, link.sendall, head("/", 0))
            time.sleep(0.25)
            return await asyncio.to_thread(link.recv, 12)

    assert uvloop.run(scenario()) == b"HTTP/1.1 200"


def test_a_client_that_stops_reading_is_cut_off(strict):
    body = json.dumps({"model": "mixed", "rows": [{"a": 1}] * 150_000}).encode()
    with connect(strict) as link:
        link.sendall(head("/predict", len(body)) + body)
        assert link.recv(12) == b"HTTP/1.1 200"
        held = (strict.process.pid, link.getsockname())

        def is_held():
            return any((each.pid, each.raddr) == held for each in psutil.net_connections())

        assert eventually(lambda: not is_held())


def test_a_long_wait_is_no_stall(strict, server):
    job = server.submit(mixed(2000), recipe=SLOW).json()
    try:
        assert strict.get(f"/jobs/{job['id']}", params={"wait": 1.6}).json()["finished_at"] is None
    finally:
        server.post(f"/jobs/{job['id']}/cancel")


def test_endless_headers_are_refused(strict):
    with connect(strict) as link, pytest.raises(ConnectionError):
        link.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * (64 << 20))


def test_a_client_that_sends_all_before_it_reads_gets_its_413(strict):
    request = urllib.request.Request(f"{strict.url}/predict", b" " * (30 << 20))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    assert "FOLDSTACK_MAX_JSON_MB" in json.load(refusal.value)["detail"]


def test_a_java_style_request_keeps_its_body_after_an_early_reply(strict):
    offer = "Connection: Upgrade, HTTP2-Settings", "HTTP2-Settings: AAEAAEAA", "Upgrade: h2c"
    with connect(strict) as link:
        link.sendall(head("/absent", len(BODY), *offer))
        replies = link.recv(1 << 16)
        # In one piece, so that the next offer arrives while the first body is still being read.
        link.sendall(BODY + head("/predict", len(BODY), *offer) + BODY)
        replies += until_closed(link)
    assert replies.startswith(b"HTTP/1.1 404")
    assert b'"predictions"' in replies


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("identity", bytes),
        ("gzip", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:] + b" " * (1 << 20))),
    ],
)
def test_a_compressed_request_is_read(strict, encoding, pack):
    reply = strict.post("/predict", content=pack(BODY), headers={"content-encoding": encoding})
    assert reply.json() == strict.predict(**REQUEST)


@pytest.mark.parametrize(
    ("content", "status"),
    [(gzip.compress(bytes(9 << 20)), 413), (gzip.compress(BODY)[:-9], 422), (BODY, 422)],
    ids=["past the limit", "cut short", "not packed"],
)
def test_a_bad_compressed_request_is_refused(strict, content, status):
    reply = strict.post("/predict", content=content, headers={"content-encoding": "gzip"})
    assert reply.status_code == status


@pytest.mark.parametrize("encoding", ["br", "zstd", "gzip, br"])
@pytest.mark.parametrize("path", ["/predict", "/datasets", "/v2/models/mixed/infer"])
def test_another_encoding_is_a_415(strict, path, encoding):
    reply = strict.post(path, content=BODY, headers={"content-encoding": encoding})
    assert (reply.status_code, reply.headers["accept-encoding"]) == (415, "gzip, deflate")
    assert encoding in reply.text


def test_a_405_allows_every_method_of_its_path(strict):
    documented = strict.get("/openapi.json").json()["paths"] | {"/static/web/app.js": ["get"]}
    for path, methods in documented.items():
        reply = strict.http.patch(re.sub(r"\{\w+\}", "x", path))
        expected = {*map(str.upper, methods), *["HEAD"] * ("get" in methods)}
        assert (reply.status_code, set(reply.headers["allow"].split(", "))) == (405, expected)


def test_the_types_of_the_pages_files_are_not_the_systems(monkeypatch):
    mimetypes.init()
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    for suffix in types:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("app.js")[0] == "text/plain"
    transport = httpx.ASGITransport(create_routes())
    for file in (each for each in FOLDER.rglob("*") if each.suffix in types):
        asked = httpx.Request("GET", f"http://localhost/static/web/{file.relative_to(FOLDER)}")
        reply = asyncio.run(transport.handle_async_request(asked))
        assert reply.headers["content-type"].startswith(types[file.suffix])


@pytest.mark.parametrize("path", ["/", "/health/live", "/health/ready", "/v2/health/live"])
def test_head_answers_as_get_does(strict, path):
    ours, theirs = strict.http.head(path), strict.get(path)
    assert (ours.status_code, ours.content) == (200, b"")
    assert ours.headers["content-length"] == theirs.headers["content-length"]


@pytest.mark.parametrize(
    ("request_", "setting"),
    [
        ({"rows": [{"a": 1}] * 260_000}, "MAX_PREDICT_CELLS"),
        ({"rows": [{"a": 1}] * 70_000, "include_members": True}, "MAX_REPLY_NUMBERS"),
        ({"rows": [{"a": 1}], "strict": [0] * 600_000}, "Apart from its rows"),
    ],
)
def test_cells_and_the_size_of_the_reply_have_limits(strict, request_, setting):
    reply = strict.post("/predict", json={"model": "mixed"} | request_)
    assert (reply.status_code, setting in reply.json()["detail"]) == (413, True)


@pytest.mark.slow
def test_behind_nginx_an_oversize_request_gets_its_413_and_nobody_else_notices(strict, tmp_path):
    port, replica = free_port(), strict.url.removeprefix("http://")
    ours = (
        (ROOT / "deploy/nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    )
    ours = ours.replace("api-1:8000", replica).replace("api-2:8000", replica)
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {}"
        f"http {{ access_log off; {folders} {ours} }}"
    )
    with subprocess.Popen(
        [program("nginx"), "-p", tmp_path, "-e", "log", "-c", "nginx.conf"]
    ) as proxy:
        try:
            eventually(lambda: listening(port))
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60
            ) as client:
                replies = [
                    client.post("/predict", content=c) for c in [b" " * (70 << 20), BODY] * 3
                ]
        finally:
            proxy.kill()
    assert [reply.status_code for reply in replies] == [413, 200] * 3


def test_a_body_that_a_route_ignores_does_not_hold_up_the_next_request(server, model):
    copy_of(server, "ignoring")
    server.put("/models/ignoring/aliases/live", json={"version": 1}).raise_for_status()
    assert server.post("/models/ignoring/aliases/live/retrain", json={}).status_code == 409
    assert server.get("/models/ignoring", timeout=30).is_success
