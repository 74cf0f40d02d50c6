"""Explanations beside shap, false alarms, replayed streams, and what monitoring costs."""

import itertools
import math
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import foldstack
from benchmarks.common import fresh_server, markdown, parser_of_parts, publish
from benchmarks.load import run_load
from benchmarks.serving import PAGE, least_seconds, requests_for
from benchmarks.tables import load_tables
from foldstack.arrays import Encoded, concatenated
from foldstack.evaluation.monitoring.drift import Watch
from foldstack.model import histograms
from foldstack.model.explanations import Explainer
from tests.support.samples import QUICK, as_rows
from tests.support.server import Server, as_file

EXPLAINED = ["titanic", "blood-transfusion", "concrete", "wine-quality"]
WITH_BACKGROUNDS = ["bank-marketing", "blood-transfusion", "sick", "segment", "wine-quality"]
WITH_BACKGROUNDS += ["diamonds", "employee-salaries", "chinese-shopping-reviews"]
EXPLAINED_ROWS, PERIODS, TRAINING_ROWS = 5, 200, 2000
STREAMS = {"census-employment": (20_000, 5000), "noaa-weather": (3650, 1825)}
"""The rows to train on, and those of each later period."""


def exact_shapley(answer, row, background, owners):
    """From the definition. `owners` has the column of each of the encoded row's numbers."""
    count = owners.max() + 1
    subsets = (np.arange(2**count)[:, None] >> np.arange(count)) & 1 == 1
    worth = np.array([answer(np.where(each[owners], row, background)).mean() for each in subsets])
    weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    without = [np.flatnonzero(~subsets[:, at]) for at in range(count)]
    return [
        weights[subsets[own].sum(axis=1)] @ (worth[own + 2**at] - worth[own])
        for at, own in enumerate(without)
    ]


def explanations(options):
    lines = [_explained(table) for table in load_tables(options.data, EXPLAINED)]
    header = ["Table", "Columns", "Off the sum", "Off the exact values", "Foldstack, ms a row"]
    header += ["shap's default: times as long", "Its permutations: times as long", "Their error"]
    publish(PAGE, "explanations", markdown(header, lines))


def _explained(table):
    import shap

    train, test = table.split()
    model = foldstack.train(train, table.target, task=table.task, time_limit=10, progress=False)
    predictor = model._trained.predictor
    predictor.sample = replace(predictor.sample, weights=None)  # shap takes no weights.
    rows, _ = predictor.encoder.encode(as_rows(test[:EXPLAINED_ROWS]), strict=False)
    widths, known = predictor.encoder.widths, predictor.sample.background
    encoded = concatenated([rows], predictor.encoder.text_inputs, known.texts)
    background, rows = known.matrix, encoded.matrix
    owners, both = np.repeat(np.arange(len(widths)), widths), np.vstack([background, rows])
    place = predictor.target.explained(predictor.score(encoded).outputs, None)[0][0]

    def answer(matrix):
        return predictor.score(Encoded(np.ascontiguousarray(matrix), encoded.texts)).outputs[
            :, place
        ]

    # shap sees one number for each column: the first row that has the same cell.
    cells = [np.nan_to_num(both[:, owners == at], nan=np.inf) for at in range(len(widths))]
    coded = np.column_stack([(c[:, None] == c).all(axis=2).argmax(axis=1) for c in cells]) * 1.0

    def with_shap(algorithm):
        explainer = shap.Explainer(
            lambda codes: answer(both[codes.astype(int)[:, owners], np.arange(len(owners))]),
            coded[: len(background)],
            algorithm=algorithm,
        )
        explainer(coded[-1:], silent=True)
        started = time.perf_counter()
        values = explainer(coded[len(background) :], silent=True).values
        return time.perf_counter() - started, values

    with threadpool_limits(1):
        ours = Explainer(predictor).explain(encoded)
        seconds = least_seconds(lambda: Explainer(predictor).explain(encoded), 3)
        exact = np.array([exact_shapley(answer, row, background, owners) for row in rows])
        (by_default, _), (permuting, permuted) = with_shap("auto"), with_shap("permutation")

    def error(values):
        return f"{np.linalg.norm(values - exact) / np.linalg.norm(exact):.1%}"

    off = np.abs(ours.bases + ours.contributions.sum(axis=1) - answer(rows)).max()
    figures = [f"{off:.0e}", error(ours.contributions), f"{seconds / len(rows) * 1000:.0f}"]
    figures += [f"{by_default / seconds:.1f}", f"{permuting / seconds:.1f}", error(permuted)]
    return [table.name, len(widths), *figures]


def background(options):
    lines = [_off_real_rows(table) for table in load_tables(options.data, WITH_BACKGROUNDS)]
    header = ["Table", "Invented background", "100 real rows, drawn at random"]
    publish(PAGE, "background", markdown(header, lines))


def _off_real_rows(table):
    train, test = table.split()
    model = foldstack.train(train, table.target, task=table.task, time_limit=10, progress=False)
    predictor = model._trained.predictor

    def against(count):
        some = as_rows(train.sample(min(count, len(train)), random_state=count))
        rows = predictor.encoder.encode(some, strict=False)[0]
        predictor.sample = replace(predictor.sample, background=rows, weights=None)
        return model.explain(test[:EXPLAINED_ROWS]).to_numpy()

    ours, drawn, real = model.explain(test[:EXPLAINED_ROWS]).to_numpy(), against(100), against(3000)
    errors = (np.linalg.norm(each - real) / np.linalg.norm(real) for each in (ours, drawn))
    return [table.name, *(f"{each:.1%}" for each in errors)]


def _generated(random, rows, columns):
    """Normal, skewed and mostly zero numbers, common and rare categories, and some gaps."""
    makers = [
        lambda: random.normal(size=rows),
        lambda: np.where(random.random(rows) < 0.03, np.nan, random.lognormal(size=rows)),
        lambda: random.poisson(0.3, rows) * 1.0,
        lambda: np.minimum(random.geometric(0.4, rows), 9).astype(str).astype(object) + "c",
        lambda: (random.zipf(1.5, rows) % 1000).astype(str).astype(object) + "z",
    ]
    return pd.DataFrame({f"x{at}": makers[at % len(makers)]() for at in range(columns)})


def _alarms(columns, seed, periods):
    """The shares for one model. A period's counts are drawn from those of 50,000 new rows."""
    random = np.random.default_rng(seed)
    frame = _generated(random, TRAINING_ROWS, columns)
    frame["y"] = frame.x0 + frame.x2 + random.logistic(size=len(frame)) > 0
    kinds = dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category")
    model = foldstack.train(frame, "y", recipe=QUICK, column_kinds=kinds, progress=False)
    predictor, new = model._trained.predictor, _generated(random, 50_000, columns)
    matrix = np.column_stack(
        [
            new[kind.column.name].map(kind.known_texts).fillna(-1)
            if kind.known_texts
            else new[kind.column.name]
            for kind in predictor.encoder.kinds
        ]
    )

    def bins_of(rows):
        values = predictor.monitored.of(rows, predictor.score(Encoded(rows)).outputs)
        return histograms.bins_of(values, predictor.sample.cuts, predictor.monitored.kinds)

    watch = Watch(predictor)

    def drifted(counts):
        return watch.measure(counts)[1]

    bins = bins_of(matrix)
    shares = histograms.counted(bins) / len(matrix)
    small = [histograms.counted(own) for own in np.split(bins[:, : 200 * periods], periods, axis=1)]
    large = [random.multinomial(100_000, shares) for _ in range(periods)]
    matrix[:, 0] += 0.5
    shifted = np.split(bins_of(matrix[: 1000 * periods]), periods, axis=1)
    named = [np.flatnonzero(drifted(histograms.counted(own))[:-1]).tolist() for own in shifted]
    false = [np.mean([drifted(counts).any() for counts in each]) for each in (small, large)]
    return *false, np.mean([0 in each for each in named]), np.mean([each == [0] for each in named])


def alarms(options):
    models, lines = 5, []
    for columns in (10, 200):
        shares = np.mean([_alarms(columns, seed, PERIODS // models) for seed in range(models)], 0)
        lines.append([columns, *(f"{share:.1%}" for share in shares)])
    header = ["Columns", "False alarms at 200 rows", "At 100,000", "Shift found", "And named alone"]
    publish(PAGE, "alarms", markdown(header, lines))


def streams(options):
    lines = []
    with fresh_server() as server:
        for name, (first, size) in STREAMS.items():
            (path,) = (options.data / "streams").glob(f"{name}.*")
            frame = pd.read_csv(path).drop(columns="year", errors="ignore")
            target = {"census-employment": "employed", "noaa-weather": "rain"}[name]
            model = server.train(frame[:first], target, time_limit=15)
            trained = next(e for e in model["leaderboard"] if e["kind"] == "stack")["metrics"]
            starts, content = (
                range(first, len(frame) - size + 1, size),
                server.export_model(model["id"]),
            )
            runs = pd.DataFrame(
                _replayed(server, content, frame[at : at + size], target) for at in starts
            )
            errors = (
                (runs.estimated - runs.realised).abs(),
                (trained["accuracy"] - runs.realised).abs(),
            )
            statuses = ", ".join(
                f"{n} {status}" for status, n in runs.status.value_counts().items()
            )
            figures = [f"{runs.off.max():.0e}", *(f"{each.mean():.3f}" for each in errors)]
            lines.append([name, f"{len(runs)} of {size:,} rows", *figures, statuses])
            print(runs, flush=True)
    header = ["Table", "Periods", "Realised less evaluated", "Error of the estimate"]
    publish(PAGE, "streams", markdown([*header, "Of assuming no change", "Statuses"], lines))


def _replayed(server, content, rows, target):
    """Through a copy of the model, so that no period has to be waited for."""
    name = f"period-{len(rows)}-{rows.index[0]}"
    server.import_model(content, name=name)
    sent = as_file(rows.drop(columns=target).assign(id=rows.index))
    server.post("/predict/file", files=sent, data={"model": name, "id_column": "id"})
    server.post(f"/models/{name}/labels", files=as_file(rows[[target]].assign(id=rows.index)))
    found = server.get(f"/models/{name}/monitoring").json()
    evaluated = server.evaluate(rows, name)["entries"][0]["metrics"]
    return {
        **{source: found[source]["accuracy"]["value"] for source in ("estimated", "realised")},
        "off": max(abs(score["value"] - evaluated[m]) for m, score in found["realised"].items()),
        "status": found["status"],
    }


WITHOUT_MONITORING = (
    "from foldstack.process import limit_library_threads; limit_library_threads();"
    "from foldstack.server.serving.recorder import Recorder; Recorder.note = lambda *_: None;"
    "from foldstack.cli import main; main()"
)


def cost(options):
    """A quick model shows the cost at its worst. The servers take turns, as the machine drifts."""
    (adult,) = load_tables(options.data, ["adult"])
    rows = adult.frame.drop(columns=adult.target)
    plain = requests_for("model", rows)
    with tempfile.TemporaryDirectory() as store:
        with Server(store) as server:
            server.train(adult.frame[:8000], adult.target, recipe=QUICK)
        with (
            Server(store, "--no-worker") as on,
            Server(store, "--no-worker", command=[sys.executable, "-c", WITHOUT_MONITORING]) as off,
        ):
            rates = []
            for turn in range(10):
                named = [plain[n % 1000] | {"ids": [f"{turn}-{n}"]} for n in range(30_000)]
                loads = (off, plain), (on, plain), (on, named)
                rates.append(
                    [run_load(f"{s.url}/predict", bodies, 16, 2).per_second for s, bodies in loads]
                )
            rates = np.array(rates[1:])
            losses = 1 - np.median(rates / rates[:, :1], axis=0)
        with Server(store, "--no-worker", remember_mb=64) as server:
            sizes = []
            for part in range(4):
                sent = rows.sample(250_000, replace=True).assign(
                    id=range(part * 250_000, (part + 1) * 250_000)
                )
                server.post(
                    "/predict/file", files=as_file(sent), data={"model": "model", "id_column": "id"}
                )
                server.get("/models/model/monitoring")
                sizes.append(
                    sum(f.stat().st_size for f in Path(store).glob("registry.sqlite*")) / 2**20
                )
    text = (
        f"With no monitoring, a quick model answers {np.median(rates[:, 0]):,.0f} one-row "
        f"requests a second over 16 connections. Counting costs {losses[1]:.1%} of them, and "
        f"logging every row {losses[2]:.1%} (medians of nine turns). With `REMEMBER_MB=64`, "
        f"the database has {', '.join(f'{size:.0f}' for size in sizes)} MiB after each quarter of "
        "a million more rows."
    )
    publish(PAGE, "monitoring-cost", text)


def shadow(options):
    """The loads take turns, and each shadow's work is over before the next begins."""
    (adult,) = load_tables(options.data, ["adult"])
    plain, lines = requests_for("model", adult.frame.drop(columns=adult.target)), []
    with tempfile.TemporaryDirectory() as store:
        with Server(store) as server:
            server.train(adult.frame[:8000], adult.target, recipe=QUICK)
            server.train(adult.frame[:8000], adult.target, time_limit=30)
            server.put("/models/model/aliases/alone", json={"version": 1})
            asked = {"version": 1, "challenger": {"version": 2}}
            server.put("/models/model/aliases/shadowed", json=asked)
        with Server(store, "--no-worker") as server:
            ids = itertools.count()

            def median_ms(alias, has_ids, connections):
                bodies = [plain[n % 1000] | {"model": f"model@{alias}"} for n in range(30_000)]
                bodies = [each | {"ids": [next(ids)]} for each in bodies] if has_ids else bodies
                load = run_load(f"{server.url}/predict", bodies, connections, 4)
                server.get("/models/model/aliases/shadowed/challenge").raise_for_status()
                return load.median_ms

            for connections in (1, 16):
                loads = ("alone", False), ("alone", True), ("shadowed", True)
                turns = np.array(
                    [[median_ms(*each, connections) for each in loads] for _ in range(6)]
                )[1:]
                added = np.median(turns[:, 2] / turns[:, 1]) - 1
                times = (f"{ms:.2f} ms" for ms in np.median(turns, axis=0))
                lines.append([connections, *times, f"{added:.0%}"])
    header = ["Connections", "No ID", "With an ID", "And a shadow", "The shadow adds"]
    publish(PAGE, "shadow", markdown(header, lines))


def main():
    parts = {
        part.__name__: part for part in (explanations, background, alarms, streams, cost, shadow)
    }
    options = parser_of_parts(__doc__, parts).parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
