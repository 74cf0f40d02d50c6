import numpy as np
import pytest

from tests.support.samples import QUICK, QUICK_AMOUNTS, amounts, as_rows, member, mixed
from tests.support.series import promoted
from tests.support.server import Server, eventually
from tests.support.services import Dask

pytestmark = pytest.mark.slow

FRAME = mixed(300, 3)
LASTING = {"members": [member("random_forest", n_estimators=300)], "folds": 10}


@pytest.fixture(scope="module")
def dask(s3_server):
    with Dask(s3_server.env) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        yield cluster


@pytest.fixture(scope="module")
def on_dask(dask, s3_server, tmp_path_factory):
    settings = {"dask_scheduler": dask.address, "artifact_url": s3_server.new_prefix()}
    with Server(tmp_path_factory.mktemp("dask"), env=s3_server.env, **settings) as server:
        yield server


def tasks_in_hand(dask):
    with dask.client() as client:
        return sum(map(len, client.processing().values()))


@pytest.mark.parametrize(
    "recipe",
    [
        {"preset": "chen2017"},
        {
            "members": [
                member("lightgbm", early_stopping=True),
                member("averaged_network"),
                member("extra_trees"),
            ]
        },
    ],
)
def test_dask_gives_the_probabilities_of_one_machine(on_dask, server, recipe):
    answers = [
        each.probabilities(
            each.train(FRAME, name="where", seed=4, recipe=recipe)["id"], as_rows(FRAME)
        )
        for each in (on_dask, server)
    ]
    np.testing.assert_allclose(*answers, atol=1e-6, rtol=0)


def test_dask_gives_the_amounts_and_intervals_of_one_machine(on_dask, server):
    frame, answers = amounts(300), []
    for each in (on_dask, server):
        model = each.train(frame, name="amounts", recipe=QUICK_AMOUNTS)
        reply = each.predict(model["id"], as_rows(frame))
        answers.append([[p["value"], p["low"], p["high"]] for p in reply["predictions"]])
    np.testing.assert_allclose(*answers, rtol=1e-6)


def test_dask_gives_the_forecasts_of_one_machine(on_dask, server):
    table, answers = promoted(0, 8, 80), []
    recipe = {"members": [member("theta"), member("lightgbm", n_estimators=20)]}
    for each in (on_dask, server):
        model = each.train(table, name="series", horizon=7, series_columns=["id"], recipe=recipe)
        reply = each.post("/forecast", json={"model": model["id"]}).json()
        answers.append([[own["value"], own["low"], own["high"]] for own in reply["forecasts"]])
    np.testing.assert_allclose(*answers, rtol=1e-6)


def test_auto_and_comparisons_run_there_too(on_dask):
    model = on_dask.train(FRAME, time_limit=8)
    assert not [w for w in model["warnings"] if w["code"] == "member_dropped"]
    report = on_dask.compare(FRAME, candidates=[{"name": "quick", "recipe": QUICK}], folds=2)
    assert report["entries"][0]["metrics"]["accuracy"] > 0.5


def test_the_scheduler_never_loads_the_learners(on_dask, dask):
    on_dask.train(FRAME, recipe=QUICK)
    with dask.client() as client:
        loaded = client.run_on_scheduler(lambda: list(__import__("sys").modules))
    assert "foldstack.server.worker.cluster" in loaded
    assert not {"sklearn", "numba"} & set(loaded)


def test_cancelling_frees_the_cluster(on_dask, dask):
    job = on_dask.submit(mixed(3000), recipe=LASTING | {"folds": 20}).json()
    eventually(lambda: tasks_in_hand(dask))
    on_dask.post(f"/jobs/{job['id']}/cancel")
    assert eventually(lambda: not tasks_in_hand(dask), seconds=10)


def test_a_job_survives_the_death_of_a_dask_worker(on_dask, dask):
    reply = on_dask.submit(mixed(1000), recipe=LASTING)
    eventually(lambda: on_dask.get(reply.headers["location"]).json()["progress"] > 0.1)
    dask.workers[0].kill()
    job = on_dask.finished(reply)
    assert (job["status"], job["attempts"]) == ("succeeded", 1)


def test_a_dask_worker_with_the_wrong_keys_fails_the_job_with_that_reason(s3_server, tmp_path):
    with Dask(s3_server.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}) as cluster:
        cluster.add_worker()
        settings = {"dask_scheduler": cluster.address, "artifact_url": s3_server.new_prefix()}
        with Server(tmp_path, env=s3_server.env, **settings) as server:
            job = server.submit(FRAME, wait=120, recipe=QUICK).json()
    assert "a Dask worker cannot use the storage" in job["error"]["detail"]


def test_a_scheduler_that_is_lost_or_unreachable_fails_the_job_with_that_reason(tmp_path):
    with Dask() as cluster, Server(tmp_path, dask_scheduler=cluster.address) as server:
        cluster.add_worker()
        reply = server.submit(mixed(1000), recipe=LASTING)
        eventually(lambda: server.get(reply.headers["location"]).json()["progress"] > 0.1)
        cluster.scheduler.kill()
        assert "scheduler was lost" in server.finished(reply)["error"]["detail"]
        job = server.finished(server.submit(FRAME, recipe=QUICK))
        assert f"scheduler at {cluster.address} cannot be reached" in job["error"]["detail"]


def test_a_job_waits_for_the_last_dask_worker_to_return_and_fails_if_it_does_not(tmp_path):
    def job_that_loses_its_worker():
        reply = server.submit(mixed(1000), recipe=LASTING)
        eventually(lambda: server.get(reply.headers["location"]).json()["progress"] > 0.1)
        cluster.workers[-1].kill()
        return reply

    with Dask() as cluster, Server(tmp_path, dask_scheduler=cluster.address) as server:
        cluster.add_worker()
        location = job_that_loses_its_worker().headers["location"]
        job = server.get(location, params={"wait": 120}).json()
        assert job["status"] == "failed"
        assert "lost its last worker" in job["error"]["detail"]
        cluster.add_worker()
        reply = job_that_loses_its_worker()
        cluster.add_worker()
        job = server.finished(reply)
        assert (job["status"], job["attempts"]) == ("succeeded", 1)
