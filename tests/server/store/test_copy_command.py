"""`foldstack copy` from a store that is damaged, read-only or from an earlier release."""

import shutil
import subprocess
from contextlib import closing

import pytest

from foldstack.errors import Conflict, DamagedArtifact
from foldstack.server.store import Store
from foldstack.server.store.copying import copy_store
from foldstack.server.store.database import SQLITE_FILE
from foldstack.server.store.history import Cause
from foldstack.settings import Settings
from tests.support.mounts import read_only
from tests.support.server import FOLDSTACK, environment
from tests.support.stored import publish, queue
from tests.support.tools import ROOT

RELEASED = ROOT / "tests/fixtures/format_1/store"


@pytest.fixture
def source(tmp_path):
    with closing(Store(Settings(store=tmp_path / "source"))) as store:
        for _ in range(3):
            queue(store)
            publish(store, store.leases.claim())
        yield store


def copy(folder, target):
    command = [*FOLDSTACK, "copy", "--store", folder, "--to-store", target]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


def model_file(folder, reference):
    with closing(Store(Settings(store=folder))) as store:
        return store.registry.locate(reference)[1].fetch("model")


@pytest.mark.slow
def test_damage_is_named_and_the_rest_is_copied(source, tmp_path):
    model_file(source.settings.store, "m:1").write_text("rotten")
    model_file(source.settings.store, "m:2").unlink()
    result = copy(source.settings.store, tmp_path / "copy")
    changed, lost = result.stderr.splitlines()[-2:]
    assert result.returncode == 1
    assert "m:1" in changed and "checksum" in changed
    assert "m:2" in lost and "missing" in lost
    assert model_file(tmp_path / "copy", "m:3").read_text() == "m:3"
    with pytest.raises(DamagedArtifact):
        model_file(tmp_path / "copy", "m:1")


def test_a_source_with_no_sound_file_leaves_the_target_empty(source, tmp_path):
    shutil.rmtree(source.settings.store / "artifacts")
    with closing(Store(Settings(store=tmp_path / "copy"))) as target:
        with pytest.raises(DamagedArtifact, match="Nothing was copied"):
            copy_store(source, target)
        assert target.registry.versions("m") == []


def test_a_delete_during_the_copy_is_not_taken_for_damage(source, tmp_path, monkeypatch):
    with closing(Store(Settings(store=tmp_path / "copy"))) as target:
        write = target.files.artifacts.write

        def delete_and_write(*arguments):
            if 3 in source.registry.versions("m"):
                source.registry.delete("m:3", Cause())
            return write(*arguments)

        monkeypatch.setattr(target.files.artifacts, "write", delete_and_write)
        with pytest.raises(Conflict, match="m:3 was deleted"):
            copy_store(source, target)
        assert copy_store(source, target).damage == []


@pytest.mark.slow
@pytest.mark.parametrize("state", ["closed", "open", "with only its log"])
def test_a_store_on_a_read_only_mount_is_restored(state, source, tmp_path):
    folder = source.settings.store
    if state == "closed":
        source.close()
    if state == "with only its log":
        folder = shutil.copytree(folder, tmp_path / "left", ignore=shutil.ignore_patterns("*-shm"))
    with read_only(folder, tmp_path / "mount") as mount:
        result = copy(mount, tmp_path / "copy")
    assert result.returncode == 0, result.stderr
    assert str(mount / SQLITE_FILE) in result.stdout
    assert model_file(tmp_path / "copy", "m").read_text() == "m:3"


@pytest.mark.slow
def test_an_earlier_releases_backup_is_restored_and_not_migrated(tmp_path):
    backup = shutil.copytree(RELEASED, tmp_path / "backup")
    result = copy(backup, tmp_path / "copy")
    assert result.returncode == 0, result.stderr
    assert (backup / SQLITE_FILE).read_bytes() == (RELEASED / SQLITE_FILE).read_bytes()
    with closing(Store(Settings(store=tmp_path / "copy"))) as restored:
        assert restored.registry.get("operators:1").version == 1
