"""The image's commands on the checkout's code, under the conditions of deploy/kubernetes."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.caching import _CacheLocator

from tests.support.confinement import confined
from tests.support.samples import QUICK, as_rows, member, mixed
from tests.support.server import Server, environment
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

DOCKERFILE = (ROOT / "Dockerfile").read_text()
HEALTH_CHECK, COMMAND = map(json.loads, re.findall(r"^\s*CMD (.*)", DOCKERFILE, re.MULTILINE))
COMPILING = re.search(r'^RUN python -c "(.*)"', DOCKERFILE, re.MULTILINE)[1]
SERVICE_VARIABLES = {
    "FOLDSTACK_SERVICE_HOST": "192.0.2.7",
    "FOLDSTACK_SERVICE_PORT": "80",
    "FOLDSTACK_SERVICE_PORT_HTTP": "80",
    "FOLDSTACK_PORT": "tcp://192.0.2.7:80",
    "FOLDSTACK_PORT_80_TCP": "tcp://192.0.2.7:80",
    "FOLDSTACK_PORT_80_TCP_PROTO": "tcp",
    "FOLDSTACK_PORT_80_TCP_PORT": "80",
    "FOLDSTACK_PORT_80_TCP_ADDR": "192.0.2.7",
}


@pytest.fixture(scope="module")
def image_kernels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for file in (ROOT / "service").rglob("*.nb[ic]"):  # These spare the test most of the compiling.
        own = folder / _CacheLocator.get_suitable_cache_subpath(str(file.parent))
        own.mkdir(exist_ok=True)
        shutil.copy(file, own)
    variables = {"NUMBA_CACHE_DIR": str(folder)}
    subprocess.run([sys.executable, "-c", COMPILING], env=os.environ | variables, check=True)
    return variables


def test_the_service_trains_and_predicts_with_the_kernels_of_the_image(image_kernels, tmp_path):
    store, temporary = tmp_path / "store", tmp_path / "temporary"
    store.mkdir()
    temporary.mkdir()
    env = image_kernels | SERVICE_VARIABLES | {"TMPDIR": str(temporary)}
    env |= {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    assert COMMAND == ["foldstack", "serve"]
    command = [*confined(store, temporary), Path(sys.executable).with_name("foldstack")]
    members = [*QUICK["members"], member("averaged_network"), member("symmetric_boosting")]
    options = {"command": command, "env": env, "api_keys": "key", "key": "key"}
    with Server(store, "--port", 0, "--workers", 2, **options) as server:
        model = server.train(mixed(200), recipe={"members": members, "folds": 2})
        assert len(server.probabilities(model["id"], as_rows(mixed(100)))) == 100
        check = [*confined(), sys.executable, *HEALTH_CHECK[1:]]
        port = server.http.base_url.port
        assert subprocess.run(check, env=environment(port=port)).returncode == 0
        log = server.log()
    assert f"data loaded from '{image_kernels['NUMBA_CACHE_DIR']}" in log
    assert "data saved" not in log


def test_the_health_check_asks_the_default_port_beside_a_service():
    stand_in = (
        "import http.client, sys; http.client.HTTPConnection = lambda *to: sys.exit(str(to)); "
    )
    command = [sys.executable, "-c", stand_in + HEALTH_CHECK[2]]
    result = subprocess.run(command, env=environment() | SERVICE_VARIABLES, capture_output=True)
    assert result.stderr == b"('127.0.0.1', 8000)\n"


def test_python_trains_from_a_read_only_installation(image_kernels, tmp_path):
    script = f"""
import os
before = dict(os.environ)
import foldstack
model = foldstack.train("examples/churn.csv", "churned", recipe={QUICK!r})
print(len(model.predict("examples/churn.csv")), dict(os.environ) == before)
"""
    env = environment() | image_kernels | SERVICE_VARIABLES | {"TMPDIR": str(tmp_path)}
    command = [*confined(tmp_path), sys.executable, "-c", script]
    assert subprocess.check_output(command, env=env, cwd=ROOT, text=True).split() == ["600", "True"]
    assert not list(tmp_path.rglob("*.nbc"))
