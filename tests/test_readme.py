import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import environment

ROOT = Path(__file__).parent.parent


def typed(server, page, folder):
    """What each of the page's commands prints, in a folder with the checkout's examples."""
    (folder / "examples").symlink_to(ROOT / "examples")
    commands = {"curl": " --fail-with-body --silent", "foldstack": ""}
    lines = [x for x in (ROOT / page).read_text().splitlines() if x.split(" ")[0] in commands]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return [
        subprocess.run(
            line.replace("localhost:8000", server.url) + commands[line.split()[0]],
            shell=True,
            cwd=folder,
            env=environment(url=server.url) | {"PATH": path},
            stdout=subprocess.PIPE,
            check=True,
            text=True,
        ).stdout
        for line in lines
    ]


def test_the_readmes_curl_lines_work_as_typed(server, tmp_path):
    demo, job, prediction, scored, report = typed(server, "README.md", tmp_path)
    assert json.loads(demo)["predictions"][0]["label"] == "versicolor"
    assert json.loads(job)["model_id"] == "churn:1"
    assert json.loads(prediction)["predictions"][0]["label"] == "yes"
    assert json.loads(prediction)["warnings"] == []
    assert len(list(csv.DictReader(scored.splitlines()))) == json.loads(report)["row_count"]
    assert json.loads(report)["entries"][0]["metrics"]["roc_auc"] > 0.8


@pytest.mark.slow
def test_the_tutorial_goes_as_it_says(server, tmp_path):
    outputs = typed(server, "docs/tutorial.md", tmp_path)
    _, _, _, answer, why, _, before, _, after, *_, history = outputs[:14]
    retrained, _, _, sales, _, rents = outputs[14:]
    assert json.loads(answer)["model_id"] == "shop:1"
    assert "tickets" in why
    monitoring = server.get("/models/shop:1/monitoring").json()
    scored = list(csv.DictReader((tmp_path / "scored.csv").read_text().splitlines()))
    assert (monitoring["status"], monitoring["labelled_count"]) == ("ok", len(scored))
    accuracy = f"{monitoring['realised']['accuracy']['value']:.4f}"
    assert accuracy in after
    assert before != after
    assert "Too many false alarms" in history
    assert "shop:3 now challenges" in retrained
    last = server.get("/models/shop/history").json()["items"][0]
    assert (last["action"], last["previous_version"], last["version"]) == ("promote", 1, 3)
    assert "forward in time by 'week' and into whole groups by 'shop'" in sales
    new, old = (each["high"] - each["low"] for each in json.loads(rents)["predictions"])
    assert 0 < new < old
