"""Whether scores hold on later rows and new groups, on real and on generated tables."""

import json
import warnings

import numpy as np
import pandas as pd

import foldstack
from benchmarks.common import RESULTS, markdown, parser_of_parts, publish
from benchmarks.tables import TRIVIAL, entries, load_tables
from tests.support.structured import SORTS, structured

LIMIT, SIMULATED_LIMIT, PLAIN_LIMIT = 15, 3, 20
# The seeds below these were used while the method was worked out.
SEEDS = range(2000, 2035)


def claims(model):
    """Return the expected value, low and high for each kind of rows."""
    info = model.info
    return {each.rows: dict(each.metrics[info.metric]) for each in info.expected}


def measured(model, rows, test):
    """Hold the claim for this kind of rows, or else the first, against the real score."""
    made, real = claims(model), model.evaluate(test).entries[0].metrics
    claim = made.get(rows) or next(iter(made.values()))
    return claim | {"real": real[model.info.metric], "coverage": real.get("coverage")}


def found_in(model):
    return {role: getattr(model.info.validation, role) for role in ("time_column", "group_column")}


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


def write_real(runs):
    rows = [
        [
            *(run.table, columns_of(run), f"{run.value:.3g} ({run.low:.3g} to {run.high:.3g})"),
            *(f"{run.real:.3g}", share(run.coverage)),
        ]
        for run in runs.itertuples()
    ]
    return markdown(["Table", "Found", "Expected loss", "Real", "Coverage"], rows)


def write_simulated(all_runs):
    rows = [
        [
            *(sort, f"`{kind}`", share(runs.is_right.mean()), f"**{share(held(runs).mean())}**"),
            *(f"{np.median(runs.high / runs.value) - 1:+.0%}", share(runs.coverage.mean())),
        ]
        for (sort, kind), runs in all_runs.groupby(["sort", "rows"], sort=False)
    ]
    header = ["Sort", "Rows", "Columns found", "Interval holds", "Its upper end", "Coverage"]
    return markdown(header, rows)


def write_plain(runs):
    found = [f"{run.table} ({columns_of(run)})" for run in runs.itertuples() if columns_of(run)]
    return f"Of {len(runs)} tables, a time or group column is found in {' and '.join(found)}."


PARTS = {
    "real": (real, write_real),
    "simulated": (simulated, write_simulated),
    "plain": (plain, write_plain),
}


def main():
    arguments = parser_of_parts(__doc__, PARTS).parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        run, write = PARTS[part]
        path = RESULTS / f"structure-{part}.csv"
        pd.DataFrame(run(arguments.data)).round(5).to_csv(path, index=False)
        publish("benchmarks.md", f"structure-{part}", write(pd.read_csv(path)))


if __name__ == "__main__":
    main()
