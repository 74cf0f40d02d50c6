"""Starting the peers on loopback, each serving the same stack as Foldstack does."""

import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks.common import ROOT
from tests.support.server import Process, eventually, free_port


def nair2022_in_scikit_learn(features, labels, out_of_fold, inner_folds):
    """The members are fitted anew. The combiner takes Foldstack's out-of-fold predictions.

    The SVM is calibrated on Foldstack's inner folds, which keep copies of a row together.
    """
    numbers = list(features.select_dtypes("number"))
    columns = make_column_transformer(
        (StandardScaler(), numbers),
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            [name for name in features if name not in numbers],
        ),
    )
    matrix = columns.fit_transform(features)
    folds = list(map(tuple, inner_folds))  # MLServer's environment cannot unpickle our classes.
    members = {
        "svm": CalibratedClassifierCV(SVC(), cv=folds, ensemble=False),
        "mlp": MLPClassifier([1000], alpha=0.1, random_state=0),
        "random_forest": RandomForestClassifier(
            500, max_depth=10, min_samples_leaf=0.005, random_state=0
        ),
        "knn": KNeighborsClassifier(),
    }
    fitted = [(name, member.fit(matrix, labels)) for name, member in members.items()]
    stack = StackingClassifier(fitted, cv="prefit").fit(matrix, labels)
    stack.final_estimator_.fit(
        np.column_stack([out_of_fold[name][:, 1] for name in members]), labels
    )
    return make_pipeline(columns, stack)


def answers(url):
    try:
        return httpx.get(url, trust_env=False).status_code
    except httpx.TransportError:
        return None


@contextmanager
def running(process, url, probe):
    with process:
        eventually(probe, seconds=120)
        yield url


def uvicorn_app(factory, model_file):
    port = free_port()
    arguments = f"benchmarks.peers.apps:{factory}", "--factory", "--no-access-log"
    command = sys.executable, "-m", "uvicorn", "--host", "127.0.0.1", "--port", str(port)
    process = Process(*arguments, command=command, cwd=ROOT, env={"PEER_MODEL": str(model_file)})
    url = f"http://127.0.0.1:{port}/predict"
    return running(process, url, lambda: answers(url))


@contextmanager
def mlserver(program, model_file, batching):
    ports = {f"{name}_port": free_port() for name in ("http", "grpc", "metrics")}
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False, **ports}
    model = {
        "name": "nair",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": str(model_file)},
        **({"max_batch_size": 16, "max_batch_time": 0.01} if batching else {}),
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(json.dumps(model))
        base = f"http://127.0.0.1:{ports['http_port']}/v2/models/nair"
        process = Process("start", folder, command=[program], cwd=folder)
        with running(process, f"{base}/infer", lambda: answers(f"{base}/ready") == 200) as url:
            yield url


def inference_request(row):
    inputs = [
        {"name": name, "shape": [1, 1], "data": [value]}
        | (
            {"datatype": "BYTES", "parameters": {"content_type": "str"}}
            if isinstance(value, str)
            else {"datatype": "INT64"}
        )
        for name, value in row.items()
    ]
    outputs = [{"name": "predict_proba"}]
    return {"parameters": {"content_type": "pd"}, "inputs": inputs, "outputs": outputs}
