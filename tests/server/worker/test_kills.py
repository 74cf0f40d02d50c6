from pathlib import Path

import pytest

from tests.support.samples import QUICK, SLOW, as_rows, mixed
from tests.support.server import FILES_OF_A_JOB, Server, eventually, gone

FRAME, ROWS = mixed(200), as_rows(mixed(50, seed=1))
STAGES = ["reading", "fitting", "combining", "reserving"]
STAGES += ["writing", "verifying", "committing", "published"]


@pytest.fixture
def wire(tmp_path):
    return tmp_path / "wire"


def wired_server(wire, **settings):
    env = {"PYTHONPATH": str(Path(__file__).with_name("tripwire")), "TRIPWIRE": str(wire)}
    return Server(wire.with_name("store"), env=env, lease_seconds=2, **settings)


@pytest.mark.slow
def test_a_kill_at_any_stage_loses_nothing_and_repeats_nothing(wire):
    job, answers = None, []
    for version, stage in enumerate([*STAGES, None]):
        with wired_server(wire) as server:
            if job:
                job = server.get(f"/jobs/{job['id']}", params={"wait": 120}).json()
                assert (job["status"], job["model_id"]) == ("succeeded", f"model:{version}")
                answers.append(server.probabilities("model", ROWS))
                assert server.probabilities("model:1", ROWS) == answers[0] == answers[-1]
            assert len(server.get("/models").json()["items"]) == version
            eventually(lambda count=FILES_OF_A_JOB * version: len(server.files()) == count)
            if stage:
                wire.write_text(f"{stage} kill-server")
                job = server.submit(FRAME, recipe=QUICK).json()
                assert server.process.wait(120) == -9


@pytest.mark.slow
def test_a_job_that_keeps_killing_its_worker_fails_after_three_attempts(wire):
    wire.write_text("fitting kill-child always")
    with wired_server(wire) as server:
        job = server.finished(server.submit(FRAME, recipe=QUICK))
    assert (job["status"], job["attempts"]) == ("failed", 3)
    assert "died in each of 3 attempts" in job["error"]["detail"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "seconds"), [({"time_limit": 1}, 22), ({"recipe": QUICK}, 6)], ids=["auto", "fixed"]
)
def test_a_job_that_hangs_fails_at_its_hard_limit_and_the_next_one_runs(wire, options, seconds):
    wire.write_text("fitting hang")
    with wired_server(wire, max_job_seconds=6) as server:
        error = server.finished(server.submit(FRAME, **options))["error"]
        assert error["type"] == "urn:foldstack:problem:out-of-time"
        assert f"within {seconds} s" in error["detail"]
        assert error["detail"] in server.log()
        assert server.train(FRAME, recipe=QUICK, time_limit=60)["version"] == 1


@pytest.mark.slow
def test_a_model_that_predicts_otherwise_once_saved_is_never_published(wire):
    wire.write_text("counting corrupt")
    with wired_server(wire) as server:
        job = server.finished(server.submit(FRAME, recipe=QUICK))
        assert "does not give the answers" in job["error"]["detail"]
        assert server.get("/models").json()["items"] == []
        assert [path.name for path in server.files()] == ["table.parquet", "traits.json"]


@pytest.mark.slow
def test_no_child_outlives_a_killed_server(tmp_path):
    with Server(tmp_path, "--workers", 2) as server:
        server.reaches(server.submit(mixed(2000), recipe=SLOW).json(), "fitting")
        children = server.children()
    assert len(children) >= 3
    assert gone(children)
