import os
from pathlib import Path

import pytest
from hypothesis import settings

from foldstack.process import limit_library_threads
from tests.support.server import Server

limit_library_threads()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test gives its models a name of its own."""
    with Server(tmp_path_factory.mktemp("store"), "--demo") as running:
        yield running


@pytest.fixture(scope="session")
def model(server):
    from tests.support.samples import QUICK, mixed

    return server.train(mixed(400), name="mixed", recipe=QUICK)


@pytest.fixture(scope="session")
def data_dir():
    if not (folder := os.environ.get("FOLDSTACK_DATA_DIR")):
        pytest.skip("FOLDSTACK_DATA_DIR does not name a folder of public tables")
    return Path(folder)


def pytest_collection_modifyitems(config, items):
    if "slow" not in config.option.markexpr:
        reason = "long, or needs Java, Node or other servers: `make test-slow` runs it"
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(scope="session")
def postgres():
    from tests.support.services import Postgres

    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def s3_server():
    from tests.support.services import S3

    with S3() as running:
        yield running


@pytest.fixture
def s3(s3_server, monkeypatch):
    for name, value in s3_server.env.items():
        monkeypatch.setenv(name, value)
    return s3_server
