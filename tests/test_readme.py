import csv
import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_readmes_curl_lines_work_as_typed(server):
    lines = [x for x in (ROOT / "README.md").read_text().splitlines() if x.startswith("curl ")]
    address = server.url.removeprefix("http://")
    replies = [
        subprocess.run(
            line.replace("localhost:8000", address) + " --fail-with-body --silent",
            shell=True,
            cwd=ROOT,
            capture_output=True,
            check=True,
            text=True,
        ).stdout
        for line in lines
    ]
    demo, job, prediction, scored, report = replies
    assert json.loads(demo)["predictions"][0]["label"] == "versicolor"
    assert json.loads(job)["model_id"] == "churn:1"
    assert json.loads(prediction)["predictions"][0]["label"] == "yes"
    assert json.loads(prediction)["warnings"] == []
    assert len(list(csv.DictReader(scored.splitlines()))) == json.loads(report)["row_count"]
    assert json.loads(report)["entries"][0]["metrics"]["roc_auc"] > 0.8
