import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from foldstack.errors import NewerFormat
from foldstack.model.upgrade.documents import is_current
from foldstack.server.store import Store
from foldstack.settings import Settings
from tests.support.samples import QUICK, SLOW, member, mixed
from tests.support.server import (
    FILES_OF_A_DATASET,
    FILES_OF_A_JOB,
    FOLDSTACK,
    Server,
    as_file,
    environment,
    eventually,
    gone,
)

FRAME, ROWS = mixed(120), [{"a": 1}]


@pytest.mark.slow
def test_sigterm_answers_open_requests_and_hands_the_job_back(tmp_path):
    with Server(tmp_path) as server, ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.submit, mixed(2000), wait=600, recipe=SLOW)
        (job,) = eventually(lambda: server.get("/jobs").json()["items"])
        server.reaches(job, "fitting")
        children = server.children()
        server.process.terminate()
        assert (waiting.result().status_code, server.process.wait(30)) == (202, 0)
        assert gone(children)
    job = Store(Settings(store=tmp_path)).jobs.get(job["id"])
    assert (job.status, job.attempts) == ("queued", 0)


def test_training_yields_to_predictions_but_is_not_left_only_idle_time(server):
    server.train(FRAME, name="neighbour", recipe=QUICK)
    (child,) = (p for p in server.children() if os.sched_getscheduler(p.pid) != os.SCHED_OTHER)
    assert os.sched_getscheduler(child.pid) == os.SCHED_BATCH
    assert 0 < child.nice() - psutil.Process(server.process.pid).nice() <= 5


@pytest.mark.slow
def test_twenty_trainings_at_once_get_twenty_versions(server):
    with ThreadPoolExecutor(20) as pool:
        models = list(
            pool.map(lambda _: server.train(FRAME, name="crowd", recipe=QUICK), range(20))
        )
    assert sorted(model["version"] for model in models) == list(range(1, 21))


def test_a_damaged_model_is_refused_while_the_others_serve(server, model):
    server.train(FRAME, name="damaged", recipe=QUICK)
    (path,) = server.store.glob("artifacts/models/damaged/*/model.joblib")
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    reply = server.post("/predict", json={"model": "damaged", "rows": ROWS})
    assert (reply.status_code, reply.json()["title"]) == (503, "Damaged artifact")
    assert server.predict("mixed", ROWS)["model_id"] == model["id"]
    assert server.delete("/models/damaged:1").status_code == 204


@pytest.mark.slow
def test_a_job_out_of_memory_fails_and_the_service_goes_on(tmp_path):
    with Server(tmp_path, max_job_memory_mb=700) as server:
        job = server.finished(server.submit(mixed(2000), recipe=SLOW))
        assert job["error"]["type"] == "urn:foldstack:problem:out-of-memory"
        assert server.train(FRAME, recipe=QUICK)["id"] == "model:1"


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
@pytest.mark.slow
def test_a_full_disk_is_named_and_models_keep_serving(tmp_path):
    with Server(tmp_path) as server:
        server.train(FRAME, recipe=QUICK)
        for process in [psutil.Process(server.process.pid), *server.children()]:
            process.rlimit(psutil.RLIMIT_FSIZE, (5 << 20, 5 << 20))
        assert server.post("/datasets", files=as_file(mixed(200_000))).status_code == 507
        forest = {"members": [member("extra_trees", n_estimators=100)], "folds": 2}
        job = server.finished(server.submit(mixed(5000), recipe=forest))
        assert "disk is full" in job["error"]["detail"]
        assert server.predict("model", ROWS)["model_id"] == "model:1"
        assert len(server.files()) == FILES_OF_A_JOB + FILES_OF_A_DATASET


def test_a_store_from_a_newer_release_is_refused_in_one_line(tmp_path):
    Store(Settings(store=tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "registry.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    command = [*FOLDSTACK, "serve", "--port", "0", "--store", tmp_path]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=120)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "newer release" in result.stderr
    with pytest.raises(NewerFormat):
        is_current({"format_version": 9999, "rules_version": 1})


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_the_cpus_that_the_process_may_use():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from foldstack.training.stacking.pool import Pool; print(Pool().width)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"1"
