"""Object storage that denies or stalls."""

from contextlib import closing

import pytest

from foldstack.errors import StorageFull, StorageRefused, Unavailable
from foldstack.server.store import Store, object_storage, schema
from foldstack.server.store.history import Cause
from foldstack.settings import Settings
from tests.support.faulty_s3 import FaultyS3
from tests.support.samples import QUICK, mixed
from tests.support.server import Server, as_file
from tests.support.stored import publish, queue

pytestmark = pytest.mark.slow

URL, DENIED = "s3://bucket/prefix", (403, "AccessDenied")


@pytest.fixture
def storage(monkeypatch):
    with FaultyS3() as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def store(storage, tmp_path):
    with closing(Store(Settings(store=tmp_path, artifact_url=URL))) as opened:
        yield opened


def test_a_denied_write_fails_the_job_at_its_first_attempt(storage, tmp_path):
    with Server(tmp_path, artifact_url=URL) as server:
        request = {"dataset_id": server.upload(mixed(100))["id"], "target": "y", "recipe": QUICK}
        storage.fault = lambda method, key: method == "PUT" and DENIED
        job = server.post("/train", json=request, params={"wait": 120}).json()
        assert (job["status"], job["attempts"]) == ("failed", 1)
        assert "AccessDenied" in job["error"]["detail"]
        assert server.post("/datasets", files=as_file(mixed(100))).status_code == 503


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ((404, "NoSuchBucket"), StorageRefused),
        ((400, "QuotaExceeded"), StorageRefused),
        ((507, "StorageFull"), StorageFull),
        ((400, "IncompleteBody"), Unavailable),
        ((503, "ServiceUnavailable"), Unavailable),
    ],
)
def test_only_a_fault_that_may_pass_counts_as_an_outage(fault, kind, storage, store):
    storage.fault = lambda method, key: method == "PUT" and fault
    with pytest.raises(kind, match=fault[1]) as raised:
        queue(store)
    assert raised.type is kind


def test_an_upload_that_is_never_told_to_continue_is_given_up(storage, store, monkeypatch):
    monkeypatch.setattr(object_storage, "_SECONDS_TO_ANSWER", 2)
    storage.stalls = True
    with pytest.raises(Unavailable, match="no answer in time"):
        queue(store)
    storage.stalls = False
    assert queue(store).status == "queued"


@pytest.mark.parametrize("fault", [DENIED, (500, "InternalError")])
def test_a_folder_that_cannot_go_is_tried_again_and_holds_up_no_other(fault, storage, store):
    def models():
        return [content for key, content in storage.objects.items() if "/models/" in key]

    def let_time_pass():
        with store.database.writing() as connection:
            connection.execute(schema.loose_folders.update().values(expires=1))

    for _ in range(2):
        queue(store)
        publish(store, store.leases.claim())
    storage.fault = lambda method, key: method == "DELETE" and "/m/1-" in key and fault
    store.registry.delete("m:1", Cause())
    let_time_pass()
    store.registry.delete("m:2", Cause())
    assert models() == [b"m:1"]
    storage.fault = lambda method, key: None
    let_time_pass()
    store.files.sweep()
    assert models() == []
