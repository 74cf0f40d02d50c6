"""This checkout beside an earlier one, in turns: accuracy, and requests a second."""

import argparse
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks.accuracy import geometric_mean, measure
from benchmarks.common import ROOT
from benchmarks.load import run_load
from benchmarks.serving import requests_for
from benchmarks.tables import load_tables
from tests.support.server import Server


def compare_accuracy(servers, options):
    ratios = []
    for table in load_tables(options.data, options.tables):
        earlier, ours = (measure(each, table, 0, options.limit)["loss"] for each in servers)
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


def main():
    measures = {"accuracy": compare_accuracy, "speed": compare_speed}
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
