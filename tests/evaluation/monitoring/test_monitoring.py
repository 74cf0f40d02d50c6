import io
import sqlite3
import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

from foldstack.evaluation.monitoring.assessment import _merged
from foldstack.model.histograms import BINS
from tests.support.samples import QUICK, QUICK_AMOUNTS, amounts, as_rows, mixed
from tests.support.server import Server, as_file, codes, eventually
from tests.support.traffic import copy_of, label, monitored, remember


def test_every_way_of_predicting_is_counted_and_no_other(server, model):
    name, frame = copy_of(server, "counted"), mixed(300, seed=1)
    assert monitored(server, name)["status"] == "waiting"
    server.predict(name, as_rows(frame[:1]))
    server.predict(name, as_rows(frame[1:100]))
    server.post("/predict/file", files=as_file(frame[100:]), data={"model": name})
    cells = frame.drop(columns="y").dropna().iloc[0].astype(str).items()
    inputs = [{"name": k, "shape": [1], "datatype": "BYTES", "data": [v]} for k, v in cells]
    server.post("/v2/models/counted/infer", json={"inputs": inputs}).raise_for_status()
    server.evaluate(frame, name)
    server.post("/explain", json={"model": name, "rows": as_rows(frame[:1])})
    found = monitored(server, name)
    assert (found["row_count"], found["status"], found["realised"]) == (301, "ok", None)
    assert sum(period["row_count"] for period in found["periods"]) == 301
    assert monitored(server, name, until="2020-01-01")["row_count"] == 0

    server.predict(name, as_rows(mixed(1000, seed=2).assign(colour="pink")))
    found = monitored(server, name)
    assert found["status"] == "drifted"
    assert found["summary"].startswith("'colour' has values never seen before in 77% of the rows")

    def gauge():
        families = text_string_to_metric_families(server.get("/metrics").text)
        samples = (s for family in families for s in family.samples if s.value)
        return any(s.labels == {"model": name, "status": "drifted"} for s in samples)

    eventually(gauge)


@pytest.mark.parametrize("task", ["two", "three", "amounts"])
def test_realised_scores_are_an_evaluations_and_the_estimate_is_near_them(server, task):
    def make(count, seed):
        return (
            amounts(count, seed) if task == "amounts" else mixed(count, 2 + (task == "three"), seed)
        )

    name, frame = f"scored-{task}", make(2000, 1)
    server.train(make(2000, 0), name=name, recipe=QUICK_AMOUNTS if task == "amounts" else QUICK)
    remember(server, name, frame)
    assert label(server, name, frame.y) == {
        "matched": 2000,
        "unknown": 0,
        "replaced": 0,
        "model_ids": [f"{name}:1"],
        "warnings": [],
    }
    found, evaluated = (
        monitored(server, name),
        server.evaluate(frame, name)["entries"][0]["metrics"],
    )
    realised = {metric: score["value"] for metric, score in found["realised"].items()}
    assert realised == pytest.approx({m: v for m, v in evaluated.items() if v is not None})
    metric = "mae" if task == "amounts" else "accuracy"
    assert found["estimated"][metric]["low"] < realised[metric] < found["estimated"][metric]["high"]
    assert found["status"] == "ok"

    dataset = server.post(f"/models/{name}/datasets").json()
    report = server.post("/evaluate", json={"models": [name], "dataset_id": dataset["id"]}).json()
    assert report["entries"][0]["metrics"] == pytest.approx(evaluated)

    shuffled = pd.Series(np.random.default_rng(0).permutation(frame.y))
    assert label(server, name, shuffled)["replaced"] == 2000
    assert monitored(server, name)["status"] == "contradicted"


def test_the_estimate_follows_harder_rows(server):
    server.train(mixed(3000), name="harder", recipe=QUICK)
    frame = mixed(6000, seed=1)
    doubtful = np.min(server.probabilities("harder", as_rows(frame)), axis=1) > 0.2
    name = copy_of(server, "harder-copy", "harder")
    server.predict(name, as_rows(frame[doubtful]))
    estimate = monitored(server, name)["estimated"]["accuracy"]
    realised = server.evaluate(frame[doubtful], name)["entries"][0]["metrics"]["accuracy"]
    assert estimate["low"] < realised < estimate["high"]
    assert estimate["high"] < monitored(server, "harder")["estimated"]["accuracy"]["low"]


def test_files_bring_ids_and_labels_and_every_version_gets_them(server, model):
    first, second = copy_of(server, "shadowed"), copy_of(server, "shadowed")
    frame = mixed(60, seed=1).assign(case=[f"{number:04}" for number in range(60)])
    sent = frame.drop(columns="y").rename(columns={"colour": "Colour"})
    server.post("/predict/file", files=as_file(sent), data={"model": first, "id_column": "case"})
    server.predict(second, as_rows(frame[:10]), ids=frame.case[:10].tolist())
    labels = pd.concat([frame, frame[:1].assign(case="gone")])[["y", "case"]]
    counts = server.post("/models/shadowed/labels", files=as_file(labels)).json()
    assert (counts["matched"], counts["unknown"], codes(counts)) == (60, 1, {"unknown_ids"})
    assert [monitored(server, each)["labelled_count"] for each in (first, second)] == [60, 10]
    dataset = server.post("/models/shadowed/datasets").json()
    assert dataset["row_count"] == 60
    assert {column["name"] for column in dataset["columns"]} == set(frame)
    later = {"since": datetime.now(UTC).isoformat()}
    assert server.post("/models/shadowed/datasets", json=later).status_code == 409

    assert server.post("/models/shadowed/erase", json={"ids": ["0003"]}).json()["erased"] == 2
    assert server.post("/models/shadowed/erase", json={}).status_code == 422
    assert server.post("/models/shadowed/erase", json={"all_rows": True}).json()["erased"] == 68
    assert monitored(server, first)["realised"] is None


@pytest.mark.parametrize("task", ["classes", "amounts"])
def test_a_label_that_cannot_be_used_replaces_none_and_is_not_collected(server, task):
    frame, recipe = (mixed(100), QUICK) if task == "classes" else (amounts(100), QUICK_AMOUNTS)
    name = server.train(frame, name=f"misspelt-{task}", recipe=recipe)["name"]
    remember(server, name, frame)
    label(server, name, frame.y[:50])
    counts = label(server, name, pd.Series("typo", range(40, 60)))
    assert (counts["matched"], counts["replaced"]) == (0, 0)
    assert "typo" in counts["warnings"][0]["message"]
    dataset = server.post(f"/models/{name}/datasets").json()
    collected = pd.read_csv(io.BytesIO(server.get(f"/datasets/{dataset['id']}/file").content))
    pd.testing.assert_series_equal(collected.y, frame.y[:50])


def test_a_renamed_value_is_named_as_unseen(server, model):
    name, frame = copy_of(server, "rouged"), mixed(1000, seed=3)
    reds = frame.index[frame.colour == "red"]
    server.predict(name, as_rows(frame.drop(reds[::3]).replace({"red": "rouge"})))
    assert "'colour' has values never seen before" in monitored(server, name)["summary"]


@pytest.mark.parametrize("ids", [[1, 2], [""], [1.5], [None], ["a\0"], ["x" * 201], "a"])
def test_bad_ids_are_refused(server, model, ids):
    reply = server.post("/predict", json={"model": "mixed", "rows": [{"a": 1}], "ids": ids})
    assert (reply.status_code, "ids" in reply.json()["detail"]) == (422, True)


def test_a_file_with_an_empty_id_is_refused_before_any_reply(server, model):
    frame = mixed(9).assign(case=["a"] * 8 + [None])
    reply = server.post(
        "/predict/file", files=as_file(frame), data={"model": "mixed", "id_column": "case"}
    )
    assert "Row 9 has ''" in reply.json()["detail"]


def test_periods_are_merged_until_they_are_few():
    hours = [(3600 * hour, np.ones(BINS, int)) for hour in range(24 * 90)]
    seconds, merged = _merged(hours, 3600)
    assert (seconds, len(merged), sum(merged.values()).max()) == (86_400, 90, len(hours))


@pytest.fixture(params=["sqlite", "postgresql"])
def shared(request, tmp_path):
    """The settings of a store that several servers use."""
    if request.param == "sqlite":
        return {}
    url = request.getfixturevalue("postgres").new_database()
    return {"database_url": url, "artifact_url": tmp_path / "artifacts"}


@pytest.mark.slow
def test_two_replicas_count_as_one_and_a_kill_loses_nothing_acknowledged(
    server, model, shared, tmp_path
):
    frame, content = mixed(200, seed=1), server.export_model("mixed")
    with (
        Server(tmp_path, "--no-worker", **shared) as one,
        Server(tmp_path, "--no-worker", **shared) as other,
    ):
        for name in ("split", "whole"):
            one.import_model(content, name=name)
        remember(one, "whole", frame)
        remember(one, "split", frame[:70])
        remember(other, "split", frame[70:])
        assert label(one, "split", frame.y)["matched"] == 200
        label(one, "whole", frame.y)
        other.put("/models/split/aliases/live", json={"version": 1}).raise_for_status()
        one.import_model(content, name="last")
        many = mixed(20_000).assign(id=range(20_000))
        other.post("/predict/file", files=as_file(many), data={"model": "last", "id_column": "id"})
        one.predict("last", [{"a": 1}], ids=[20_000])
        one.kill()
        other.kill()
    with Server(tmp_path, "--no-worker", remember_mb=0.02, **shared) as again:
        assert label(again, "last", pd.Series("c1", range(19_000, 20_001)))["matched"] == 1001
        split, whole = (monitored(again, name) for name in ("split", "whole"))
        for field in ("row_count", "labelled_count", "columns", "output", "estimated"):
            assert split[field] == whole[field]
        assert split["realised"]["log_loss"]["value"] == pytest.approx(
            whole["realised"]["log_loss"]["value"]
        )
        assert again.get("/models/split/history").json()["items"][0]["alias"] == "live"

        newer = frame.set_axis(frame.index + 1000)
        remember(again, "whole", newer)
        counts = label(again, "whole", newer.y)
        assert 15 < counts["matched"] < 25 and codes(counts) == {"unknown_ids", "log_full"}
        assert label(again, "whole", newer.y[-15:])["replaced"] == 15
        left = 200 + counts["matched"] - counts["warnings"][-1]["count"]
        assert monitored(again, "whole")["labelled_count"] == left
        assert again.post("/models/whole/erase", json={"all_rows": True}).json()["erased"] == left
    with Server(
        tmp_path, "--no-worker", remember_days=1e-9, monitoring_days=1e-9, **shared
    ) as later:
        eventually(lambda: not monitored(later, "split")["labelled_count"])
        assert monitored(later, "split")["row_count"] == 0


@pytest.mark.slow
def test_predictions_go_on_while_the_store_is_locked_and_are_counted_later(server, model, tmp_path):
    with Server(tmp_path, "--no-worker") as alone:
        alone.import_model(server.export_model("mixed"))
        alone.predict("mixed", [{"a": 0}])
        blocker = sqlite3.connect(tmp_path / "registry.sqlite", isolation_level=None)
        blocker.execute("BEGIN IMMEDIATE")
        for number in range(30):
            assert "not_logged" in codes(alone.predict("mixed", [{"a": 0}], ids=[number]))
            time.sleep(0.1)
        blocker.close()
        assert monitored(alone, "mixed")["row_count"] == 31
        assert label(alone, "mixed", pd.Series("c1", range(30)))["matched"] == 30
        alone.predict("mixed", [{"a": 0}])
        alone.process.terminate()
        alone.process.wait()
    with Server(tmp_path, "--no-worker") as again:
        assert monitored(again, "mixed")["row_count"] == 32
