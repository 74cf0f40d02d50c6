"""The preset `auto` on the held-out tables, through the HTTP API, beside AutoGluon."""

import argparse
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import RESULTS, fresh_server, markdown, publish
from benchmarks.load import run_load
from benchmarks.tables import held_out_classes, load_tables
from tests.support.samples import as_rows, member

PAGE = "benchmarks.md"
LIMIT = 60


def job_seconds(job):
    ended, started = (datetime.fromisoformat(job[name]) for name in ("finished_at", "started_at"))
    return (ended - started).total_seconds()


def measure(server, table, limit, split=0):
    train, test = table.split(split)
    name = f"{table.name}-{limit}"
    reply = server.submit(train, table.target, name=name, task=table.task, time_limit=limit)
    model, job = server.model_of(reply), server.finished(reply)
    scores = {
        entry["id"]: entry["metrics"] for entry in server.evaluate(test, model["id"])["entries"]
    }
    board = {entry["id"]: entry for entry in model["leaderboard"]}
    best = next(id_ for id_, entry in board.items() if entry["kind"] == "member")
    run = {
        "dataset": table.name,
        "limit": limit,
        "rows": len(table.frame),
        "loss": scores[model["id"]][model["metric"]],
        "best_member": scores[best][model["metric"]],
        "leaderboard": board[model["id"]]["metrics"][model["metric"]],
        "member_on_leaderboard": board[best]["metrics"][model["metric"]],
        "fit_seconds": job_seconds(job),
        "members": " ".join(member["name"] for member in model["recipe"]["members"]),
    }
    print(
        *(f"{each:.5g}" if isinstance(each, float) else each for each in run.values()), flush=True
    )
    return run


def beside_a_logistic_regression(server, model, table):
    """One row's latency through the model and through a logistic regression, in five turns."""
    train, test = table.split()
    recipe = {"members": [member("logistic_regression")]}
    simple = server.train(train, table.target, name="simple", task=table.task, recipe=recipe)["id"]
    rows = test.drop(columns=table.target)
    turns = [[one_row_ms(server, each, rows, 1) for each in (model, simple)] for _ in range(5)]
    return dict(zip(["one_row_ms", "logistic_ms"], np.median(turns, axis=0), strict=True))


def one_row_ms(server, model, frame, seconds=2):
    """The median over one connection."""
    bodies = [{"model": model, "rows": [row]} for row in as_rows(frame[:300])]
    server.predict(**bodies[0])
    return run_load(f"{server.url}/predict", bodies, 1, seconds).median_ms


def geometric_mean(ratios):
    return float(np.exp(np.log(ratios).mean()))


def write_up(runs):
    ours = runs.set_index("dataset")
    peers = pd.read_csv(RESULTS / "autogluon.csv").pivot(index="dataset", columns="peer")
    theirs = peers.log_loss.loc[ours.index]
    ratios = ours.loss / theirs.min(axis=1)
    over_member, over_logistic = ours.loss / ours.best_member, ours.one_row_ms / ours.logistic_ms
    rows = [
        [
            *(name, f"{run.rows:,}", f"**{run.loss:.4f}**"),
            *(f"{loss:.4f}" for loss in theirs.loc[name]),
            *(f"{ratios[name]:.3f}", f"{over_member[name]:.3f}"),
            *(f"{run.fit_seconds:.0f}", f"{run.one_row_ms:.2f}", f"{over_logistic[name]:.2f}"),
        ]
        for name, run in ours.iterrows()
    ]
    header = ["Table", "Rows", "Foldstack", *theirs, "Ratio to the better"]
    header += ["Ratio to our best member", "Seconds", "One row, ms", "Ratio to logistic"]
    publish(PAGE, "accuracy", markdown(header, rows))

    rivals = {"The better preset on each table": ratios}
    rivals |= {f"`{peer}`": ours.loss / theirs[peer] for peer in theirs}
    rivals |= {"Our best member": over_member}
    rows = [
        [name, f"{geometric_mean(each):.3f}", f"{(each < 1).sum()} of {len(each)}"]
        for name, each in rivals.items()
    ]
    note = (
        f"\n\nThe longest of the {len(runs)} jobs took {runs.fit_seconds.max():.1f} s. In the "
        f"median table one row takes {ours.one_row_ms.median():.2f} ms over HTTP, which is "
        f"{over_logistic.median():.2f} times a logistic regression's time. The "
        f"leaderboard's log loss is {geometric_mean(runs.leaderboard / runs.loss):.3f} of the test "
        f"log loss for the stack, and "
        f"{geometric_mean(runs.member_on_leaderboard / runs.best_member):.3f} for its best member."
    )
    header = ["Against", "Log loss ratio", "Tables won"]
    publish(PAGE, "accuracy-summary", markdown(header, rows) + note)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, runs = parser.parse_args().data, []
    with fresh_server() as server:
        for table in load_tables(data, held_out_classes(data)):
            runs.append(measure(server, table, LIMIT))
            runs[-1] |= beside_a_logistic_regression(server, f"{table.name}-{LIMIT}", table)
    pd.DataFrame(runs).round(5).to_csv(RESULTS / "accuracy.csv", index=False)
    write_up(pd.DataFrame(runs))


if __name__ == "__main__":
    main()
