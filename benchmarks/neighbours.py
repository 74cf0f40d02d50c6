"""Training beside two busy loops, and predicting beside a training."""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.accuracy import job_seconds
from benchmarks.common import fresh_server, markdown, publish
from benchmarks.load import run_load
from benchmarks.serving import requests_for
from benchmarks.tables import load_tables
from tests.support.server import codes

LIMIT = 10
BUSY_LOOP = "import time; end = time.time() + 120\nwhile time.time() < end: pass"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    tables = list(load_tables(parser.parse_args().data, ["vehicle", "students-dropout", "adult"]))
    rows = []
    with fresh_server() as server:
        with ExitStack() as loops:
            for _ in range(2):
                loops.callback(
                    loops.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_LOOP])).kill
                )
            for table in tables * 2:
                reply = server.submit(table.split()[0], table.target, time_limit=LIMIT)
                model, seconds = server.model_of(reply), job_seconds(server.finished(reply))
                said = "yes" if "cut_short" in codes(model) else "no"
                rows.append([table.name, f"{seconds:.1f} s", len(model["recipe"]["members"]), said])
        train, test = tables[-1].split()
        bodies, url = (
            requests_for("model", test.drop(columns=tables[-1].target)),
            f"{server.url}/predict",
        )
        idle = run_load(url, bodies, 1, 5)
        server.reaches(server.submit(train, tables[-1].target, name="other").json(), "fitting")
        busy = run_load(url, bodies, 1, 10)
    text = (
        f"\n\nWith no loops, one row to the Adult model has a p99 of {idle.p99_ms:.1f} ms, and of "
        f"{busy.p99_ms:.1f} ms while a job trains. Requests a second go from "
        f"{idle.per_second:,.0f} to {busy.per_second:,.0f}."
    )
    header = ["Table", "Took", "Members", "Says that time cut it short"]
    publish("benchmarks.md", "neighbours", markdown(header, rows) + text)


if __name__ == "__main__":
    main()
