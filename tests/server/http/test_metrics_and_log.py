import json
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.samples import QUICK, mixed
from tests.support.server import Server, eventually

ROWS = [{"a": 1}]


def sample(server, name, **labels):
    families = text_string_to_metric_families(server.get("/metrics").text)
    found = (s for family in families for s in family.samples if s.name == name)
    return sum(s.value for s in found if labels.items() <= s.labels.items())


def test_metrics_count_requests_by_route_and_model(server, model):
    series = {"route": "/predict", "model": "mixed:1"}
    before = sample(server, "foldstack_requests_total", **series)
    server.predict("mixed", ROWS)
    server.get("/models/mixed")
    assert sample(server, "foldstack_requests_total", **series) == before + 1
    assert sample(server, "foldstack_request_seconds_count", route="/models/{ref}") >= 1
    assert sample(server, "foldstack_jobs", status="succeeded") >= 2
    assert sample(server, "foldstack_cache_bytes") > 0


def test_a_deleted_versions_series_go(server, model):
    copy = server.import_model(server.export_model("mixed"), name="fleeting")["id"]
    server.predict(copy, ROWS)
    assert sample(server, "foldstack_requests_total", model=copy) == 1
    server.delete(f"/models/{copy}")
    assert copy not in server.get("/metrics").text


def test_the_log_repeats_a_requests_id(server):
    reply = server.get("/models/absent", headers={"x-request-id": "trace-42"})
    line = eventually(lambda: [x for x in server.log().splitlines() if "trace-42" in x])
    assert (reply.headers["x-request-id"], json.loads(line[0])["status"]) == ("trace-42", 404)


@pytest.mark.slow
def test_several_processes_follow_an_alias_and_share_the_model_and_the_metrics(tmp_path):
    with Server(tmp_path, "--workers", 2) as server:
        for _ in range(2):
            server.train(mixed(100), recipe=QUICK)
        asked = []

        def ask():
            """On a new connection, which either process may accept."""
            body = {"model": "model@live", "rows": ROWS}
            reply = httpx.post(f"{server.url}/predict", json=body, trust_env=False, verify=False)
            asked.append((reply.headers["x-request-id"][:8], reply.json()["model_id"]))
            return asked[-1]

        for version in (1, 2):
            server.put("/models/model/aliases/live", json={"version": version})
            time.sleep(1)
            start = len(asked)
            eventually(lambda start=start: ask() and len(set(asked[start:])) > 1, pause=0)
            assert {model for _, model in asked[start:]} == {f"model:{version}"}
        mapping = [
            c for c in server.children() if any("model.joblib" in m.path for m in c.memory_maps())
        ]
        assert len(mapping) == 2
        eventually(
            lambda: sample(server, "foldstack_requests_total", route="/predict") == len(asked)
        )
        server.delete("/models/model:1")
        assert 'model="model:1"' not in server.get("/metrics").text
