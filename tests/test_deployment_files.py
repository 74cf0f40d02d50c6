import json
import os
import subprocess

import pytest

from tests.support.tools import ROOT, program

pytestmark = pytest.mark.slow


def compose(*options, keys=""):
    command = [
        program("docker-compose"),
        "-f",
        "docker-compose.yml",
        *options,
        "config",
        "--format",
        "json",
    ]
    env = os.environ | {"FOLDSTACK_API_KEYS": keys}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def test_hadolint_finds_nothing():
    result = subprocess.run(
        [program("hadolint"), "Dockerfile"], cwd=ROOT, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "")


def test_compose_publishes_only_on_loopback():
    services = json.loads(compose("--profile", "cluster").stdout)["services"]
    assert {"foldstack", "api-1", "api-2", "worker", "dask-worker"} <= set(services)
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {
        "127.0.0.1"
    }


def test_opening_the_port_takes_a_key():
    assert "set FOLDSTACK_API_KEYS" in compose("-f", "deploy/open.yml").stderr
    service = json.loads(compose("-f", "deploy/open.yml", keys="k").stdout)["services"]["foldstack"]
    assert [port.get("host_ip") for port in service["ports"]] == [None]


def test_a_dask_worker_has_a_memory_limit_that_ignores_the_cores_and_never_pauses():
    services = json.loads(compose("--profile", "cluster").stdout)["services"]
    command, variables = (services["dask-worker"][key] for key in ("command", "environment"))
    share = float(command[command.index("--memory-limit") + 1])
    assert 0.5 < share * services["dask-worker"]["deploy"]["replicas"] < 1
    assert variables.pop("DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE") == "False"
    assert variables == services["worker"]["environment"]


def test_the_kubernetes_manifests_fit_the_schema(tmp_path):
    def validate(*files):
        command = [program("kubernetes-validate"), "--strict", *files]
        return subprocess.run(command, capture_output=True, text=True)

    folder = ROOT / "deploy/kubernetes"
    result = validate(*folder.glob("*.yaml"))
    assert (result.returncode, result.stdout.count("INFO")) == (0, 3), result.stdout
    misspelt = tmp_path / "misspelt.yaml"
    misspelt.write_text((folder / "deployment.yaml").read_text().replace("startupP", "startUpP"))
    assert validate(misspelt).returncode != 0
