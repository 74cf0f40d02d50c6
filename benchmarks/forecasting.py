"""Forecasting: accuracy and coverage on public and generated series, random walks, and speed."""

import json
import socket
import statistics
import time
import warnings
from functools import partial
from http.client import HTTPResponse
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

import foldstack
from benchmarks.accuracy import PAGE, geometric_mean
from benchmarks.common import fresh_server, markdown, parser_of_parts, publish, watching_memory
from tests.support.series import long_table, mase, promoted, rare_sales, seasonal, split, walks

PEER = "autogluon-timeseries"
FEWEST_IN_A_TOTAL, WALKS = 5, 20
COVERAGES = {
    "steps": "Each step",
    "horizon": "Total over the horizon",
    "series": "Total over series",
}
GENERATED = {"series_column": "id", "time_column": "time", "target": "y", "known_ahead": []}


def measure(table, entry, limit=60):
    series, clock, target = entry["series_column"], entry["time_column"], entry["target"]
    horizon, ahead, season = entry["horizon"], entry["known_ahead"], entry["season"]
    past, later = split(table.sort_values([series, clock]), horizon, series)
    options = {"series_columns": [series], "known_ahead": ahead, "horizon": horizon}
    started = time.monotonic()
    model = foldstack.train(
        past, target, time_column=clock, time_limit=limit, progress=False, **options
    )
    seconds, future = time.monotonic() - started, later[[series, clock, *ahead]] if ahead else None

    def are_covered(history, by):
        own = later[later[series].isin(history[series])].rename(columns={target: "actual"})
        totals = own.groupby(by).actual.sum().reset_index()
        both = totals.merge(model.forecast(history, future, total_by=by), on=by)
        return both.actual.between(both.low, both.high)

    forecast = model.forecast(future=future)
    last_seasons = past.groupby(series).tail(season).groupby(series)[target]
    naive = np.concatenate([np.resize(own, horizon) for _, own in last_seasons])
    # Only series that end together have all their actuals at the same times.
    cohorts = [own for _, own in past.groupby(past.groupby(series)[clock].transform("max"))]
    cohorts = [own for own in cohorts if own[series].nunique() >= FEWEST_IN_A_TOTAL] or [past]
    return {
        "mase": mase(past, later, forecast, season, series, clock, target),
        "naive": mase(
            past, later, later[[series, clock]].assign(value=naive), season, series, clock, target
        ),
        "steps": are_covered(past, [series, clock]).mean(),
        "horizon": are_covered(past, [series]).mean(),
        "series": pd.concat([are_covered(own, [clock]) for own in cohorts]).mean(),
        "bias": forecast.value.sum() / later[target].sum() - 1,
        "seconds": seconds,
        "model": model,
    }


def public_sets(data):
    folder = data / "forecasting"
    for entry in json.loads((folder / "manifest.json").read_text()):
        yield entry, pd.read_csv(folder / entry["file"], parse_dates=[entry["time_column"]])


def coverage_table(runs):
    means = pd.DataFrame(runs.values())[[*COVERAGES, "bias"]].mean()
    rows = [
        [name, *(f"{run[each]:.1%}" for each in COVERAGES), f"{run['bias']:+.1%}"]
        for name, run in (runs | {"Mean": means}).items()
    ]
    return markdown(["Series", *COVERAGES.values(), "Forecast total over actual"], rows)


def accuracy(options):
    folder = options.data / "forecasting"
    peers = pd.read_csv(folder / "peers.csv").query("peer == @PEER").set_index("dataset").mase
    published = pd.read_csv(folder / "published.csv").sort_values("mase").groupby("dataset").first()
    runs, rows = {}, []
    for entry, table in public_sets(options.data):
        run = runs[name := entry["name"]] = measure(table, entry)
        best = ["", ""]
        if name in published.index:
            own = published.loc[name]
            best = [f"{own.mase:.4f} (`{own.peer}`)", f"{run['mase'] / own.mase:.3f}"]
        scores = f"**{run['mase']:.4f}**", f"{run['naive']:.4f}", f"{peers[name]:.4f}"
        rows.append(
            [name, *scores, f"{run['mase'] / peers[name]:.3f}", *best, f"{run['seconds']:.0f}"]
        )
    header = [
        "Series",
        "Foldstack",
        "Seasonal naive",
        PEER,
        "Ratio",
        "Best published",
        "Ratio",
        "Seconds",
    ]
    ratio = geometric_mean([run["mase"] / peers[name] for name, run in runs.items()])
    note = f"\n\nThe geometric mean of the ratios to AutoGluon is {ratio:.3f}."
    publish(PAGE, "forecasts", markdown(header, rows) + note)
    publish(PAGE, "forecast-coverage", coverage_table(runs))


def generated(options):
    """The seeds are not those that anything was tuned on."""
    sets = {
        "Daily, with promotions": (promoted(900, 200, 400), 14, 7, ["promo"]),
        "Working days": (long_table(seasonal(901, 100, 300, 5, common=0.04), freq="B"), 10, 5, []),
        "Every 15 minutes": (long_table(seasonal(902, 20, 2000, 96), freq="15min"), 96, 96, []),
        "Yearly": (long_table(seasonal(903, 500, 30, 1, 0.02), "1990-01-01", "YS"), 6, 1, []),
        "Rare sales": (rare_sales(904, 500, 300), 28, 7, []),
    }
    runs = {
        name: measure(
            table, GENERATED | {"horizon": steps, "season": season, "known_ahead": ahead}, 20
        )
        for name, (table, steps, season, ahead) in sets.items()
    }
    ratios = ", ".join(f"{run['mase'] / run['naive']:.2f}" for run in runs.values())
    note = f"\n\nIn that order, MASE is {ratios} of seasonal naive's."
    reports = (
        foldstack.train(
            walks(1000 + at, (1, 5, 30, 100)[at % 4]),
            "y",
            series_columns=["id"],
            horizon=7,
            time_limit=5,
            progress=False,
        ).report
        for at in range(WALKS)
    )
    wins = sum("beats the no-skill" in report.summary for report in reports)
    note += f" On {WALKS} tables of 1 to 100 random walks, the summary claims a win over the "
    note += f"naive forecast in {wins}."
    publish(PAGE, "forecasts-generated", coverage_table(runs) + note)


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def scale(options):
    table = long_table(seasonal(0, 10_000, 200, 7), freq="D")
    with fresh_server() as server, watching_memory(server) as memory:
        client = foldstack.Client(server.url)
        asked = {"series_columns": ["id"], "horizon": 14, "progress": False}
        training = seconds_of(lambda: client.train(table, "y", **asked))
        model = client.pull("model", include_training_rows=True)
        local = seconds_of(model.forecast)
        served = seconds_of(lambda: client.forecast("model", monitored=False))
        logged = seconds_of(lambda: client.forecast("model"))
    publish(
        PAGE,
        "forecast-scale",
        f"10,000 daily series of 200 points, with a horizon of 14, train in {training:.0f} s with "
        f"the default limit, upload included. The service's processes take at most "
        f"{max(memory) / 1e9:.1f} GB. Forecasting them all takes {local:.1f} s in Python and "
        f"{served:.1f} s over HTTP, or {logged:.1f} s if the 140,000 forecasts are also logged.",
    )


def latency(options):
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    table = long_table(seasonal(0, 200, 200, 7), freq="D")
    frame = table.rename(columns={"id": "unique_id", "time": "ds"})
    peer = MLForecast(
        LGBMRegressor(verbosity=-1, n_jobs=1),
        freq="D",
        lags=[1, 7, 14],
        lag_transforms={1: [RollingMean(7)]},
        date_features=["dayofweek"],
    ).fit(frame)
    rows, frames = table.assign(time=table.time.astype(str)), frame.set_index(table.id)
    ways = {
        "The stored history": (
            lambda name: {"series": {"id": name}},
            lambda name: partial(peer.predict, 14, ids=[name]),
        ),
        "200 rows in the request": (
            lambda name: {"history": rows[rows.id == name].to_dict("records")},
            lambda name: partial(peer.predict, 14, new_df=frames.loc[name].reset_index(drop=True)),
        ),
    }
    lines, halves = [], np.split(np.array(table.id.unique(), object), 2)
    with fresh_server() as server:
        server.train(table, name="model", series_columns=["id"], horizon=14)
        for (way, (fields, theirs)), names in zip(ways.items(), halves, strict=True):
            with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as connection:
                calls = [
                    [poster(connection, fields(name) | {"monitored": logs}) for name in names]
                    for logs in (False, True, True)
                ]
                unlogged, first, again, other = (
                    1000 * statistics.median(map(seconds_of, each))
                    for each in (*calls, list(map(theirs, names)))
                )
            ours = (f"{own:.2f} ({other / own:.0f})" for own in (first, again, unlogged))
            lines.append([way, f"{other:.1f}", *ours])
    header = ["From", "mlforecast, ms", "A new forecast, ms", "Asked again", "`monitored` off"]
    publish(PAGE, "forecast-latency", markdown(header, lines))


def poster(connection, fields):
    """Return a function that asks for a forecast, with no client library's time in the way."""
    body = json.dumps({"model": "model"} | fields)
    head = "POST /forecast HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()

    def post():
        connection.sendall(request)
        (reply := HTTPResponse(connection)).begin()
        assert b'"low"' in reply.read()

    return post


def main():
    warnings.simplefilter("ignore", UserWarning)
    parts = {part.__name__: part for part in (accuracy, generated, scale, latency)}
    options = parser_of_parts(__doc__, parts).parse_args()
    for part in options.parts:
        parts[part](options)


if __name__ == "__main__":
    main()
