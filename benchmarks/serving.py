"""How fast Foldstack answers, beside FastAPI with scikit-learn and MLServer, in one run."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import markdown, parser_of_parts, publish
from benchmarks.load import run_load
from benchmarks.peers import servers
from benchmarks.tables import load_tables
from foldstack.data.columns.encoder import Faults
from foldstack.runtime.graph import Node, Program, flatten
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store
from foldstack.settings import Settings
from foldstack.training.learners import FitInput
from foldstack.training.learners.lightgbm import LightGbm
from foldstack.training.validation.folds import k_folds
from tests.support.samples import as_rows, labelled
from tests.support.server import Server

PAGE = "benchmarks.md"


def least_seconds(call, repeats=5):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def requests_for(model, frame):
    return [{"model": model, "rows": [row]} for row in as_rows(frame[:1000])]


class Bench:
    def __init__(self, options):
        self.options, self.store = options, options.store.resolve()
        (adult,) = load_tables(options.data, ["adult"])
        self.train, test = adult.split()
        self.target = adult.target
        self.batch = test.drop(columns=adult.target)[:10_000]
        self.requests = requests_for("nair", self.batch)
        self.peer_file = self.store / "nair2022.joblib"
        if not self.peer_file.exists():
            self.fit(self.train[:8000])

    def fit(self, rows):
        with Server(self.store) as server:
            model = server.train(rows, self.target, name="nair", recipe={"preset": "nair2022"})
        (kept,) = self.store.glob(f"artifacts/models/nair/{model['version']}-*/out_of_fold.joblib")
        features, labels = rows.drop(columns=self.target), rows[self.target]
        inner = k_folds(labelled(rows, self.target)[1], 5, 0, shuffle=False)
        peer = servers.nair2022_in_scikit_learn(features, labels, joblib.load(kept), inner)
        joblib.dump(peer, self.peer_file)

    def load(self, url, bodies, connections):
        """The median of five runs."""
        run_load(url, bodies, 1, 2)
        runs = [run_load(url, bodies, connections, self.options.seconds) for _ in range(5)]
        return sorted(runs, key=lambda run: run.per_second)[2]

    def in_process(self, reference):
        """Seconds from 10,000 JSON rows to their probabilities, and those."""
        predictor = ModelCache(Store(Settings(store=self.store))).get(reference).predictor
        rows = as_rows(self.batch)
        with ThreadPoolExecutor(joblib.cpu_count()) as pool, threadpool_limits(1):

            def score():
                blocks = predictor.score_rows(rows, Faults(strict=False), pool)
                return np.concatenate([each.outputs for each in blocks])

            return least_seconds(score), score()

    def peers(self):
        def both(url, bodies):
            return [self.load(url, bodies, connections) for connections in (1, 16)]

        results = {}
        with Server(self.store, "--no-worker") as server:
            results["Foldstack"] = both(f"{server.url}/predict", self.requests)
        with servers.uvicorn_app("scikit_learn", self.peer_file) as url:
            results["FastAPI with scikit-learn"] = both(url, self.requests)
        tensors = [servers.inference_request(each["rows"][0]) for each in self.requests]
        for name, batching in {"MLServer": False, "MLServer with batching": True}.items():
            with servers.mlserver(self.options.mlserver, self.peer_file, batching) as url:
                results[name] = both(url, tensors)
        with servers.uvicorn_app("bare", "") as url:
            results["No model: bare ASGI with pydantic"] = both(url, self.requests)
        rows = [
            [name]
            + [
                cell
                for load, ours in zip(loads, results["Foldstack"], strict=True)
                for cell in (
                    f"{load.per_second:,.0f}" if load.per_second > 99 else f"{load.per_second:.1f}",
                    f"{load.p99_ms:.2f}",
                    f"{ours.per_second / load.per_second:.1f}",
                )
            ]
            for name, loads in results.items()
        ]
        columns = ("requests/s", "p99 ms", "our ratio")
        header = ["Server", *(f"{count} conn.: {c}" for count in (1, 16) for c in columns)]
        publish(PAGE, "peers", markdown(header, rows))

    def batches(self):
        peer = joblib.load(self.peer_file)
        theirs = least_seconds(lambda: peer.predict_proba(self.batch), 3)
        ours, answers = self.in_process("nair")
        gaps = np.abs(answers - peer.predict_proba(self.batch)).max(axis=1)
        text = (
            f"`nair2022` scores 10,000 rows in process in {ours * 1000:.0f} ms against "
            f"scikit-learn's {theirs * 1000:,.0f} ms: {theirs / ours:.1f} times as fast. "
            f"{(gaps <= 1e-6).sum():,} of the rows agree to 1e-6."
        )
        publish(PAGE, "batch", text)

    def lightgbm(self):
        """One booster, through its own `predict` and through the graph that it is exported to."""
        _, rows = labelled(self.train, self.target)
        categorical = np.array(rows.kinds) == "category"
        lines = []
        for trees, leaves in (100, 31), (1000, 31), (300, 255):
            fitted = LightGbm(n_estimators=trees, num_leaves=leaves).fit(
                FitInput(rows, categorical, 0)
            )
            source, batch = Node(), rows.matrix[:10_000]
            program = Program(flatten(fitted.export(source), [source]))
            ours, theirs = (
                least_seconds(partial(each, batch)) for each in (program, fitted.predict)
            )
            gap = np.abs(program(batch) - fitted.predict(batch)).max()
            times = (f"{seconds * 1000:.0f} ms" for seconds in (ours, theirs))
            lines.append([f"{trees:,}", leaves, *times, f"{theirs / ours:.1f}", f"{gap:.0e}"])
        header = ["Trees", "Leaves", "Foldstack", "LightGBM", "Times as fast", "Largest difference"]
        publish(PAGE, "lightgbm", markdown(header, lines))

    def seconds_to_ready(self):
        started = time.perf_counter()
        with Server(self.store, "--no-worker") as server:
            server.get("/health/ready").raise_for_status()
            return time.perf_counter() - started

    def resources(self):
        starts = sorted(self.seconds_to_ready() for _ in range(9))
        spread = f"{starts[4]:.1f} s (median of nine, from {starts[0]:.1f} to {starts[-1]:.1f} s)"
        rows = [["From start to ready, kernels and bytecode cached", spread]]
        with Server(self.store, "--no-worker") as server:
            server.get("/health/ready").raise_for_status()
            first = least_seconds(lambda: server.predict(**self.requests[0]), 1)
            rows.append(["First request, which loads the model", f"{first * 1000:.0f} ms"])
            idle = server.memory()
            rows.append(["Idle with that model and no worker", f"{idle / 1e6:.0f} MB"])
        publish(PAGE, "resources", markdown(["Measure", "Result"], rows))


def main():
    parser = parser_of_parts(__doc__, ["peers", "batches", "lightgbm", "resources"])
    parser.add_argument("--store", type=Path, required=True, help="a folder for the fitted models")
    parser.add_argument(
        "--mlserver", default="mlserver", help="its program, in its own environment"
    )
    parser.add_argument("--seconds", type=int, default=4)
    options = parser.parse_args()
    bench = Bench(options)
    for part in options.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
