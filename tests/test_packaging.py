import subprocess
import sys
import sysconfig
from pathlib import Path

import joblib
import numpy as np
import pytest

from tests.support.samples import QUICK, as_rows, mixed
from tests.support.server import Server

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]
# Each has upper bounds on libraries that Foldstack needs too.
NEIGHBOURS = ["mlflow>=3.18", "autogluon.tabular>=1.6", "openapi-python-client>=0.29"]


def installed(package, site):
    subprocess.run(
        [*PIP, "install", "--no-deps", "--no-compile", "--target", site, package], check=True
    )
    return site


@pytest.mark.slow
def test_an_installation_from_git_has_every_committed_file_and_the_command(tmp_path):
    site = installed(f"git+{ROOT.as_uri()}", tmp_path / "site")
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD:service"]
    committed = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    found = [str(path.relative_to(site)) for path in site.glob("foldstack/**/*") if path.is_file()]
    assert sorted(found) == sorted(committed)
    assert (site / "bin" / "foldstack").is_file()


@pytest.mark.slow
def test_an_installed_copy_does_the_main_job_outside_the_checkout(tmp_path):
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    site = installed(*tmp_path.glob("*.whl"), tmp_path / "site")
    # -S leaves out the path file of the editable install, so only the copy can be imported.
    env = {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    command = sys.executable, "-S", str(site / "bin" / "foldstack")
    with Server(tmp_path / "store", command=command, cwd=tmp_path, env=env) as server:
        model = server.train(mixed(200), recipe=QUICK)
        assert server.predict("model", as_rows(mixed(3)))["model_id"] == model["id"]
        report = server.evaluate(mixed(100, seed=1), "model")
        assert "<svg" in server.get(f"/reports/{report['id']}/html").text


@pytest.mark.slow
def test_the_package_resolves_beside_a_data_scientists_tools():
    command = [sys.executable, "-m", "uv", "pip", "compile", "--python-version", "3.11"]
    result = subprocess.run(
        [*command, "--all-extras", ROOT / "pyproject.toml", "-"],
        input="\n".join(NEIGHBOURS),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    for neighbour in NEIGHBOURS:
        name = neighbour.partition(">=")[0].replace(".", "-")
        assert f"\n{name}==" in result.stdout


def test_a_stored_model_opens_with_joblib_and_numpy_alone(server, model, tmp_path):
    for library in (joblib, np, pytest.importorskip("cloudpickle")):
        folder = Path(library.__file__).parent
        (tmp_path / folder.name).symlink_to(folder)
    script = """
import importlib.util, sys
sys.path.insert(0, sys.argv[1])
import joblib
assert not any(map(importlib.util.find_spec, ["sklearn", "lightgbm", "foldstack"]))
print([member["name"] for member in joblib.load(sys.argv[2])["members"]])
"""
    (path,) = server.store.glob("artifacts/models/mixed/1-*/model.joblib")
    result = subprocess.run(
        [sys.executable, "-I", "-S", "-c", script, tmp_path, path], capture_output=True, text=True
    )
    assert result.stdout.strip() == "['logistic_regression', 'lightgbm']", result.stderr
