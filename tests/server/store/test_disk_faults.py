"""A disk that is full or read-only, and a temporary folder that has gone."""

import io
import subprocess
import tempfile
from contextlib import closing

import pytest

from foldstack.errors import StorageFull, StorageRefused, Unavailable
from foldstack.schemas.datasets import ReadOptions, Upload
from foldstack.server.operations.datasets import create_dataset
from foldstack.server.store import Store, schema
from foldstack.server.store.history import Cause
from foldstack.settings import Settings
from tests.support.mounts import fill, read_only, small_disk
from tests.support.samples import QUICK, mixed
from tests.support.server import Server, as_file
from tests.support.stored import publish, queue


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as folder:
        yield folder


@pytest.mark.slow
def test_on_a_full_disk_a_job_fails_and_a_restarted_service_can_delete(disk):
    with Server(disk / "store", "--no-worker") as server:
        dataset = server.upload(mixed(200))
        request = {"dataset_id": dataset["id"], "target": "y", "recipe": QUICK}
        job = server.post("/train", json=request).json()
        fill(disk)
        assert server.post("/datasets", files=as_file(mixed(200))).status_code == 507
        server.process.terminate()
        server.process.wait()
    fill(disk)
    with Server(disk / "store") as server:
        job = server.get(f"/jobs/{job['id']}", params={"wait": 120}).json()
        assert (job["status"], job["attempts"]) == ("failed", 1)
        assert "disk is full" in job["error"]["detail"]
        fill(disk)
        assert server.delete(f"/datasets/{dataset['id']}").status_code == 204
        assert server.files() == []
        (disk / "filler").unlink()
        assert server.train(mixed(200), recipe=QUICK)["name"] == "model"


@pytest.mark.slow
def test_deletes_work_while_something_else_takes_all_that_they_free(disk):
    with closing(Store(Settings(store=disk))) as store:
        store.announce()
        ids = [publish(store, queue(store) and store.leases.claim()) for _ in range(12)]
        for id_ in ids:
            fill(disk)
            store.registry.delete(id_, Cause())
        assert list((disk / "artifacts/models/m").iterdir()) == []


@pytest.mark.slow
def test_a_start_names_a_full_disk_when_no_space_was_set_aside(disk):
    Store(Settings(store=disk)).close()
    fill(disk)
    with pytest.raises(StorageFull, match="disk is full"):
        Store(Settings(store=disk))


@pytest.mark.slow
def test_a_start_names_a_read_only_disk(tmp_path):
    Store(Settings(store=tmp_path / "store")).close()
    with (
        read_only(tmp_path / "store", tmp_path / "mount") as folder,
        pytest.raises(Unavailable, match="Read-only file system"),
    ):
        Store(Settings(store=folder))


@pytest.mark.slow
def test_files_that_turn_read_only_refuse_writes_and_stay_on_the_sweeps_list(disk, tmp_path):
    with closing(Store(Settings(store=tmp_path / "store", artifact_url=str(disk)))) as store:
        model_id = publish(store, queue(store) and store.leases.claim())
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        store.registry.delete(model_id, Cause())
        with store.database.reading() as connection:
            assert len(connection.execute(schema.loose_folders.select()).all()) == 1
        with pytest.raises(StorageRefused, match="Read-only file system"):
            queue(store)


def test_a_temporary_folder_that_has_gone_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with (
        closing(Store(Settings(store=tmp_path / "store"))) as store,
        pytest.raises(Unavailable, match=r"temporary folder .*gone.*TMPDIR"),
    ):
        create_dataset(store, Upload(io.BytesIO(b"a,y\n1,2\n"), ReadOptions()))


@pytest.mark.slow
def test_a_service_that_loses_its_temporary_folder_says_so_until_it_is_back(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with Server(tmp_path / "store", "--no-worker", env={"TMPDIR": str(scratch)}) as server:
        server.upload(mixed(50))
        scratch.rename(tmp_path / "elsewhere")
        for rows in (50, 50_000):  # A large form is spooled before it is read.
            reply = server.post("/datasets", files=as_file(mixed(rows)))
            assert (reply.status_code, "TMPDIR" in reply.text) == (503, True)
        scratch.mkdir()
        assert server.upload(mixed(50))["row_count"] == 50
