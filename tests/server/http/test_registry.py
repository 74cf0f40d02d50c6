import threading
from concurrent.futures import ThreadPoolExecutor

from foldstack.server.serving import model_cache as serving
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store
from foldstack.settings import Settings
from tests.support.samples import QUICK, mixed

FRAME = mixed(100)
ROWS = [{"a": 1}]


def test_versions_aliases_and_deleting(server):
    for _ in range(3):
        server.train(FRAME, name="life", recipe=QUICK)
    assert server.put("/models/life/aliases/live", json={"version": 2}).json()["aliases"] == [
        "live"
    ]
    references = ["life", "life:1", "life@live"]
    assert [server.predict(r, ROWS)["model_id"] for r in references] == [
        "life:3",
        "life:1",
        "life:2",
    ]

    assert server.delete("/models/life:2").status_code == 409
    assert server.delete("/models/life").status_code == 422
    assert server.delete("/models/life:3").status_code == 204
    assert server.predict("life", ROWS)["model_id"] == "life:2"
    assert server.post("/predict", json={"model": "life:3", "rows": ROWS}).status_code == 404
    assert not list(server.store.glob("artifacts/models/life/3-*"))
    assert server.train(FRAME, name="life", recipe=QUICK)["id"] == "life:4"

    first = server.get("/models", params={"name": "life", "limit": 2}).json()
    rest = server.get("/models", params={"name": "life", "cursor": first["next_cursor"]}).json()
    assert [model["version"] for model in first["items"] + rest["items"]] == [4, 2, 1]
    assert rest["next_cursor"] is None


def test_an_alias_moved_under_load_switches_at_once_and_fails_no_request(server):
    for _ in range(2):
        server.train(FRAME, name="moving", recipe=QUICK)
    server.put("/models/moving/aliases/live", json={"version": 1})
    done = threading.Event()

    def load():
        while not done.is_set():
            server.predict("moving@live", ROWS)

    with ThreadPoolExecutor(4) as pool:
        loaders = [pool.submit(load) for _ in range(4)]
        try:
            for version in [2, 1] * 10:
                server.put("/models/moving/aliases/live", json={"version": version})
                assert server.predict("moving@live", ROWS)["model_id"] == f"moving:{version}"
        finally:
            done.set()
    assert [loader.exception() for loader in loaders] == [None] * 4


def test_the_cache_drops_the_least_recently_used_model(server):
    for _ in range(3):
        server.train(FRAME, name="cached", recipe=QUICK)
    size = ModelCache(Store(Settings(store=server.store))).get("cached:1").size
    cache = ModelCache(Store(Settings(store=server.store, model_cache_mb=2.5 * size / 2**20)))
    for version in (1, 2, 1, 3):
        cache.get(f"cached:{version}")
    assert {loaded.predictor.spec.id for loaded in cache.loaded()} == {"cached:1", "cached:3"}


def test_the_examples_in_the_api_docs_work(server):
    examples = {
        path: content["example"]
        for path, operations in server.get("/openapi.json").json()["paths"].items()
        for content in operations.get("post", {}).get("requestBody", {}).get("content", {}).values()
        if "example" in content
    }
    assert set(examples) >= {"/train", "/predict", "/evaluate", "/compare"}
    for path, example in examples.items():
        reply = server.post(path, params={"wait": 120}, json=example)
        assert reply.status_code == 200, reply.text
        assert reply.json().get("error") is None
    assert "cdn" not in server.get("/docs").text


def test_an_alias_is_not_moved_to_a_damaged_version(server):
    for _ in range(2):
        server.train(FRAME, name="guarded", recipe=QUICK)
    server.put("/models/guarded/aliases/production", json={"version": 1})
    server.predict("guarded:2", [{"a": 1}])
    next(server.store.glob("artifacts/models/guarded/2-*/model.joblib")).write_bytes(b"?")
    refusal = server.put("/models/guarded/aliases/production", json={"version": 2})
    assert (refusal.status_code, "checksum" in refusal.json()["detail"]) == (409, True)
    assert server.predict("guarded@production", [{"a": 1}])["model_id"] == "guarded:1"


def test_a_crash_while_one_reference_loads_leaves_none_stale(server, monkeypatch):
    names, original = ["crashing", "beside"], serving.load_predictor
    cache = ModelCache(Store(Settings(store=server.store)))
    for name in names:
        server.train(FRAME, name=name, recipe=QUICK)
        cache.get(name)
        server.restack(name)

    def versions():
        cache.refresh()
        return [cache.peek(name).predictor.spec.version for name in names]

    with monkeypatch.context() as patched:
        patched.setattr(
            serving,
            "load_predictor",
            lambda folder, *rest: 1 / 0 if "crashing" in folder.key else original(folder, *rest),
        )
        assert versions() == [1, 2]
    assert versions() == [2, 2]
