"""After an erasure has answered, no file of the store holds the rows, and none ever will."""

import io
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from foldstack.errors import Conflict, InvalidInput
from foldstack.schemas.base import Problem
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.monitoring import Window
from foldstack.server.operations import collected, jobs
from foldstack.server.store import Store
from foldstack.server.store.leases import Lease
from foldstack.settings import Settings
from foldstack.training.context import Context
from foldstack.training.stacking.pool import Pool
from tests.support.mounts import fill, small_disk
from tests.support.samples import QUICK, as_rows, mixed
from tests.support.secrets import found_in
from tests.support.server import Server, as_file, eventually

FIXTURES = Path(__file__).parents[1] / "fixtures"
SECRET = "(?:ID|SECRET)-([0-9]{6})"


def traffic(count, first=0):
    """Rows whose ID, category and unreadable number each give the row's number away."""
    frame, numbers = mixed(count, seed=1), [f"{n:06}" for n in range(first, first + count)]
    frame = frame.assign(id=[f"ID-{n}" for n in numbers], town=[f"SECRET-{n}" for n in numbers])
    return frame.assign(a=frame.a.astype(object).mask(frame.index % 50 == 0, frame.town))


def log(server, frame, name="model"):
    form = {"model": name, "id_column": "id"}
    reply = server.post("/predict/file", files=as_file(frame.drop(columns="y")), data=form)
    assert reply.status_code == 200, reply.text


def label(server, frame, name="model"):
    labels = {"ids": frame.id.tolist(), "labels": frame.y.tolist()}
    return server.post(f"/models/{name}/labels", json=labels).json()


def erase(server, frame=None, name="model"):
    asked = {"all_rows": True} if frame is None else {"ids": frame.id.tolist()}
    reply = server.post(f"/models/{name}/erase", json=asked)
    assert reply.status_code == 200, reply.text
    return reply.json()


def numbers(frame):
    return set(frame.id.str[3:])


@pytest.mark.slow
def test_erased_rows_are_in_no_file_and_the_others_stay(tmp_path):
    frame = traffic(6000)
    gone, kept = frame[::2], frame[1::2]
    with Server(tmp_path) as server:
        server.train(mixed(200), recipe=QUICK)
        log(server, frame)
        label(server, frame[:600].sample(frac=1, random_state=0))  # SQLite then moves rows about.
        dataset = server.post("/models/model/datasets").json()["id"]
        server.restack("model", dataset_id=dataset)
        asked = {"models": ["model:1"], "dataset_id": dataset, "by": ["town"]}
        assert server.post("/evaluate", json=asked).status_code == 200
        assert found_in(tmp_path, SECRET) == numbers(frame)

        assert erase(server, gone) == {
            "erased": 3000,
            "changed_dataset_ids": [dataset],
            "deleted_dataset_ids": [],
            "model_ids": ["model:2"],
        }
        assert found_in(tmp_path, SECRET) == numbers(kept)
        rest = pd.read_csv(io.BytesIO(server.get(f"/datasets/{dataset}/file").content))
        assert sorted(rest.id) == kept.id[:300].tolist()
        assert server.restack("model:2")["row_count"] == 500

        log(server, gone[:1])  # An ID may be used again.
        assert label(server, gone[:2])["matched"] == 1
        reply = erase(server)
        assert (reply["deleted_dataset_ids"], reply["model_ids"]) == (
            [dataset],
            ["model:2", "model:3"],
        )
        assert "Turn on `refit`" in server.post("/train", json={"from_model": "model:3"}).text
        assert server.restack("model:3", refit=True)["row_count"] == 200
        server.kill()
        assert not found_in(tmp_path, SECRET)


def test_rows_that_were_read_before_an_erasure_are_not_collected_after_it(
    server, model, monkeypatch
):
    server.import_model(server.export_model("mixed"), name="raced")
    frame, describe = traffic(20, 900_000), collected.describe
    server.predict("raced", as_rows(frame), ids=frame.id.tolist())
    label(server, frame, "raced")
    monkeypatch.setattr(
        collected, "describe", lambda t: erase(server, name="raced") and describe(t)
    )
    with closing(Store(Settings(store=server.store))) as store, pytest.raises(Conflict):
        collected.collect(store, "raced", Window())
    assert not found_in(server.store, SECRET)


def collect(server, frame, name):
    server.import_model(server.export_model("mixed"), name=name)
    log(server, frame, name)
    label(server, frame, name)
    return server.post(f"/models/{name}/datasets").json()["id"]


def test_a_report_on_logged_rows_names_no_range_after_a_cell(server, model):
    moments = pd.date_range("2026-01-01 08:15:42", periods=100, freq="49h")
    frame = traffic(100, 910_000).assign(
        pay=[1234.56 + 17.01 * n for n in range(100)], seen=moments
    )
    asked = {"dataset_id": collect(server, frame, "ranged"), "by": ["pay", "seen"]}
    report = server.post("/evaluate", json=asked | {"models": ["ranged"]}).json()
    erase(server, name="ranged")
    names = [each["value"] for each in report["segments"]]
    assert names[:2] == ["1230 to 1560", "1570 to 1900"]
    assert names[5] == "2026-01-01 to 2026-02-09"


def test_a_failed_jobs_error_quotes_no_logged_cell(server, model):
    frame = traffic(30, 920_000)
    dataset = collect(server, frame.assign(stamp=frame.town), "failing")
    with closing(Store(Settings(store=server.store))) as store, closing(Pool()) as pool:
        # Submitting would refuse this request, so the job is run directly.
        request = TrainRequest(dataset_id=dataset, target="y", time_column="stamp", recipe=QUICK)
        lease = Lease("job", "token", "train", request.model_dump_json(), dataset, None)
        context = Context(store.settings, pool, lambda *_: None, time.monotonic())
        with pytest.raises(InvalidInput, match=r"time column 'stamp' .* row 1 has '…'") as failure:
            jobs.run(store, lease, context)
    erase(server, name="failing")
    assert "SECRET" not in Problem.of(failure.value).model_dump_json()


@pytest.mark.slow
def test_what_an_earlier_release_logged_and_collected_is_erased_too(tmp_path):
    shutil.copytree(FIXTURES / "format_2_in_use" / "store", store := tmp_path / "store")
    with closing(sqlite3.connect(store / "registry.sqlite")) as database, database:
        database.execute("UPDATE remembered SET id = '1.0' WHERE name = 'voting' AND id = '1'")
    with Server(store, "--no-worker", remember_days=36_500) as server:
        id_ = server.post("/models/voting/datasets").json()["id"]
    with closing(sqlite3.connect(store / "registry.sqlite")) as database, database:
        # The release did not note where a data set came from.
        forgotten = "json_remove(document, '$.collected_from', '$.erased_at')"
        database.execute(f"UPDATE datasets SET document = {forgotten}")
    with Server(store, "--no-worker", remember_days=36_500) as server:
        reply = erase(server, pd.DataFrame({"id": [1, 2]}), "voting")
        assert (reply["erased"], reply["changed_dataset_ids"]) == (2, [id_])
        assert server.get(f"/datasets/{id_}").json()["row_count"] == 58


@pytest.mark.slow
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_file_that_another_process_is_scoring_leaves_no_row(database, tmp_path, request):
    shared = {}
    if database == "postgres":
        shared["database_url"] = request.getfixturevalue("postgres").new_database()
        shared["artifact_url"] = request.getfixturevalue("s3").new_prefix()
    frame = traffic(200_000)
    with Server(tmp_path, **shared) as one, Server(tmp_path, "--no-worker", **shared) as other:
        one.train(mixed(200), recipe=QUICK)
        with ThreadPoolExecutor(1) as pool:
            scoring = pool.submit(log, other, frame)
            eventually(lambda: label(one, frame[:20])["matched"] == 20)
            dataset = other.post("/models/model/datasets").json()["id"]
            assert other.get(f"/datasets/{dataset}/file").status_code == 200
            assert 0 < erase(one)["erased"] < len(frame)
            assert not found_in(tmp_path, SECRET)
            scoring.result()
        other.get("/models/model/monitoring")  # It first stores all that waits.
        assert not found_in(tmp_path, SECRET) and erase(one)["erased"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("all_rows", [True, False])
def test_an_erasure_works_when_the_rows_have_filled_the_disk(all_rows, tmp_path):
    frame = traffic(70_000)
    gone = frame if all_rows else frame[::3]
    with small_disk(tmp_path / "disk", 28) as disk, Server(disk / "store") as server:
        server.train(mixed(200), recipe=QUICK)
        log(server, frame[:3000])
        label(server, frame[:3000])
        assert server.post("/models/model/datasets").status_code == 201
        log(server, frame[3000:])
        eventually(lambda: "disk is full" in server.log())
        fill(disk)
        lost = {"ids": [frame.id.iloc[-1]], "labels": ["c1"]}
        assert server.post("/models/model/labels", json=lost).status_code == 507
        reply = erase(server, None if all_rows else gone)
        assert reply["changed_dataset_ids" if not all_rows else "deleted_dataset_ids"]
        assert not found_in(disk, SECRET) & numbers(gone)
        (disk / "filler").unlink()
        server.get("/models/model/monitoring")  # The rows that were waiting get their turn.
        left = found_in(disk, SECRET)
        assert not left & numbers(gone) and bool(left) != all_rows


@pytest.mark.slow
def test_an_erasure_after_a_kill_finds_the_rows_that_the_killed_process_left(tmp_path):
    frame = traffic(3000)
    with Server(tmp_path) as server:
        server.train(mixed(200), recipe=QUICK)
        log(server, frame)
        label(server, frame)
    assert found_in(tmp_path, SECRET) == numbers(frame)
    with Server(tmp_path) as server:
        erase(server, frame[:2000])
    assert found_in(tmp_path, SECRET) == numbers(frame[2000:])
