"""Related tables: `python -m benchmarks.related PART [DATA [PYTHON]]`.

PART is `accuracy`, which with a PYTHON that has featuretools also times that, or `generated`,
`scale` or `latency`.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

import foldstack
from tests.support.related import (
    brought_along,
    by_name,
    card_payments,
    meter_readings,
    shoppers,
)
from tests.support.server import Server

PEER = Path(__file__).with_name("peers") / "featuretools_features.py"


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def scored(name, arguments, test, peer):
    model, seconds = timed(foldstack.train, **arguments, time_limit=60, progress=False)
    report, metric = model.evaluate(test, related=arguments["related"]), model.info.metric
    loss, expected = report.entries[0].metrics[metric], model.info.expected[-1].metrics[metric]
    line = {"table": name, "seconds": seconds, "loss": loss, "peer": peer, "of_peer": loss / peer}
    line |= {"features": len({name for each in model.info.related for name in each.features})}
    return model, line | {"expected_low": expected.low, "expected_high": expected.high}


def accuracy(data: Path, python: Path | None = None) -> Iterator[dict]:
    peers = pd.read_csv((folder := data / "related") / "peers.csv").groupby("dataset").loss.min()
    for each in json.loads((folder / "manifest.json").read_text()):
        table = pd.read_csv(folder / each["file"])
        is_test = table.pop(each["split_column"]) == "test"
        related = [dict(item) for item in each["related"]]
        for item in related:
            item["data"] = pd.read_csv(folder / item.pop("file"))
        asked = {key: each[key] for key in ("target", "task", "time_column")}
        asked |= {"data": table[~is_test], "related": related}
        model, line = scored(each["name"], asked, table[is_test], peers[each["name"]])
        line["feature_seconds"] = timed(model.features, table, related=related)[1]
        if python:
            output = subprocess.check_output([python, PEER, folder, json.dumps(each)])
            line |= {f"featuretools_{name}": value for name, value in json.loads(output).items()}
        yield line


def fixed_windows(main, time_column, item, tables):
    """Count, sum, mean, spread and category shares over usual windows, and the latest row."""
    rows = item["data"]
    for other in tables:
        rows = rows.merge(other["data"], on=other["on"], how="left")
    (when,) = rows.select_dtypes("datetime")
    few = [name for name in rows if name != item["on"] and rows[name].nunique() <= 12]
    numbers = rows.select_dtypes("number").drop(columns=item["on"])
    values = numbers.join(pd.get_dummies(rows[few].astype(str)).astype("float32"))
    asked = pd.DataFrame({"key": main[item["on"]].to_numpy(), "at": main[time_column].to_numpy()})
    pairs = asked.reset_index().merge(values.assign(key=rows[item["on"]], when=rows[when]))
    pairs["age"] = (pairs.pop("at") - pairs.pop("when")) / pd.Timedelta("1D")
    pairs = pairs[pairs.age > 0].drop(columns="key").sort_values("age").set_index("index")
    parts = [pairs.groupby(level=0).first()]
    for days in 7, 30, 90, 365, np.inf:
        own = pairs[pairs.age <= days].groupby(level=0)
        parts += [own.size(), own.mean(), own[list(numbers)].sum(), own[list(numbers)].std()]
    return pd.concat(parts, axis=1, ignore_index=True).reindex(asked.index)


def peer_loss(arguments, is_test):
    main, (item, *others) = arguments["data"].reset_index(drop=True), arguments["related"]
    own = main.drop(columns=[arguments["target"], arguments["time_column"], item["on"]])
    own = own.astype(dict.fromkeys(own.select_dtypes(exclude="number"), "category"))
    x = fixed_windows(main, arguments["time_column"], item, others).rename(columns=str).join(own)
    y = main[arguments["target"]]
    is_an_amount = y.nunique() > 2
    kind = lightgbm.LGBMRegressor if is_an_amount else lightgbm.LGBMClassifier
    model = kind(
        num_leaves=12, learning_rate=0.03, n_estimators=1000, colsample_bytree=0.5, verbose=-1
    )
    stops = ~is_test & (np.random.default_rng(0).random(len(y)) < 0.2)
    fits, stopping = ~is_test & ~stops, lightgbm.early_stopping(50, verbose=False)
    model.fit(x[fits], y[fits], eval_set=[(x[stops], y[stops])], callbacks=[stopping])
    if is_an_amount:
        return root_mean_squared_error(y[is_test], model.predict(x[is_test]))
    return log_loss(y[is_test], model.predict_proba(x[is_test]))


def generated() -> Iterator[dict]:
    for name, arguments in {
        "churn": shoppers(6000, 11),
        "spending": shoppers(5000, 12, spend=True),
        "card fraud": card_payments(2500, 13),
        "meter fraud": meter_readings(30_000, 14),
    }.items():
        table = arguments["data"]
        times = table[arguments["time_column"]]
        is_test = (times >= times.quantile(0.7)).to_numpy()
        is_test = np.arange(len(table)) % 10 < 3 if is_test.all() else is_test
        peer = peer_loss(arguments, is_test)
        yield scored(name, arguments | {"data": table[~is_test]}, table[is_test], peer)[1]


def _features_in_a_process(folder, size, form):
    """Return the seconds, and the peak memory of the whole process, in which the tables count."""
    model = foldstack.load(folder / "model.foldstack")
    paths = {n: folder / f"{n}-{size}" for n in ("customers", "orders", "products")}
    if form == "csv":
        tables = {name: f"{path}.csv" for name, path in paths.items()}
    else:
        tables = {name: pd.read_parquet(f"{path}.parquet") for name, path in paths.items()}
    main = tables.pop("customers")
    if form == "frames, 100 keys":
        main["customer_id"] %= 100
        tables["orders"]["customer_id"] %= 100
    model.features(
        pd.read_parquet(f"{paths['customers']}.parquet")[:1],
        related={k: pd.DataFrame({k: []}) for k in tables},
    )
    seconds = timed(model.features, main, related=tables)[1]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _write_tables(folder):
    for size in 10_000, 100_000:
        shop = shoppers(size, 21, cutoffs=(480,), rate=0.24)
        tables = by_name(shop)
        tables["orders"] = tables["orders"][: 50 * size]
        assert len(tables["orders"]) == 50 * size
        for name, frame in {"customers": shop["data"], **tables}.items():
            frame.to_parquet(folder / f"{name}-{size}.parquet")
            frame.to_csv(folder / f"{name}-{size}.csv", index=False)
    model, seconds = timed(foldstack.train, **shop | {"related": tables}, progress=False)
    model.save(folder / "model.foldstack")
    print(f"Training took {seconds:.0f} s for {len(model.info.importance)} features.", flush=True)


def scale() -> Iterator[dict]:
    def apart(work, *arguments):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(work, *arguments).result()

    with tempfile.TemporaryDirectory() as name:
        apart(_write_tables, folder := Path(name))
        for form in "frames", "frames, 100 keys", "csv":
            (small, _), (large, memory) = (
                np.median([apart(_features_in_a_process, folder, size, form) for _ in range(3)], 0)
                for size in (10_000, 100_000)
            )
            yield {
                "tables": form,
                "tenth": small,
                "seconds": large,
                "growth": large / small,
                "gigabytes": memory,
            }


def latency() -> Iterator[dict]:
    shop = shoppers(2000, 31, rate=0.2)
    tables, last = by_name(shop), shop["data"][-2000:].drop(columns="churned")
    earlier = tables["orders"][tables["orders"].ordered_at < last.cutoff.iloc[0]]
    busy = earlier.customer_id.value_counts().loc[lambda counts: counts >= 100].index[-1]
    orders = earlier[earlier.customer_id == busy][:100]
    products = tables["products"][tables["products"].product_id.isin(orders.product_id)]
    rows = brought_along(last[last.customer_id == busy], orders, products)
    rows[0]["products"] = json.loads(products.to_json(orient="records"))
    with tempfile.TemporaryDirectory() as store, Server(store) as server:
        with foldstack.Client(server.url) as client:
            features = len(client.train(**shop, progress=False).importance)
        seconds = [timed(server.predict, "model", rows)[1] for _ in range(2000)]
    median, tail = 1000 * np.quantile(seconds, [0.5, 0.99])
    yield {"columns": features, "median_ms": median, "99th_percentile_ms": tail}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"accuracy": accuracy, "generated": generated, "scale": scale, "latency": latency}
    found = pd.DataFrame(parts[sys.argv[1]](*map(Path, sys.argv[2:])))
    print(found.round(4).to_string(index=False))
    if "of_peer" in found:
        print("Geometric mean:", gmean(found.of_peer).round(4))
