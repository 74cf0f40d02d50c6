"""This checkout beside an earlier one, in turns: accuracy, JSON rows, files and training."""

import argparse
import shutil
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.accuracy import geometric_mean, measure
from benchmarks.common import ROOT
from benchmarks.load import run_load
from benchmarks.serving import requests_for
from benchmarks.tables import load_tables
from tests.support.server import Server


def compare_accuracy(servers, options):
    ratios = []
    for table in load_tables(options.data, options.tables):
        earlier, ours = (measure(each, table, options.limit)["loss"] for each in servers)
        ratios.append(ours / earlier)
        print(f"{table.name}: log loss {earlier:.4f} earlier, {ours:.4f} now", flush=True)
    print(f"Log loss now, relative to earlier: {geometric_mean(ratios):.4f}")


def compare_speed(servers, options):
    (adult,) = load_tables(options.data, ["adult"])
    train, test = adult.split()
    for server in servers:
        server.train(train[:1000], adult.target, name="nair", recipe={"preset": "nair2022"})
    bodies = requests_for("nair", test.drop(columns=adult.target))
    for connections in (1, 16):
        turns = [
            [run_load(f"{each.url}/predict", bodies, connections, 1).per_second for each in servers]
            for _ in range(options.turns)
        ]
        earlier, ours = map(median, zip(*turns, strict=True))
        ratio = median(now / then for then, now in turns)
        print(f"{connections} connections: {earlier:.0f}/s earlier, {ours:.0f}/s now, {ratio:.3f}")


def compare_files(servers, options):
    """Training has a fixed recipe, since a preset takes its time limit however quick it is."""
    adult, reviews = load_tables(options.data, ["adult", "clothing-reviews"])
    for table, copies in ((adult, 5), (reviews, 1)):
        train, test = table.split()
        frame = pd.concat([test] * copies)
        files = {
            "CSV": frame.to_csv(index=False).encode(),
            "Parquet": frame.to_parquet(index=False),
        }
        recipe = {"members": [{"algorithm": name} for name in ("logistic_regression", "lightgbm")]}
        jobs = {
            "training": lambda server, train=train, table=table, recipe=recipe: server.train(
                train, table.target, name="fixed", recipe=recipe
            )
        }
        for kind, content in files.items():
            jobs[f"upload, {kind}"] = partial(post_file, "/datasets", content, {})
            jobs[f"scoring, {kind}"] = partial(
                post_file, "/predict/file", content, {"model": "fixed"}
            )
        for name, job in jobs.items():
            turns = [[seconds_of(job, each) for each in servers] for _ in range(options.turns // 2)]
            earlier, ours = map(median, zip(*turns, strict=True))
            ratio = median(now / then for then, now in turns)
            print(
                f"{table.name}, {name}: {earlier:.3f} s earlier, {ours:.3f} s now, {ratio:.2f}",
                flush=True,
            )


def post_file(path, content, fields, server):
    server.post(path, files={"file": ("table", content)}, data=fields).raise_for_status()


def seconds_of(job, server):
    started = time.perf_counter()
    job(server)
    return time.perf_counter() - started


def main():
    measures = {"accuracy": compare_accuracy, "speed": compare_speed, "files": compare_files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("earlier", type=Path, help="a checkout of the commit to compare with")
    parser.add_argument("--measures", nargs="*", choices=measures, default=measures)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--limit", type=int, default=60)
    parser.add_argument("--turns", type=int, default=15)
    options = parser.parse_args()
    with ExitStack() as stack:
        servers = []
        for checkout in (options.earlier, ROOT):
            stack.callback(shutil.rmtree, store := tempfile.mkdtemp())
            source = {"PYTHONPATH": str(checkout.resolve() / "service")}
            servers.append(stack.enter_context(Server(store, "--demo", env=source)))
        for name in options.measures:
            measures[name](servers, options)


if __name__ == "__main__":
    main()
