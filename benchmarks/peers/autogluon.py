"""AutoGluon on the held-out tables. Run it with the Python of its own environment."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn.metrics import log_loss

from benchmarks.tables import held_out_classes, load_tables

PRESETS = {"autogluon-medium": "medium_quality", "autogluon-best-v150": "best_quality_v150"}


def median_ms(call, arguments):
    times = []
    for argument in arguments:
        started = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def measure(table, peer, seconds):
    train, test = table.split()
    rows = test.drop(columns=table.target)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        predictor = TabularPredictor(table.target, eval_metric="log_loss", path=folder, verbosity=0)
        predictor.fit(train, presets=PRESETS[peer], time_limit=seconds, num_cpus=2)
        fit_seconds = time.perf_counter() - started
        predictor.persist()
        predict = predictor.predict_proba
        answers = predict(rows).sort_index(axis=1)
        return {
            "dataset": table.name,
            "peer": peer,
            "log_loss": log_loss(test[table.target], answers.to_numpy(), labels=answers.columns),
            "fit_seconds": fit_seconds,
            "one_row_ms": median_ms(predict, (rows.iloc[[at]] for at in range(15))),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--tables", nargs="*")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/autogluon.csv"))
    options = parser.parse_args()
    results = []
    for table in load_tables(options.data, options.tables or held_out_classes(options.data)):
        for peer in PRESETS:
            results.append(measure(table, peer, options.seconds))
            print(results[-1], flush=True)
        pd.DataFrame(results).round(5).to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
