"""One explicit recipe on Adult, with one and then two Dask workers, each pinned to a core."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.accuracy import job_seconds
from benchmarks.common import publish
from benchmarks.tables import load_tables
from tests.cluster.services import Dask
from tests.samples import member
from tests.server import Server

RECIPE = {
    "members": [
        member("random_forest", min_samples_leaf=10),
        member("lightgbm", n_estimators=300),
        member("logistic_regression"),
    ]
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    (adult,) = load_tables(parser.parse_args().data, ["adult"])
    seconds = []
    with tempfile.TemporaryDirectory() as store, Dask() as cluster:
        for core in (0, 1):
            cluster.add_worker(core)
            with Server(store, dask_scheduler=cluster.address) as server:
                job = server.finished(server.submit(adult.frame, adult.target, recipe=RECIPE))
                assert job["status"] == "succeeded", job
                seconds.append(job_seconds(job))
    one, two = seconds
    text = f"One worker takes {one:.1f} s and two take {two:.1f} s: {one / two:.2f} times as fast."
    publish("benchmarks.md", "dask", text)


if __name__ == "__main__":
    main()
