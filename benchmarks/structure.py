"""Whether scores hold on later rows and new groups, on real and on generated tables."""

import json
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean

import foldstack
from benchmarks.common import RESULTS, markdown, parser_of_parts, publish
from benchmarks.tables import TRIVIAL, entries, load_tables
from tests.support.structured import SORTS, structured

LIMIT, SIMULATED_LIMIT, PLAIN_LIMIT = 15, 3, 20
# The seeds below these were used while the method was worked out.
SEEDS = range(2000, 2035)


def claims(model):
    """Return the value, low and high by kind of rows. A release with no `expected` makes one."""
    info = model.info
    if hasattr(info, "expected"):
        return {each.rows: dict(each.metrics[info.metric]) for each in info.expected}
    (stack,) = (entry for entry in info.leaderboard if entry.kind == "stack")
    return {"similar": {"value": stack.metrics[info.metric], **dict(stack.intervals[info.metric])}}


def measured(model, rows, test):
    """Hold the claim for this kind of rows, or else the first, against the real score."""
    made, real = claims(model), model.evaluate(test).entries[0].metrics
    claim = made.get(rows) or next(iter(made.values()))
    return claim | {"real": real[model.info.metric], "coverage": real.get("coverage")}


def found_in(model):
    found = getattr(model.info, "validation", None)
    return {role: getattr(found, role, None) for role in ("time_column", "group_column")}


def real(data):
    folder = data / "structured"
    for entry in json.loads((folder / "manifest.json").read_text()):
        frame = pd.read_csv(folder / entry["file"])
        is_test = frame.pop(entry["split_column"]) == "test"
        options = {"task": entry["task"], "time_limit": LIMIT, "progress": False}
        model = foldstack.train(frame[~is_test], entry["target"], **options)
        yield {"table": entry["name"], **found_in(model), **measured(model, None, frame[is_test])}


def simulated(data, seeds=SEEDS, sorts=SORTS):
    for sort in sorts:
        for seed in seeds:
            table = structured(sort, seed)
            model = foldstack.train(table.train, "y", time_limit=SIMULATED_LIMIT, progress=False)
            is_right = list(found_in(model).values()) == [table.clock, table.key]
            for rows, test in table.to_come.items():
                run = {"sort": sort, "seed": seed, "rows": rows, "is_right": is_right}
                yield run | measured(model, rows, test)


def plain(data):
    folders = ("open", "papers", "text", "regression")
    names = [name for name, (folder, _) in entries(data).items() if folder.name in folders]
    for table in load_tables(data, [name for name in names if name not in TRIVIAL]):
        train, test = table.split()
        options = {"task": table.task, "time_limit": PLAIN_LIMIT, "progress": False}
        model = foldstack.train(train, table.target, **options)
        yield {"table": table.name, **found_in(model), **measured(model, "similar", test)}


def held(runs):
    return runs.real.between(runs.low, runs.high)


def columns_of(run):
    return ", ".join(f"`{each}`" for each in (run.time_column, run.group_column) if pd.notna(each))


def share(value):
    return "" if pd.isna(value) else f"{value:.0%}"


def write_real(ours, theirs):
    rows = [
        [
            *(run.table, columns_of(run), f"{run.value:.3g} ({run.low:.3g} to {run.high:.3g})"),
            *(f"{run.real:.3g}", share(run.coverage)),
            *(f"{old.value:.3g}", f"{old.real:.3g}", share(old.coverage)),
        ]
        for run, old in zip(ours.itertuples(), theirs.itertuples(), strict=True)
    ]
    header = ["Table", "Found", "Expected loss", "Real", "Coverage"]
    return markdown([*header, "Release: claimed", "Real", "Coverage"], rows)


def write_simulated(ours, theirs):
    rows = []
    for (sort, kind), runs in ours.groupby(["sort", "rows"], sort=False):
        old = theirs.loc[runs.index]
        rows.append(
            [
                *(sort, f"`{kind}`", share(runs.is_right.mean())),
                *(f"**{share(held(runs).mean())}**", share(held(old).mean())),
                f"{np.median(runs.high / runs.value) - 1:+.0%}",
                *(share(runs.coverage.mean()), share(old.coverage.mean())),
                f"{gmean(runs.real / old.real):.2f}",
            ]
        )
    header = ["Sort", "Rows", "Columns found", "Interval holds", "Release", "Its upper end"]
    return markdown([*header, "Coverage", "Release", "Real loss over the release's"], rows)


def write_plain(ours, theirs):
    ratios = ours.real / theirs.real
    found = [
        f"{run.table} ({columns_of(run)}, {ratio:.3f})"
        for run, ratio in zip(ours.itertuples(), ratios, strict=True)
        if columns_of(run)
    ]
    return (
        f"Over {len(ours)} tables the loss is {gmean(ratios):.3f} of the release's, from "
        f"{ratios.min():.3f} to {ratios.max():.3f}. Structure is found in {' and '.join(found)}."
    )


PARTS = {
    "real": (real, write_real),
    "simulated": (simulated, write_simulated),
    "plain": (plain, write_plain),
}


def main():
    parser = parser_of_parts(__doc__, PARTS)
    parser.add_argument("--release", action="store_true", help="PYTHONPATH leads to the release")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        run, write = PARTS[part]
        paths = [RESULTS / f"structure-{part}{end}.csv" for end in ("", "-release")]
        pd.DataFrame(run(arguments.data)).round(5).to_csv(paths[arguments.release], index=False)
        if all(path.exists() for path in paths):
            publish("benchmarks.md", f"structure-{part}", write(*map(pd.read_csv, paths)))


if __name__ == "__main__":
    main()
