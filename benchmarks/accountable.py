"""Monotone models against a tuned LightGBM, label sets against MAPIE's, and false disparities.

It needs the packages optuna and mapie.
"""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

import foldstack
from benchmarks.accuracy import geometric_mean
from benchmarks.common import fresh_server, markdown, parser_of_parts, publish
from benchmarks.tables import Table, load_tables
from tests.support.accountable import EQUAL_GROUPS, false_disparities, pairs_of_rows
from tests.support.samples import as_rows

PAGE, SECONDS = "benchmarks.md", 60
PAIRS, COVERAGE, TRIALS = 1_000_000, 0.9, 500
SEVERAL_CLASSES = ("vehicle", "segment", "students-dropout", "airline-tweets", "midwest-survey")
RISKS = dict.fromkeys(("pirat", "hirat", "lvrat", "chist", "mhist"), "increasing")


def generated(shape, rows, task, seed):
    """The truth rises with three columns and falls with two. The other columns are free."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 10)) + 0.5 * random.normal(size=(rows, 1))
    kind, size = random.integers(0, 8, rows), random.uniform(0.5, 1.5, 8)
    a, b, c, d, e, f, g = (x[:, :7] * size[:7]).T * np.array([[1, 1, 1, -1, -1, 1, 1]]).T
    cuts = random.normal(size=5)
    score = {
        "smooth": a + np.tanh(2 * b) + np.exp(c / 2) + d / 2 + np.logaddexp(0, e) + np.sin(2 * f),
        "steps": 2.0 * (a > cuts[0]) + (b > cuts[1]) * (1 + 2 * (f > 0)) + np.floor(d).clip(-2, 1)
        + 2 * ((c > cuts[2]) & (e > cuts[3])) - (np.abs(g) > 1),
        "interactions": np.maximum(a, b) + np.minimum(c, d) + 4 * expit(2 * e) * expit(2 * a)
        + f * g / 2 + size[kind] * b * (kind % 2),
    }[shape] + size[kind]  # fmt: skip
    score = (score - np.median(score)) / score.std()
    frame = pd.DataFrame(x, columns=list("abcdefghij")).assign(a=np.exp(x[:, 0]))
    frame = frame.assign(kind=[f"k{each}" for each in kind], b=frame.b.mask(x[:, 9] > 1.5))
    frame["y"] = score + random.normal(0, 0.4, rows)
    if task == "classification":
        frame["y"] = np.where(2.5 * score + random.logistic(size=rows) > 1, "yes", "no")
    monotone = dict.fromkeys("abc", "increasing") | dict.fromkeys("de", "decreasing")
    return Table(f"{shape}, {task}", "y", frame, task), monotone


def as_numbers(table):
    features = table.frame.drop(columns=table.target)
    return features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))


def tuned_lightgbm(table, train, test, monotone):
    """Search for as long as Foldstack may, by five-fold cross-validation, and average the folds."""
    import optuna

    features, is_binary = as_numbers(table), table.task == "classification"
    labels = train[table.target] == "yes" if is_binary else train[table.target]
    signs = [{"increasing": 1, "decreasing": -1}.get(monotone.get(c), 0) for c in features]
    best = [np.inf, None]

    def objective(trial):
        params = {
            "objective": "binary" if is_binary else "l2",
            "monotone_constraints": signs,
            "monotone_constraints_method": trial.suggest_categorical("way", ["basic", "advanced"]),
            "learning_rate": trial.suggest_float("rate", 0.02, 0.15, log=True),
            "num_leaves": trial.suggest_int("leaves", 2, 64, log=True),
            "min_child_samples": trial.suggest_int("rows", 3, 100, log=True),
            "colsample_bytree": trial.suggest_float("columns", 0.3, 1),
            "subsample": trial.suggest_float("sample", 0.5, 1),
            "reg_lambda": trial.suggest_float("penalty", 0.01, 30, log=True),
            "subsample_freq": 1,
            "num_threads": 1,
            "verbosity": -1,
        }
        found = lightgbm.cv(
            params,
            lightgbm.Dataset(features.loc[train.index], labels),
            2000,
            stratified=is_binary,
            callbacks=[lightgbm.early_stopping(40, verbose=False)],
            return_cvbooster=True,
        )
        booster, loss = found.pop("cvbooster"), next(iter(found.values()))[-1]
        best[:] = min(best, [loss, booster], key=lambda each: each[0])
        return loss

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, timeout=SECONDS, n_jobs=2)
    return np.mean(
        best[1].predict(features.loc[test.index], num_iteration=best[1].best_iteration), axis=0
    )


def against_lightgbm(table, monotone, split=0):
    (train, test), started = table.split(split), time.monotonic()
    model = foldstack.train(train, table.target, monotone=monotone, progress=False)
    seconds, answers, truth = time.monotonic() - started, model.predict(test), test[table.target]
    theirs = tuned_lightgbm(table, train, test, monotone)
    if table.task == "classification":
        losses = [log_loss(truth == "yes", each) for each in (answers.probability_yes, theirs)]
    else:
        losses = [root_mean_squared_error(truth, each) for each in (answers.value, theirs)]
    cost = model.report.monotone_cost
    print(table.name, len(table.frame), losses, seconds, model, flush=True)
    return [*losses, losses[0] / losses[1], cost.constrained / cost.unconstrained - 1]


def monotone(data):
    frame = pd.read_csv(data / "lending/mortgages.csv.gz").drop(columns="afam")
    mortgages = Table("mortgages, mean of five splits", "deny", frame)
    runs = [(mortgages, np.mean([against_lightgbm(mortgages, RISKS, s) for s in range(5)], axis=0))]
    for at, shape in enumerate(("smooth", "steps", "interactions")):
        for task, rows in zip(
            ("classification", "regression") * 2, (2000, 2000, 30_000, 30_000), strict=True
        ):
            table, directions = generated(shape, rows, task, 100 + at + rows)
            runs.append((table, against_lightgbm(table, directions)))
    rows = [
        [
            table.name,
            f"{len(table.frame):,}",
            f"{a:.4f}",
            f"{b:.4f}",
            f"{ratio:.3f}",
            f"{cost:+.1%}",
        ]
        for table, (a, b, ratio, cost) in runs
    ]
    header = ["Table", "Rows", "Foldstack", "LightGBM", "Ratio", "Stated cost of the constraints"]
    mean = geometric_mean(pd.Series([run[2] for _, run in runs[1:]]))
    note = f"\n\nOn the generated tables, the geometric mean of the ratios is {mean:.3f}."
    publish(PAGE, "monotone", markdown(header, rows) + note)


def pairs(data):
    """Count the pairs of rows whose answer moves against a constraint, in each way of asking."""
    rows = []
    with fresh_server() as server, tempfile.TemporaryDirectory() as folder:
        client, path = foldstack.Client(server.url), Path(folder, "model.foldstack")
        for task, shape in (("classification", "steps"), ("regression", "interactions")):
            table, directions = generated(shape, 5000, task, 7)
            directions["f"] = "increasing"  # The truth does not keep to this one.
            model = foldstack.train(table.frame, "y", monotone=directions, progress=False)
            model.save(path)
            served = client.push(model, task).id

            def as_json(frame, served=served):
                replies = (
                    server.predict(served, as_rows(frame[at : at + 10_000]))
                    for at in range(0, len(frame), 10_000)
                )
                answers = pd.json_normalize(
                    [each for reply in replies for each in reply["predictions"]]
                )
                return answers.rename(columns={"probabilities.yes": "probability_yes"})

            ways = {
                "Python": model.predict,
                "A loaded file": foldstack.load(path).predict,
                "HTTP, files": partial(client.predict, served),
                "HTTP, JSON": as_json,
            }
            for seed, (way, predict) in enumerate(ways.items()):
                lower, higher = pairs_of_rows(
                    table.frame.drop(columns="y"), directions, PAIRS, seed
                )
                answer = "value" if task == "regression" else "probability_yes"
                moves = predict(higher)[answer].to_numpy() - predict(lower)[answer].to_numpy()
                rows.append(
                    [
                        task,
                        way,
                        f"{PAIRS:,}",
                        f"{(moves > 0).sum():,}",
                        (moves < 0).sum(),
                        f"{max(0, -moves.min()):.1g}",
                    ]
                )
    header = [
        "Task",
        "Through",
        "Pairs",
        "Moved as required",
        "Moved against",
        "Largest move against",
    ]
    publish(PAGE, "monotone-pairs", markdown(header, rows))


def mapie_sets(table, train, test):
    """Conformalise a LightGBM on a fifth of the rows, by MAPIE's default score."""
    from mapie.classification import SplitConformalClassifier

    features, labels = as_numbers(table), table.frame[table.target]
    for name in features.select_dtypes("category"):  # MAPIE takes numbers only.
        if features[name].nunique() > 100:
            terms = TfidfVectorizer(min_df=5, max_features=1000).fit(train[name].fillna(""))
            words = terms.transform(table.frame[name].fillna("")).toarray()
            features = features.join(pd.DataFrame(words).add_prefix(name))
        features[name] = features[name].cat.codes
    fit, calibration = train_test_split(
        train.index, test_size=0.2, stratify=labels[train.index], random_state=0
    )
    x, y = features.to_numpy(float), pd.factorize(labels, sort=True)[0]
    params = {
        "learning_rate": 0.05,
        "objective": "multiclass",
        "num_class": y.max() + 1,
        "verbosity": -1,
    }
    stopping = [lightgbm.early_stopping(20, verbose=False)]
    rounds = lightgbm.cv(
        params, lightgbm.Dataset(x[fit], y[fit]), 1000, nfold=3, callbacks=stopping
    )
    booster = lightgbm.LGBMClassifier(n_estimators=len(next(iter(rounds.values()))), **params)
    conformal = SplitConformalClassifier(booster.fit(x[fit], y[fit]), COVERAGE)
    return conformal.conformalize(x[calibration], y[calibration]).predict_set(x[test.index])[1][
        :, :, 0
    ]


def label_sets(data):
    rows, ratios = [], []
    for table in load_tables(data, SEVERAL_CLASSES):
        (train, test), classes = table.split(), np.unique(table.frame[table.target])
        model = foldstack.train(train, table.target, task="classification", progress=False)
        sets = model.predict(test, coverage=COVERAGE).label_set
        ours = np.array([[label in own for label in classes] for own in sets])
        truth, theirs = test[[table.target]].to_numpy() == classes, mapie_sets(table, train, test)
        error = 1.96 * np.sqrt(COVERAGE * (1 - COVERAGE) * (1 / len(train) + 1 / len(test)))
        rows.append([table.name, len(classes), f"±{error:.1%}"])
        for marks in (ours, theirs):
            by_class = (marks & truth).sum(axis=0) / truth.sum(axis=0)
            rows[-1] += [
                f"{marks[truth].mean():.1%}",
                f"{by_class.min():.1%}",
                f"{marks.sum(axis=1).mean():.3f}",
            ]
        ratios.append(ours.sum() / theirs.sum())
        print(rows[-1], (ours.sum(axis=1) == 0).mean(), flush=True)
    header = ["Table", "Classes", "Sampling error", "Coverage", "Worst class", "Size"]
    header += ["MAPIE's coverage", "Its worst class", "Its size"]
    mean = geometric_mean(pd.Series(ratios))
    note = f"\n\nThe geometric mean of the ratios of the sizes is {mean:.3f}."
    publish(PAGE, "label-sets", markdown(header, rows) + note)


def disparities(data):
    rows = []
    for groups in (2, 5, 20, 100):
        shares = [false_disparities(case, groups, TRIALS) for case in EQUAL_GROUPS]
        rows.append([groups, *(f"{each:.1%}" for each in shares)])
    publish(PAGE, "disparities", markdown(["Groups", *map(str.capitalize, EQUAL_GROUPS)], rows))


PARTS = {"monotone": monotone, "pairs": pairs, "label-sets": label_sets, "disparities": disparities}


def main():
    arguments = parser_of_parts(__doc__, PARTS).parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        PARTS[part](arguments.data)


if __name__ == "__main__":
    main()
