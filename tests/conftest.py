import os
from pathlib import Path

import pytest
from hypothesis import settings

from foldstack.settings import limit_library_threads
from tests.server import Server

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
    from tests.samples import QUICK, mixed

    return server.train(mixed(400), name="mixed", recipe=QUICK)


@pytest.fixture(scope="session")
def data_dir():
    if not (folder := os.environ.get("FOLDSTACK_DATA_DIR")):
        pytest.skip("FOLDSTACK_DATA_DIR does not name a folder of public tables")
    return Path(folder)
