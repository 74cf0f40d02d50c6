"""What a longer `time_limit` buys on large tables, and what it does to a leaderboard of noise."""

import numpy as np
import pandas as pd

from benchmarks.accuracy import PAGE, geometric_mean, measure
from benchmarks.common import (
    IMAGES,
    RESULTS,
    fresh_server,
    markdown,
    parser_of_parts,
    publish,
    pyplot,
)
from benchmarks.tables import load_tables

RUNS = RESULTS / "time_limits.csv"
PLOTTED = ["electricity", "amazon-employee-access"]
LARGE = [*PLOTTED, "adult", "bank-marketing", "online-shoppers"]
TABLES_BY_LIMIT = {10: PLOTTED, 60: LARGE, 300: LARGE}
SHUFFLED, SHUFFLES = ["blood-transfusion", "credit-g", "titanic"], 2


def large(options):
    """Each run replaces its own line of the results, so that the limits can be run apart."""
    runs = pd.read_csv(RUNS).to_dict("records") if RUNS.exists() else []
    with fresh_server() as server:
        for limit in options.limits:
            for table in load_tables(options.data, TABLES_BY_LIMIT[limit]):
                runs.append(measure(server, table, limit))
                latest = pd.DataFrame(runs).drop_duplicates(["dataset", "limit"], keep="last")
                latest.round(5).to_csv(RUNS, index=False)


def write_up(options):
    runs = pd.read_csv(RUNS).sort_values("limit")
    cells = runs.loss.map("{:.4f}".format) + runs.fit_seconds.map(" in {:,.0f} s".format)
    by_limit = runs.assign(cell=cells).pivot(index="dataset", columns="limit").loc[LARGE]
    header = ["Table", *(f"{limit:,} s" for limit in by_limit.cell)]
    losses, note = by_limit.loss.astype(float), ""
    if 300 in losses:
        ratio = geometric_mean(losses[300] / losses[60])
        note = f"\n\nLog loss at 300 s is {ratio:.3f} of that at 60 s."
    publish(PAGE, "limits", markdown(header, by_limit.cell.fillna("").itertuples()) + note)

    peers = pd.read_csv(options.data / "large/peers.csv").query("peer.str.startswith('autogluon')")
    figure, panels = pyplot().subplots(1, len(PLOTTED), figsize=(9, 3.6), layout="constrained")
    for name, axes in zip(PLOTTED, panels, strict=True):
        axes.plot("limit", "loss", "o-", data=runs[runs.dataset == name], label="Foldstack")
        for peer in peers[peers.dataset == name].itertuples():
            axes.plot(peer.limit, peer.loss, "s", label=peer.peer)
        axes.set(title=name, xscale="log", xlabel="Time limit, s", ylabel="Test log loss")
        axes.set_xticks(list(TABLES_BY_LIMIT), list(map(str, TABLES_BY_LIMIT)))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(IMAGES / "loss-against-time.png")


def noise(options):
    runs = []
    with fresh_server() as server:
        for limit in options.limits:
            for table in load_tables(options.data, SHUFFLED):
                for seed in range(SHUFFLES):
                    labels = np.random.default_rng(seed).permutation(table.frame[table.target])
                    frame = table.frame.assign(**{table.target: labels})
                    model = server.train(frame, table.target, time_limit=limit)
                    areas = {e["id"]: e["metrics"]["roc_auc"] for e in model["leaderboard"]}
                    runs.append((limit, areas[model["id"]], max(areas.values())))
                    print(table.name, *runs[-1], flush=True)
    means = pd.DataFrame(runs).groupby(0).mean()
    rows = [[f"{limit:,} s", *map("{:.3f}".format, own)] for limit, *own in means.itertuples()]
    publish(PAGE, "noise", markdown(["Limit", "The stack's AUC", "The highest AUC"], rows))


def main():
    parts = {part.__name__: part for part in (large, write_up, noise)}
    parser = parser_of_parts(__doc__, parts)
    limits = list(TABLES_BY_LIMIT)
    parser.add_argument("--limits", type=int, nargs="*", choices=limits, default=limits)
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
