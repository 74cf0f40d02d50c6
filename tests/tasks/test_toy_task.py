"""A new task is one folder, of which no other file knows."""

import io
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import mean_absolute_error

from tests.support.samples import as_rows, mixed
from tests.support.server import Server, as_file

ENV = {"PYTHONPATH": str(Path(__file__).with_name("toy"))}
PROGRAM = """
import foldstack, pandas as pd
model = foldstack.train("train.csv", "y", task="share", preset="fast", time_limit=4, progress=False)
model.save("share.foldstack")
print(foldstack.load("share.foldstack").predict("new.csv").to_json(double_precision=15))
"""


def shares(rows, seed):
    frame = mixed(rows, seed=seed)
    return frame.assign(y=expit(2 * frame.a.fillna(0)))


@pytest.mark.slow
def test_a_task_in_one_folder_is_trained_stored_served_and_evaluated(tmp_path):
    known, new = shares(300, 0), shares(80, 1)
    known.to_csv(tmp_path / "train.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        cwd=tmp_path,
        env=os.environ | ENV,
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    local = pd.read_json(io.StringIO(done.stdout))
    assert mean_absolute_error(new.y, local.share) < 0.05
    np.testing.assert_allclose(local.lift, local.share / known.y.mean())

    with Server(tmp_path / "store", env=ENV) as server:
        server.import_model((tmp_path / "share.foldstack").read_bytes(), name="imported")
        served = server.predict("imported", as_rows(new))["predictions"]
        np.testing.assert_allclose(pd.DataFrame(served), local[["share", "lift"]], atol=1e-8)

        model = server.train(
            known, name="own", task="share", recipe={"preset": "fast"}, time_limit=3
        )
        assert (model["task"], model["metric"]) == ("share", "points")
        scored = server.post("/predict/file", files=as_file(new), data={"model": "own"})
        error = mean_absolute_error(new.y, pd.read_csv(io.BytesIO(scored.content)).share)
        report = server.evaluate(new, "own")
        assert report["entries"][0]["metrics"] == {"points": pytest.approx(100 * error)}
        assert "Points off" in server.get(f"/reports/{report['id']}/html").text
        assert server.get("/models/own/monitoring").json()["row_count"] == len(new)
