"""Several targets and tags: `python -m benchmarks.targets PART [DATA]`.

PART is `accuracy` or `generated` for the loss against peers and against separate models, `tags` for
100 tags on 20,000 texts, or `latency`.
"""

import json
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.special import expit
from scipy.stats import gmean
from sklearn import metrics
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler

import foldstack
from tests.support.samples import as_rows, words
from tests.support.server import Server

SECONDS = 60


def loss_of(model: foldstack.Model, test: pd.DataFrame) -> float:
    """Return the log loss, or the RMSE over the test rows' standard deviation."""
    scores = model.evaluate(test).entries[0].metrics
    return scores.get("loss") or scores.get("log_loss") or np.sqrt(1 - scores["r2"])


def compare(
    name: str, fitted: pd.DataFrame, test: pd.DataFrame, tasks: dict[str, str], peer: float
) -> dict:
    kinds = {k: "number" if task == "regression" else "category" for k, task in tasks.items()}
    started = time.monotonic()
    joint = foldstack.train(
        fitted, list(tasks), column_kinds=kinds, time_limit=SECONDS, progress=False
    )
    seconds, apart = time.monotonic() - started, []
    for target, task in tasks.items():
        own = fitted.drop(columns=[each for each in tasks if each != target])
        alone = foldstack.train(
            own, target, task=task, time_limit=SECONDS / len(tasks), progress=False
        )
        apart.append(loss_of(alone, test))
    loss = loss_of(joint, test)
    line = {"table": name, "seconds": seconds, "loss": loss, "peer": peer, "apart": np.mean(apart)}
    print(line, file=sys.stderr, flush=True)
    return line | {"of_peer": loss / peer, "of_apart": loss / line["apart"]}


def accuracy(data: Path) -> Iterator[dict]:
    peers = pd.read_csv(data / "targets" / "peers.csv").groupby("dataset").loss.min()
    for each in json.loads((data / "targets" / "manifest.json").read_text()):
        table = pd.read_csv(data / "targets" / each["file"])
        is_test = table.pop(each["split_column"]) == "test"
        tasks = dict.fromkeys(each["target"], each["task"])
        yield compare(each["name"], table[~is_test], table[is_test], tasks, peers[each["name"]])


def generated_table(
    seed: int, rows: int, count: int, kinds: str
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Its targets mix a few hidden factors, some smooth and some stepped, with one of their own."""
    random = np.random.default_rng(seed)
    width = int(random.integers(10, 50))
    x = random.normal(size=(rows, width)) @ (
        np.eye(width) + random.normal(size=(width, width)) / width
    )

    def factor() -> np.ndarray:
        a, b, c = x[:, random.choice(width, 3, replace=False)].T
        dense = x @ random.normal(size=width) / np.sqrt(width)
        values = [
            np.tanh(dense),
            np.sin(1.5 * a) + b * c / 2,
            (a > 0.3) * (b < 0.5) + c / 4,
            dense + a**2 / 3,
        ]
        return (own := values[random.integers(4)]) / own.std()

    shared = np.array([factor() for _ in range(max(2, count // 3))])
    table, tasks = pd.DataFrame(x.round(4)).add_prefix("x"), {}
    for at in range(count):
        signal = random.normal(size=len(shared)) @ shared / np.sqrt(len(shared)) + factor() / 2
        noisy = signal + random.uniform(0.4, 1.5) * random.normal(size=rows)
        if kinds[at % len(kinds)] == "r":
            table[f"y{at}"], tasks[f"y{at}"] = noisy.round(3) * 10 ** (at % 3), "regression"
        else:
            cuts = [random.uniform(0.5, 0.9)] if kinds[at % len(kinds)] == "b" else [0.3, 0.6, 0.85]
            labels = np.digitize(noisy, np.quantile(noisy, cuts))
            table[f"y{at}"], tasks[f"y{at}"] = [f"c{each}" for each in labels], "classification"
    return table, tasks


def better_peer(fitted: pd.DataFrame, test: pd.DataFrame, tasks: dict[str, str]) -> float:
    """Fit extra trees and a linear model for each target."""
    x, held, losses = fitted.drop(columns=list(tasks)), test.drop(columns=list(tasks)), []
    for name, task in tasks.items():
        if task == "regression":
            peers = (
                ExtraTreesRegressor(300, min_samples_leaf=2, n_jobs=2),
                RidgeCV(np.logspace(-2, 4)),
            )
        else:
            linear = LogisticRegressionCV(scoring="neg_log_loss", max_iter=500)
            peers = ExtraTreesClassifier(300, min_samples_leaf=2, n_jobs=2), linear
        for peer in (make_pipeline(StandardScaler(), each).fit(x, fitted[name]) for each in peers):
            if task == "regression":
                losses.append(np.sqrt(1 - metrics.r2_score(test[name], peer.predict(held))))
            else:
                losses.append(metrics.log_loss(test[name], peer.predict_proba(held)))
    return float(np.reshape(losses, (-1, 2)).mean(axis=0).min())


def generated(first_seed: int = 100) -> Iterator[dict]:
    shapes = (600, 8, "r"), (2000, 12, "b"), (5000, 6, "rbm"), (30_000, 3, "rb")
    for seed, (rows, count, kinds) in enumerate(shapes, first_seed):
        table, tasks = generated_table(seed, rows + 4000, count, kinds)
        fitted, test = table[:rows], table[rows:]
        yield compare(
            f"{rows} x {count} {kinds}", fitted, test, tasks, better_peer(fitted, test, tasks)
        )


def tagged_texts(count: int, tags: int = 100, seed: int = 0) -> pd.DataFrame:
    """Each text has a topic, tags that go with it, a few words of each tag, and common words."""
    random = np.random.default_rng(seed)
    vocabulary = np.array(words(random, 15_000))
    usual = 1 / np.arange(10, len(vocabulary) + 10)
    own_words, own_shares = random.integers(len(vocabulary), size=(tags, 40)), 1 / np.arange(1, 41)
    odds = random.normal(0, 1.3, (15, tags)) - 2.3 - 0.7 * np.log(np.arange(2, tags + 2))
    marks = random.random((count, tags)) < expit(odds[random.integers(15, size=count)])
    fillers, texts = random.choice(len(usual), (count, 20), p=usual / usual.sum()), []
    for own, filler in zip(marks, fillers, strict=True):
        chosen = list(filler[: random.integers(6, 21)])
        for tag in np.flatnonzero(own):
            chosen += [
                *random.choice(own_words[tag], random.poisson(1.8), p=own_shares / own_shares.sum())
            ]
        texts.append(" ".join(vocabulary[random.permutation(chosen)]))
    cells = [
        ";".join(f"tag{at:02}" for at in random.permutation(np.flatnonzero(own))) for own in marks
    ]
    return pd.DataFrame({"text": texts, "tags": cells})


def tags() -> Iterator[dict]:
    table, peak, is_done = tagged_texts(25_000), [0], threading.Event()
    fitted, test = table[:20_000], table[20_000:]

    def watch() -> None:
        while not is_done.wait(0.05):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            peak[0] = max(peak[0], sum(each.memory_info().rss for each in family))

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    model = foldstack.train(fitted, "tags", progress=False)
    cost = {"seconds": time.monotonic() - started, "gigabytes": peak[0] / 1e9}
    is_done.set()
    binarizer, answers = MultiLabelBinarizer(classes=model.info.classes), model.predict(test)
    taught, actual = (
        binarizer.fit_transform(each.tags.str.findall("[^;]+")) for each in (fitted, test)
    )

    def scores(chances: np.ndarray, predicted: np.ndarray) -> dict:
        found = {"log_loss": metrics.log_loss(actual.ravel(), chances.ravel())}
        found["average_precision"] = metrics.average_precision_score(actual, chances)
        found["hamming_loss"] = metrics.hamming_loss(actual, predicted)
        return found | {
            f"f1_{a}": metrics.f1_score(actual, predicted, average=a) for a in ("micro", "macro")
        }

    chances = answers.filter(like="probability_").to_numpy()
    yield {"model": "foldstack"} | scores(chances, binarizer.transform(answers.labels)) | cost
    for strength in 1, 10, 100:
        linear = OneVsRestClassifier(LogisticRegression(C=strength, max_iter=300))
        chances = (
            make_pipeline(TfidfVectorizer(), linear)
            .fit(fitted.text, taught)
            .predict_proba(test.text)
        )
        yield {"model": f"one-vs-rest, C={strength}"} | scores(chances, chances > 0.5)


def latency() -> Iterator[dict]:
    """Time one row for a model with ten targets, and for one with the first of them alone."""
    for kinds in "b", "r":
        table, tasks = generated_table(0, 3000, 10, kinds)
        row, line = table.drop(columns=list(tasks))[:1], {"targets": tasks["y0"]}
        alone = table.drop(columns=list(tasks)[1:])
        with tempfile.TemporaryDirectory() as store, Server(store) as server:
            for name, own, target in ("one", alone, "y0"), ("ten", table, list(tasks)):
                server.train(own, target, name=name, time_limit=SECONDS)
            with foldstack.Client(server.url) as client:
                local = {name: client.pull(name) for name in ("one", "ten")}
            rows, seconds = as_rows(row), {}
            for name in ["one", "ten"] * 1000:
                ways = partial(server.predict, name, rows), partial(local[name].predict, row)
                for way, ask in zip(("http", "python"), ways, strict=True):
                    started = time.perf_counter()
                    ask()
                    seconds.setdefault(f"{way}_{name}_ms", []).append(time.perf_counter() - started)
        yield line | {name: 1000 * np.median(own) for name, own in seconds.items()}


if __name__ == "__main__":
    part = {"accuracy": accuracy, "generated": generated, "tags": tags, "latency": latency}[
        sys.argv[1]
    ]
    found = pd.DataFrame(part(*map(Path, sys.argv[2:])))
    print(found.round(4).to_string(index=False))
    if "of_peer" in found:
        print("Geometric means:", gmean(found[["of_peer", "of_apart"]]).round(4))
