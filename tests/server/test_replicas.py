import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.samples import QUICK, member, mixed
from tests.support.server import FOLDSTACK, Process, Server, as_file, environment, eventually

pytestmark = pytest.mark.slow

FRAME, ROWS = mixed(200), [{"a": 1}]


@pytest.fixture
def shared(postgres, s3):
    return {
        "database_url": postgres.new_database(),
        "artifact_url": s3.new_prefix(),
        "lease_seconds": 2,
    }


def test_replicas_under_load_serve_each_others_models_and_follow_an_alias(shared, tmp_path):
    with (
        Server(tmp_path / "a", **shared) as a,
        Server(tmp_path / "b", "--no-worker", **shared) as b,
    ):
        for _ in range(2):
            b.train(FRAME, recipe=QUICK)
        assert a.predict("model:2", ROWS) == b.predict("model:2", ROWS)
        a.put("/models/model/aliases/live", json={"version": 1})
        done = threading.Event()

        def load(replica):
            while not done.is_set():
                replica.predict("model@live", ROWS)

        with ThreadPoolExecutor(4) as pool:
            loaders = [pool.submit(load, replica) for replica in (a, b, a, b)]
            try:
                for mover, other, version in [(a, b, 2), (b, a, 1)] * 2:
                    mover.put("/models/model/aliases/live", json={"version": version})
                    moved, expected = time.monotonic(), f"model:{version}"
                    eventually(
                        lambda r=other, id_=expected: (
                            r.predict("model@live", ROWS)["model_id"] == id_
                        ),
                        2,
                        0.01,
                    )
                    print(f"the other replica followed in {time.monotonic() - moved:.2f} s")
            finally:
                done.set()
        assert [loader.exception() for loader in loaders] == [None] * 4


def test_another_worker_finishes_a_killed_workers_job(shared, tmp_path):
    with ExitStack() as stack:
        api = stack.enter_context(Server(tmp_path / "api", "--no-worker", **shared))
        workers = [
            stack.enter_context(Process("worker", store=tmp_path / name, **shared)) for name in "ab"
        ]
        job = api.submit(mixed(3000), recipe={"members": [member("random_forest")]})
        api.reaches(job.json(), "fitting")
        next(worker for worker in workers if "job started" in worker.log()).kill()
        assert (api.finished(job)["status"], api.finished(job)["attempts"]) == ("succeeded", 2)
        assert [model["id"] for model in api.get("/models").json()["items"]] == ["model:1"]


@pytest.mark.parametrize("failing", ["postgres", "s3"])
def test_in_an_outage_loaded_models_answer_and_then_all_recovers(
    failing, shared, request, tmp_path
):
    with Server(tmp_path, **shared) as server:
        server.train(FRAME, recipe=QUICK)
        answer = server.predict("model", ROWS)
        with request.getfixturevalue(failing).outage():
            for _ in range(3):
                refusal = server.post("/datasets", files=as_file(FRAME))
                assert (refusal.status_code, "retry-after" in refusal.headers) == (503, True)
                assert server.predict("model", ROWS) == answer
                assert server.get("/health/ready").status_code == 200
                time.sleep(0.3)
        assert server.train(FRAME, recipe=QUICK)["id"] == "model:2"
        assert server.predict("model", ROWS)["model_id"] == "model:2"


def test_the_copy_command_moves_a_running_store_to_the_cluster(shared, server, model, tmp_path):
    targets = (
        "--to-database-url",
        shared["database_url"],
        "--to-artifact-url",
        shared["artifact_url"],
    )
    subprocess.run(
        [*FOLDSTACK, "copy", "--store", server.store, *targets], env=environment(), check=True
    )
    with Server(tmp_path, "--no-worker", **shared) as moved:
        assert moved.predict("mixed", ROWS) == server.predict("mixed", ROWS)
        for path in ("/models", "/datasets", f"/reports/{model['report_id']}"):
            assert moved.get(path).json() == server.get(path).json()


def test_a_restore_is_refused_while_the_settings_name_another_store(shared, server, tmp_path):
    command = [*FOLDSTACK, "copy", "--store", server.store, "--to-store", tmp_path / "restored"]
    result = subprocess.run(command, env=environment(**shared), capture_output=True, text=True)
    assert (result.returncode, (tmp_path / "restored").exists()) == (1, False)
    assert "unset that" in result.stderr


def test_a_process_that_lacks_the_storage_setting_does_not_start(shared, tmp_path):
    with Server(tmp_path / "right", "--no-worker", **shared) as right:
        right.upload(FRAME)
        assert f"with the files in {shared['artifact_url']}" in right.log()
    with Process("worker", store=tmp_path / "wrong", database_url=shared["database_url"]) as wrong:
        assert wrong.process.wait(60) == 1
        assert "Set `FOLDSTACK_ARTIFACT_URL`" in wrong.log()


def test_wrong_storage_keys_are_logged_at_start(shared, tmp_path):
    with Server(tmp_path, "--no-worker", env={"AWS_SECRET_ACCESS_KEY": "x"}, **shared) as server:
        assert "object storage cannot be used" in server.log()
