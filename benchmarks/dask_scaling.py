"""One explicit recipe on Adult, with one and then two Dask workers, each pinned to a core."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.accuracy import job_seconds
from benchmarks.common import markdown, publish
from benchmarks.tables import load_tables
from tests.support.samples import QUICK, member, mixed
from tests.support.server import Server
from tests.support.services import Dask

RECIPE = {
    "members": [
        member("random_forest", min_samples_leaf=10),
        member("lightgbm", n_estimators=300),
        member("logistic_regression"),
    ]
}


def seconds_with(workers, table):
    with tempfile.TemporaryDirectory() as store, Dask() as cluster:
        for core in range(workers):
            cluster.add_worker(core)
        with Server(store, dask_scheduler=cluster.address) as server:
            server.train(mixed(200), recipe=QUICK)  # So that no process is timed while it starts.
            job = server.finished(server.submit(table.frame, table.target, recipe=RECIPE))
    assert job["status"] == "succeeded", job
    return job_seconds(job)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    (adult,) = load_tables(options.data, ["adult"])
    runs = [(seconds_with(1, adult), seconds_with(2, adult)) for _ in range(options.runs)]
    named = {**dict(enumerate(runs, 1)), "Median": map(median, zip(*runs, strict=True))}
    rows = [
        [n, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"] for n, (one, two) in named.items()
    ]
    publish("benchmarks.md", "dask", markdown(["Run", "One worker", "Two", "Speed-up"], rows))


if __name__ == "__main__":
    main()
