"""The preset `auto` on tables of amounts: its error, its intervals and its latency."""

import argparse
import math
from pathlib import Path

import pandas as pd

from benchmarks.accuracy import geometric_mean, job_seconds, one_row_ms
from benchmarks.common import RESULTS, fresh_server, markdown, publish
from benchmarks.tables import load_tables

PAGE = "benchmarks.md"
COVERAGE = 0.9


def measure(server, table, split=0):
    train, test = table.split(split)
    reply = server.submit(train, table.target, name=table.name, task="regression", time_limit=60)
    model, job = server.model_of(reply), server.finished(reply)
    stack = server.evaluate(test, model["id"])["entries"][0]
    (fifths,) = (curve["y"] for curve in stack["curves"] if curve["kind"] == "coverage")
    run = stack["metrics"] | {
        "dataset": table.name,
        "rows": len(table.frame),
        # Both the rows that set an interval's width and those that test it are samples.
        "margin": 1.96 * math.sqrt(COVERAGE * (1 - COVERAGE) * (1 / len(train) + 1 / len(test))),
        "worst_fifth": min(fifths),
        "seconds": job_seconds(job),
        "one_row_ms": one_row_ms(server, model["id"], test),
    }
    print(run, [member["name"] for member in model["recipe"]["members"]], flush=True)
    return run


def write_up(runs, peers):
    ratios = runs.rmse / peers["autogluon-medium"][runs.index]
    rows = [
        [
            *(name, f"{run.rows:,.0f}", f"**{run.rmse:.5g}**"),
            *(f"{peers[peer][name]:.5g}" for peer in ("autogluon-medium", "catboost")),
            *(f"{ratios[name]:.3f}", f"{run.seconds:.0f}", f"{run.one_row_ms:.2f}"),
        ]
        for name, run in runs.iterrows()
    ]
    header = ["Table", "Rows", "Foldstack", "autogluon-medium", "catboost", "Ratio to AutoGluon"]
    note = (
        f"\n\nThe geometric mean of the ratios is {geometric_mean(ratios):.3f}, and RMSE is lower "
        f"on {(ratios < 1).sum()} of the {len(runs)}. In the median table one row takes "
        f"{runs.one_row_ms.median():.2f} ms."
    )
    publish(PAGE, "regression", markdown([*header, "Seconds", "One row, ms"], rows) + note)

    theirs = pd.read_csv(RESULTS / "conformal.csv", index_col="dataset")
    ratios = runs.interval_score / theirs.interval_score
    rows = [
        [
            *(name, f"{run.coverage:.1%}", f"±{run.margin:.1%}", f"{run.worst_fifth:.1%}"),
            *(f"{theirs.coverage[name]:.1%}", f"{ratios[name]:.3f}"),
        ]
        for name, run in runs.iterrows()
    ]
    header = ["Table", "Coverage", "Sampling error", "Worst fifth", "MAPIE's coverage"]
    note = f"\n\nThe geometric mean of the ratios is {geometric_mean(ratios):.3f}."
    publish(PAGE, "intervals", markdown([*header, "Interval score over MAPIE's"], rows) + note)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    peers = pd.read_csv(data / "regression/peers.csv")
    with fresh_server() as server:
        tables = load_tables(data, list(peers.dataset.unique()))
        runs = pd.DataFrame([measure(server, table) for table in tables]).set_index("dataset")
    write_up(runs, peers.pivot(index="dataset", columns="peer").loss)


if __name__ == "__main__":
    main()
