"""The preset `auto` on tables whose signal lies in ratios of their columns."""

import argparse
import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.accuracy import LIMIT, PAGE
from benchmarks.common import fresh_server, markdown, publish
from benchmarks.generated import SHAPES_OF_RATIOS, of_ratios

SEED = 100  # Nothing was tuned on its tables.
CASES = [*((shape, "classification") for shape in SHAPES_OF_RATIOS), ("steps", "regression")]


def our_loss(server, train, test, target, task):
    model = server.train(train, target, task=task, time_limit=LIMIT)
    entries = server.evaluate(test, model["id"])["entries"]
    return next(each for each in entries if each["id"] == model["id"])["metrics"][model["metric"]]


def lightgbm_loss(features, train, test, task):
    """The mean of five fold models, with the size of tree and the rounds that do best on them."""
    is_amount = task == "regression"
    fitted, actual = (each.y if is_amount else each.y == "True" for each in (train, test))
    params = {"objective": "l2" if is_amount else "binary", "learning_rate": 0.05, "verbosity": -1}
    runs = [
        lightgbm.cv(
            params | {"num_leaves": leaves, "colsample_bytree": 0.5},
            lightgbm.Dataset(features.loc[train.index].to_numpy(), fitted),
            3000,
            stratified=not is_amount,
            callbacks=[lightgbm.early_stopping(50, verbose=False)],
            return_cvbooster=True,
        )
        for leaves in (4, 16)
    ]
    best = min(runs, key=lambda run: next(iter(run.values()))[-1])["cvbooster"]
    predicted = np.mean(best.predict(features.loc[test.index].to_numpy()), axis=0)
    return (root_mean_squared_error if is_amount else log_loss)(actual, predicted)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder, lines = parser.parse_args().data / "ratios", []
    (entry,) = json.loads((folder / "manifest.json").read_text())
    frame = pd.read_csv(folder / entry["file"])
    is_train = frame.pop(entry["split_column"]) == "train"
    with fresh_server() as server:
        real = our_loss(server, frame[is_train], frame[~is_train], entry["target"], entry["task"])
        for shape, task in CASES:
            table, ratios = of_ratios(shape, task, SEED)
            train, test = table.split()
            ours = our_loss(server, train, test, "y", task)
            plain, told = (
                lightgbm_loss(features, train, test, task)
                for features in (table.frame.drop(columns="y"), ratios)
            )
            losses = (f"{each:.4f}" for each in (ours, plain, told))
            lines.append([f"{shape}, {task}", *losses, f"{ours / told:.3f}"])
    header = ["Effects", "Foldstack", "LightGBM", "LightGBM on the right ratios", "Ratio to that"]
    theirs = pd.read_csv(folder / "peers.csv").loss.min()
    note = f"\n\nOn the Polish companies, log loss is {real:.4f}, against AutoGluon's {theirs:.4f}."
    publish(PAGE, "ratios", markdown(header, lines) + note)


if __name__ == "__main__":
    main()
