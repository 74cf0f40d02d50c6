"""The preset `auto` on the benchmark tables, through the HTTP API, beside the peers' figures."""

import argparse
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import IMAGES, RESULTS, fresh_server, markdown, publish, pyplot
from benchmarks.tables import load_tables
from tests.server import Server

OURS = RESULTS / "accuracy.csv"
RERUN = "autogluon-medium, rerun"
RIVALS = ["autogluon-best-v150", "autogluon-medium", RERUN]


def job_seconds(job):
    ended, started = (datetime.fromisoformat(job[name]) for name in ("finished_at", "started_at"))
    return (ended - started).total_seconds()


def measure(server, table, split, limit):
    train, test = table.split(split)
    reply = server.submit(train, table.target, name=f"{table.name}-{limit}", time_limit=limit)
    model, job = server.model_of(reply), server.finished(reply)
    scores = {
        entry["id"]: entry["metrics"] for entry in server.evaluate(test, model["id"])["entries"]
    }
    board = {entry["id"]: entry for entry in model["leaderboard"]}
    best = next(id_ for id_, entry in board.items() if entry["kind"] == "member")
    return {
        "dataset": table.name,
        "limit": limit,
        "split": split,
        "rows": len(table.frame),
        "log_loss": scores[model["id"]]["log_loss"],
        "accuracy": scores[model["id"]]["accuracy"],
        "best_member": scores[best]["log_loss"],
        "leaderboard": board[model["id"]]["metrics"]["log_loss"],
        "fit_seconds": job_seconds(job),
        "members": " ".join(member["name"] for member in model["recipe"]["members"]),
    }


def geometric_mean(ratios):
    return float(np.exp(np.log(ratios).mean()))


def write_up(data):
    runs = pd.read_csv(OURS).query("split == 0")
    ours = runs.query("limit == 60").set_index("dataset")
    rerun = pd.read_csv(RESULTS / "autogluon.csv").query("peer == 'autogluon-medium'")
    peers = pd.concat([pd.read_csv(data / "peers.csv"), rerun.assign(peer=RERUN)])
    peers = {
        name: each.set_index("dataset").loc[ours.index] for name, each in peers.groupby("peer")
    }

    rows = [
        [
            name,
            f"{run.rows:,}",
            f"**{run.log_loss:.4f}**",
            *(f"{peers[rival].log_loss[name]:.4f}" for rival in RIVALS),
            f"{run.best_member:.4f}",
            f"{run.leaderboard:.4f}",
            f"{run.accuracy:.4f}",
            f"{run.fit_seconds:.0f}",
        ]
        for name, run in ours.iterrows()
    ]
    header = ["Table", "Rows", "Foldstack", *RIVALS, "Our best member", "Our leaderboard"]
    publish("benchmarks.md", "accuracy", markdown([*header, "Accuracy", "Seconds"], rows))

    losses = {name: peer.log_loss for name, peer in peers.items()} | {
        "our best member": ours.best_member
    }
    rows = [
        [
            name,
            f"{geometric_mean(ours.log_loss / loss):.3f}",
            f"{(ours.log_loss < loss).sum()} of {len(ours)}",
            f"{ours.accuracy.mean():.4f} / {peers[name].accuracy.mean():.4f}"
            if name in peers
            else "",
            ", ".join(ours.index[ours.log_loss >= loss]),
        ]
        for name, loss in losses.items()
    ]
    header = [
        "Against",
        "Log loss ratio",
        "Tables won",
        "Mean accuracy, ours / theirs",
        "We lose on",
    ]
    drift = (ours.leaderboard / ours.log_loss - 1).abs().median()
    note = f"\n\nIn the median, the leaderboard's log loss is {drift:.1%} from the test log loss."
    publish("benchmarks.md", "accuracy-summary", markdown(header, rows) + note)

    rows = [
        [
            f"{limit} s",
            len(run),
            f"{geometric_mean(run.set_index('dataset').log_loss / ours.log_loss[run.dataset]):.3f}",
            f"{run.fit_seconds.max():.1f} s",
            f"{run.query('rows < 1500').fit_seconds.max():.1f} s",
        ]
        for limit, run in runs.groupby("limit")
    ]
    header = [
        "Limit",
        "Tables",
        "Log loss, relative to 60 s",
        "Longest job",
        "Longest under 1,500 rows",
    ]
    publish("benchmarks.md", "limits", markdown(header, rows))
    plot(runs, peers)


def plot(runs, peers):
    figure, axes = pyplot().subplots(figsize=(7.5, 4), layout="constrained")
    yardstick = peers["autogluon-best-v150"].log_loss

    def point(results):
        return results.fit_seconds.mean(), geometric_mean(results.log_loss / yardstick)

    whole = {
        n: r.set_index("dataset") for n, r in runs.groupby("limit") if len(r) == len(yardstick)
    }
    axes.plot(*zip(*map(point, whole.values()), strict=True), "o-", color="#1d4ed8")
    labelled = {f"Foldstack, {limit} s": run for limit, run in whole.items()} | peers
    for name, results in labelled.items():
        axes.plot(*point(results), "o", color="#64748b" if name in peers else "#1d4ed8")
        below = name == RERUN or name.endswith("60 s")
        axes.annotate(
            name, point(results), (0, -14 if below else 7), textcoords="offset points", ha="center"
        )
    axes.set(xlabel="Mean seconds to train", ylabel="Log loss, relative to AutoGluon's best preset")
    axes.margins(0.15)
    figure.savefig(IMAGES / "loss-against-time.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--limits", type=int, nargs="*", default=[10, 60, 300])
    parser.add_argument("--splits", type=int, nargs="*", default=[0], help="the peers used split 0")
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--store", help="keep the models here, for benchmarks.serving")
    parser.add_argument("--out", type=Path, default=OURS)
    options = parser.parse_args()
    results = pd.read_csv(options.out).to_dict("records") if options.out.exists() else []
    with Server(options.store) if options.store else fresh_server() as server:
        for limit in options.limits:
            for table in load_tables(options.data, options.tables):
                for split in options.splits:
                    results.append(measure(server, table, split, limit))
                    print(
                        *pd.Series(results[-1]).map(
                            lambda v: f"{v:.4f}" if isinstance(v, float) else v
                        ),
                        flush=True,
                    )
                    latest = pd.DataFrame(results).drop_duplicates(
                        ["dataset", "limit", "split"], keep="last"
                    )
                    latest.round(5).to_csv(options.out, index=False)
    if options.out == OURS:
        write_up(options.data)


if __name__ == "__main__":
    main()
