"""The control groups here are folders laid out as the kernel's are."""

from contextlib import closing

import pytest

from foldstack.server.store import Store
from foldstack.server.worker import control_groups
from foldstack.server.worker.control_groups import memory_groups
from foldstack.server.worker.worker import Worker, in_background
from foldstack.settings import MEBIBYTE, Settings
from tests.support.samples import QUICK, SLOW, mixed
from tests.support.server import Server

LIMIT = 1000 * MEBIBYTE
V1 = {
    "membership": "5:cpu:/other\n4:memory:/pod/box\n0::/",
    "system": "cgroup cgroup rw,memory",
    "limit_file": "memory.limit_in_bytes",
    "none": 9223372036854771712,
    "stat": "total_cache {cached}\ntotal_rss {held}\ntotal_shmem {shared}\n",
}
V2 = {
    "membership": "0::/pod/box",
    "system": "cgroup2 cgroup2 rw",
    "limit_file": "memory.max",
    "none": "max",
    "stat": "anon {held}\nfile {cached}\nshmem {shared}\n",
}


@pytest.fixture
def confine(tmp_path, monkeypatch):
    def confine(version, root="/", limited="pod/box"):
        """Gives a function that sets the shares of the limit that are in use."""
        mount = tmp_path / "groups"
        (mount / "pod/box").mkdir(parents=True)
        (tmp_path / "cgroup").write_text(version["membership"])
        (tmp_path / "mountinfo").write_text(f"9 1 0:3 {root} {mount} rw - {version['system']}\n")
        for name in ("", "pod", "pod/box"):
            limit = LIMIT if name == limited else version["none"]
            (mount / name / version["limit_file"]).write_text(f"{limit}\n")
        monkeypatch.setattr(control_groups, "_OWN_PROCESS", tmp_path)

        def use(held, shared=0, cached=0):
            shares = {"held": held, "shared": shared, "cached": cached}
            sizes = {name: int(share * LIMIT) for name, share in shares.items()}
            (mount / limited / "memory.stat").write_text(version["stat"].format(**sizes))

        return use

    return confine


@pytest.mark.parametrize("version", [V1, V2], ids=["v1", "v2"])
@pytest.mark.parametrize(("root", "limited"), [("/", "pod/box"), ("/", "pod"), ("/pod/box", "")])
def test_a_limit_is_found_and_cached_files_do_not_count(confine, version, root, limited):
    use = confine(version, root, limited)
    (group,) = memory_groups()
    assert group.limit == LIMIT
    use(held=0.8, cached=0.2)
    assert not group.is_nearly_full()
    use(held=0.8, shared=0.1)
    assert group.is_nearly_full()


@pytest.mark.parametrize("version", [V1, V2], ids=["v1", "v2"])
def test_without_a_limit_or_without_control_groups_there_is_none(confine, version, tmp_path):
    confine(version, limited=None)
    assert memory_groups() == []
    (tmp_path / "cgroup").unlink()
    assert memory_groups() == []


@pytest.mark.slow
def test_a_job_that_fills_its_container_fails_unless_it_has_a_limit_of_its_own(confine, tmp_path):
    use, folder = confine(V2), tmp_path / "store"
    use(held=0.5)
    with Server(folder, "--no-worker") as server:
        with closing(Store(Settings(store=folder))) as store, in_background(Worker(store)):
            reply = server.submit(mixed(2000), recipe=SLOW)
            server.reaches(reply.json(), "fitting")
            use(held=0.9)
            error = server.finished(reply)["error"]
        assert error["type"] == "urn:foldstack:problem:out-of-memory"
        assert "container's 1000 MiB" in error["detail"]
        settings = Settings(store=folder, max_job_memory_mb=2000)
        with closing(Store(settings)) as store, in_background(Worker(store)):
            assert server.train(mixed(200), recipe=QUICK)["id"] == "model:1"
