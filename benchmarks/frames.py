"""`model.predict` on frames, against a scikit-learn pipeline with an imputer and a scaler."""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import foldstack

COLUMNS, TRAINING_ROWS = 20, 5000
RECIPE = {"members": [{"algorithm": "logistic_regression"}]}


def table(rows, with_integers):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, COLUMNS))
    labels = np.where(values[:, :5].sum(axis=1) + random.normal(size=rows) > 0, "yes", "no")
    values[random.random(values.shape) < 0.01] = np.nan
    frame = pd.DataFrame(values).add_prefix("x")
    if with_integers:
        frame[["x18", "x19"]] = random.integers(0, 1000, (rows, 2))
    return frame, labels


def median_ms(calls, repeats):
    """The calls take turns, so that a busy moment slows them alike."""
    seconds = np.empty((repeats, len(calls)))
    for line in seconds:
        for at, call in enumerate(calls):
            started = time.perf_counter()
            call()
            line[at] = time.perf_counter() - started
    return np.median(seconds, axis=0) * 1000


def main():
    print("| Columns | Rows | Foldstack, ms | scikit-learn, ms | Ratio |")
    print("| --- " * 5 + "|")
    for with_integers in (False, True):
        frame, labels = table(200_000, with_integers)
        known = frame[:TRAINING_ROWS].assign(y=labels[:TRAINING_ROWS])
        model = foldstack.train(known, "y", recipe=RECIPE, progress=False)
        pipeline = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
        pipeline.fit(known.drop(columns="y"), known.y)
        for rows, repeats in ((frame[:1].copy(), 1000), (frame, 21)):
            calls = [partial(model.predict, rows), partial(pipeline.predict_proba, rows)]
            ours, theirs = median_ms(calls, repeats)
            kinds = "18 floats, 2 integers" if with_integers else "20 floats"
            print(f"| {kinds} | {len(rows):,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
