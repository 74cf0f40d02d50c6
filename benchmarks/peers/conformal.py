"""MAPIE's split conformal intervals around CatBoost. Run it with a Python that has both."""

import argparse
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
from catboost import CatBoostRegressor
from mapie.metrics.regression import regression_coverage_score, regression_mwi_score
from mapie.regression import SplitConformalRegressor
from sklearn.model_selection import train_test_split

from benchmarks.tables import load_tables

COVERAGE = 0.9


def measure(table):
    words = list(table.frame.select_dtypes(exclude="number"))
    table.frame[words] = table.frame[words].fillna("").astype(object)
    train, test = table.split()
    fit, calibration = train_test_split(train, test_size=0.2, random_state=0)
    booster = CatBoostRegressor(cat_features=words, verbose=0, allow_writing_files=False)
    booster.fit(fit.drop(columns=table.target), fit[table.target])
    # MAPIE would probe the booster itself with a row of zeros, which it refuses for categories.
    fitted = SimpleNamespace(fit=booster.fit, predict=booster.predict, fitted_=True)
    conformal = SplitConformalRegressor(fitted, confidence_level=COVERAGE, prefit=True)
    conformal.conformalize(calibration.drop(columns=table.target), calibration[table.target])
    _, intervals = conformal.predict_interval(test.drop(columns=table.target))
    truth = test[table.target].to_numpy()
    return {
        "dataset": table.name,
        "coverage": regression_coverage_score(truth, intervals)[0],
        "interval_score": regression_mwi_score(truth, intervals, COVERAGE),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    names = list(pd.read_csv(data / "regression/peers.csv").dataset.unique())
    results = pd.DataFrame(map(measure, load_tables(data, names)))
    results.round(5).to_csv("benchmarks/results/conformal.csv", index=False)


if __name__ == "__main__":
    main()
