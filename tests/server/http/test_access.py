import gzip
import io
import json
import socket
import zipfile

import httpx
import openpyxl
import pytest

from foldstack.errors import Misconfigured
from foldstack.server.http.access import Access
from foldstack.settings import Settings
from tests.support.samples import QUICK, as_rows, mixed
from tests.support.server import Server, as_file

FULL, PREDICT_ONLY = "full-s3cret", "predict-s3cret"
LIMITS = {"upload_mb": 1, "json_mb": 0.5, "columns": 20, "classes": 5}
LIMITS |= {"evaluate_rows": 100, "queued_jobs": 2}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    settings = {f"max_{name}": value for name, value in LIMITS.items()}
    settings |= {"api_keys": f"{FULL}, {PREDICT_ONLY}:predict", "log_level": "debug"}
    store = tmp_path_factory.mktemp("guarded")
    with Server(store, "--demo", "--no-worker", key=FULL, **settings) as server:
        yield server


def statuses(server, key):
    headers = {"authorization": f"Bearer {key}"} if key else {}
    with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as client:
        return {
            (method, path): client.request(method, path).status_code
            for path, operations in client.get("/openapi.json").json()["paths"].items()
            for method in operations
        }


@pytest.mark.parametrize("key", [None, "wrong", f"{PREDICT_ONLY}:predict"])
def test_without_a_key_only_health_and_docs_are_open(guarded, key):
    reached = {path for (_, path), status in statuses(guarded, key).items() if status != 401}
    assert {path.removeprefix("/v2") for path in reached} == {"/health/live", "/health/ready"}
    assert httpx.get(f"{guarded.url}/docs", trust_env=False).status_code == 200


def test_a_predict_key_may_only_predict_and_no_key_is_logged(guarded):
    reached = {
        path for (_, path), status in statuses(guarded, PREDICT_ONLY).items() if status != 403
    }
    own = {path for path in reached if not path.startswith(("/v2", "/health"))}
    assert own == {
        "/predict",
        "/predict/file",
        "/forecast",
        "/forecast/file",
        "/explain",
        "/models/{ref}/signature",
    }
    assert not {401, 403} & set(statuses(guarded, FULL).values())
    assert "s3cret" not in guarded.log()


def test_without_keys_the_server_stays_on_loopback_unless_told_otherwise():
    with pytest.raises(Misconfigured, match="FOLDSTACK_API_KEYS"):
        Access(Settings(host="0.0.0.0", api_keys=" , "))
    Access(Settings(host="0.0.0.0", allow_anonymous=True))
    with pytest.raises(Misconfigured, match="KEY:predict"):
        Access(Settings(api_keys="key:predcit"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}, 403),
        ({"host": "rebound.example:8000"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:3000"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, 200),
    ],
)
def test_without_keys_another_sites_page_is_refused(server, headers, status):
    assert server.get("/models", headers=headers).status_code == status


def test_an_oversize_upload_is_refused_before_it_is_sent(guarded):
    with socket.create_connection(("127.0.0.1", httpx.URL(guarded.url).port), timeout=10) as link:
        link.sendall(
            f"POST /datasets HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {FULL}\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\n"
            "Content-Length: 9999999\r\n\r\n".encode()
        )
        assert link.recv(100).startswith(b"HTTP/1.1 413")


def workbook_with(cells):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for place, value in cells.items():
        book.active[place] = value
    book.save(file)
    return file


def padded_workbook():
    file = workbook_with({"A1": "x"})
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (2 << 20))
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (gzip.compress(b"a,b\n" + b"1,2\n" * (1 << 19)), 413),
        (padded_workbook(), 413),
        (workbook_with({"A1": "x", "XFD1048576": 1}).getvalue(), 413),
        (mixed(60_000).assign(a=0, b=0, gappy=0).to_parquet(), 413),
        (",".join(f"c{n}" for n in range(21)).encode() + b"\n" + b"1," * 20 + b"1", 422),
    ],
    ids=["gzip", "workbook", "far-off cell", "parquet", "columns"],
)
def test_a_file_that_unpacks_past_a_limit_is_refused(guarded, content, status):
    reply = guarded.post("/datasets", files=as_file(content))
    assert reply.status_code == status
    assert "FOLDSTACK_MAX_" in reply.json()["detail"]


@pytest.mark.parametrize(("depth", "status"), [(29, 200), (30, 422), (50_000, 422)])
def test_json_depth_is_bounded(guarded, depth, status):
    cell = "[" * depth + '"]]\\"[["' + "]" * depth
    body = f'{{"model": "demo", "rows": [{{"petal_width": 1, "other": {cell}}}]}}'
    assert guarded.post("/predict", content=body).status_code == status


def test_the_other_limits(guarded):
    chunked = iter([b" " * 300_000] * 2)
    assert guarded.post("/predict", content=chunked).status_code == 413
    assert "limit is 5" in guarded.submit(mixed(200, 6)).json()["detail"]
    too_many = guarded.post("/evaluate", json={"models": ["demo"], "rows": as_rows(mixed(101))})
    assert "at most 100" in too_many.json()["detail"]
    replies = [guarded.submit(mixed(50), recipe=QUICK) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [202, 202, 429]
    assert "retry-after" in replies[-1].headers


def test_users_text_stays_text_in_csv_and_logs(server):
    frame = mixed(100).replace({"c0": "=1+1", "c1": "-2"}).assign(**{"@note": "+cmd|calc"})
    server.train(frame, name="formulas", recipe=QUICK)
    form = {"model": "formulas", "keep": "@note"}
    header, *lines = server.post("/predict/file", files=as_file(frame), data=form).text.splitlines()
    assert header.startswith("'@note,label,")
    assert {tuple(line.split(",")[:2]) for line in lines} == {
        ("'+cmd|calc", y) for y in ("'=1+1", "-2")
    }

    reply = server.get("/jobs/x%0Aforged%00", headers={"x-request-id": "no spaces <allowed>"})
    assert (reply.status_code, " " in reply.headers["x-request-id"]) == (404, False)
    assert all(json.loads(line)["level"] for line in server.log().splitlines())
