import numpy as np
import pandas as pd
import pytest

from tests.support.samples import QUICK, SLOW, as_csv, as_rows, member, mixed
from tests.support.server import codes

FRAME = mixed(150)


def test_json_rows_a_form_and_a_data_set_train_the_same_model(server):
    request = {"name": "same", "target": "y", "recipe": QUICK}
    server.train(FRAME, **request)
    server.model_of(server.post("/train", json=request | {"rows": as_rows(FRAME)}))
    server.model_of(
        server.post("/train", json=request | {"dataset_id": server.upload(FRAME)["id"]})
    )
    first, *others = (server.probabilities(f"same:{v}", as_rows(FRAME)) for v in (1, 2, 3))
    assert others == [first, first]


def test_a_job_is_accepted_with_its_location_or_awaited(server):
    accepted = server.submit(FRAME, name="waited", recipe=QUICK)
    assert accepted.status_code == 202
    assert server.get(accepted.headers["location"]).json()["id"] == accepted.json()["id"]
    awaited = server.submit(FRAME, wait=120, name="waited", recipe=QUICK)
    assert (awaited.status_code, awaited.json()["progress"]) == (200, 1)
    assert server.predict("waited", as_rows(FRAME[:1]))["model_id"] == "waited:2"


@pytest.mark.parametrize("preset", ["fast", "auto"])
@pytest.mark.slow
def test_a_resolved_recipe_gives_the_same_model_again(server, preset):
    frame = mixed(300, 3)
    first = server.train(frame, name="again", seed=3, time_limit=5, recipe={"preset": preset})
    second = server.train(frame, name="again", seed=3, recipe=first["recipe"])
    assert second["recipe"] == first["recipe"]
    ours, again = (server.probabilities(m["id"], as_rows(frame)) for m in (first, second))
    np.testing.assert_allclose(ours, again, atol=1e-9)


@pytest.mark.parametrize("key", ["k", ""])
def test_a_repeated_idempotency_key_returns_the_first_job_unless_it_is_empty(server, key):
    request = {"name": "once", "target": "y", "rows": as_rows(FRAME), "recipe": QUICK}
    first, second = (
        server.post("/train", json=request, headers={"Idempotency-Key": key}) for _ in range(2)
    )
    assert (server.finished(first) == server.finished(second)) == bool(key)


@pytest.mark.parametrize(
    ("table", "asked", "cause"),
    [
        (FRAME, {"target": "color"}, "Did you mean 'colour'"),
        (FRAME.assign(y="same"), {}, "only one class"),
        (FRAME, {"target": "a", "positive_class": "1"}, "is predicted by regression"),
        (b"", {}, "file is empty"),
        (as_csv(FRAME[:0]), {}, "no rows"),
        (FRAME[["y"]].assign(k=1), {}, "no column to learn from"),
        (FRAME, {"positive_class": "c9"}, "not a class"),
        (FRAME, {"time_limt": 5}, "Did you mean 'time_limit'"),
        (FRAME, {"name": "../up"}, "Set `name` to up to 64 lower-case"),
        (FRAME, {"time_column": "colour"}, "needs a date or a number"),
        (FRAME.assign(g=1), {"group_column": "g"}, "cannot be split"),
        (FRAME, {"recipe": {"members": [member("svm", c=1)]}}, "Unknown field 'c'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_cause_and_leaves_nothing_behind(server, table, asked, cause):
    def state():
        return server.files(), [server.get(path).json() for path in ("/jobs", "/datasets")]

    before = state()
    reply = server.submit(table, **asked)
    assert (reply.status_code, reply.headers["content-type"]) == (422, "application/problem+json")
    assert cause in reply.json()["detail"]
    assert state() == before


def test_predictions_answer_while_a_job_trains_which_can_then_be_cancelled(server, model):
    job = server.submit(mixed(2000), name="cancelled", recipe=SLOW).json()
    server.reaches(job, "fitting")
    assert server.predict("mixed", [model["example_row"]])["warnings"] == []
    assert server.delete(f"/datasets/{job['dataset_id']}").status_code == 409
    assert server.get(f"/jobs/{job['id']}").json()["status"] == "running"

    assert server.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    assert server.delete(f"/datasets/{job['dataset_id']}").status_code == 204
    assert server.train(FRAME, name="cancelled", recipe=QUICK)["id"] == "cancelled:1"


def test_an_explicit_recipe_that_passes_its_limit_fails(server):
    job = server.finished(server.submit(mixed(2000), time_limit=1, recipe=SLOW))
    assert (job["status"], job["error"]["type"]) == ("failed", "urn:foldstack:problem:out-of-time")


@pytest.mark.parametrize("grouped", [False, True])
def test_on_random_labels_the_leaderboard_is_near_chance(server, grouped):
    random, units, copies = np.random.default_rng(0), 600, 5 if grouped else 1
    frame = pd.DataFrame(random.normal(size=(units, 4)), columns=list("abcd"))
    frame = frame.assign(y=random.integers(0, 2, units), who=range(units))
    frame = frame.loc[frame.index.repeat(copies)]
    frame[list("abcd")] += random.normal(0, 0.01, (len(frame), 4))
    members = [member("knn", n_neighbors=1), member("lightgbm", early_stopping=True)]
    role = {"group_column": "who"} if grouped else {"ignore": ["who"]}
    model = server.train(frame, name="noise", recipe={"members": members}, **role)
    for entry in model["leaderboard"]:
        assert entry["metrics"]["roc_auc"] == pytest.approx(0.5, abs=0.07)
    assert "possible_leak" not in codes(model)
