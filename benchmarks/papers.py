"""The experiments of Chen et al. and Nair et al., through the HTTP API, into docs/papers.md."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import IMAGES, fresh_server, markdown, publish, pyplot
from benchmarks.tables import load_tables

CHEN = {"preset": "chen2017"}
FOUR = {"n_estimators": 4}


def alone(algorithm, params, **member):
    """A stack of one member whose combiner passes it through: the paper's small baselines."""
    return {
        "members": [{"algorithm": algorithm, "params": params, **member}],
        "combiner": {"algorithm": "greedy_selection"},
        "scheme": "holdout",
    }


CANDIDATES = {
    "stack": CHEN,
    "labels": CHEN | {"member_output": "labels"},
    "neural": CHEN | {"combiner": {"algorithm": "neural"}},
    "trees": CHEN | {"members": [{"algorithm": "random_forest", "params": FOUR, "expand": True}]},
    "bag": alone(
        "bagging", FOUR | {"max_samples": 0.5, "max_features": 0.5}, base={"algorithm": "knn"}
    ),
    "forest": alone("random_forest", FOUR),
    "ada": alone("adaboost", FOUR),
}
# Question, our two entries, and the paper's figures for Adult and for Mushroom.
EXPERIMENTS = [
    ("1. Probabilities or labels", "stack", "labels", "0.8213 / 0.8166", "1.0 / 1.0"),
    ("2. Stack or best member", "stack", "stack/best_member", "0.8213 / 0.8170", "1.0 / 1.0"),
    ("3. Stack or vote", "stack", "stack/vote", "0.8076 / 0.7975", "1.0 / 0.999"),
    ("4. Logistic or neural combiner", "stack", "neural", "0.8076 / 0.7537", "1.0 / 0.5187"),
    ("5. Stack or bagging", "stack", "bag", "0.8230 / 0.8172", "1.0 / 0.9995"),
    ("5. Stack or forest", "stack", "forest", "0.8230 / 0.8325", "1.0 / 0.9998"),
    ("5. Stack or AdaBoost", "stack", "ada", "0.8230 / 0.8434", "1.0 / 0.9377"),
    ("6. Stacked trees or their forest", "trees", "forest", "0.8323 / 0.8325", "1.0 / 0.9998"),
]

NAIR_METRICS = {
    "accuracy": "Accuracy",
    "precision_macro": "Precision, macro",
    "precision_weighted": "Precision, weighted",
    "recall_macro": "Recall, macro",
    "recall_weighted": "Recall, weighted",
    "f0_5_macro": "F0.5, macro",
    "f1_macro": "F1, macro",
    "f2_macro": "F2, macro",
    "hamming_loss": "Hamming loss",
    "jaccard_micro": "Jaccard, micro",
    "roc_auc": "ROC AUC",
}
NAIR_PUBLISHED = {
    "svm": (85, 88, 87, 82, 85, 85.73, 83.48, 82.22, 14.54, 74.60, None),
    "mlp": (78, 78, 78, 75, 78, 76.83, 75.87, 75.28, 21.81, 64.17, None),
    "random_forest": (85, 88, 87, 82, 85, 85.73, 83.48, 82.22, 14.54, 74.60, None),
    "knn": (84, 87, 85, 79, 84, 83.87, 81.14, 79.77, 16.36, 71.87, None),
    "stack": (87, 91, 89, 83, 87, 88.38, 85.33, 83.73, 12.72, 77.41, None),
}


def p_text(p_value):
    return f"{p_value:.4f}" if p_value >= 0.00005 else "< 0.0001"


def chen(server, table, column, most_rows):
    train, test = table.split(test_size=0.2)
    folded = train.sample(min(most_rows, len(train)), random_state=0)
    candidates = [{"name": name, "recipe": recipe} for name, recipe in CANDIDATES.items()]
    report = server.compare(
        folded, table.target, candidates=candidates, baselines=["best_member", "vote"]
    )
    accuracy = {entry["id"]: entry["metrics"]["accuracy"] for entry in report["entries"]}
    tests = {(c["a"], c["b"]): c for c in report["comparisons"] if c["metric"] == "accuracy"}
    rows = []
    for question, a, b, *published in EXPERIMENTS:
        p_values = [tests[a, b][name] for name in ("uncorrected_p_value", "p_value")]
        shown = ["no variance" if tests[a, b]["note"] else p_text(p) for p in p_values]
        rows.append([question, published[column], f"{accuracy[a]:.4f} / {accuracy[b]:.4f}", *shown])
    model = server.train(train, table.target, recipe=CHEN)
    held_out = server.evaluate(test, model["id"])["entries"][0]["metrics"]["accuracy"]
    publish(
        "papers.md",
        f"chen-{table.name}",
        markdown(["Experiment", "Published", "Foldstack", "Plain p", "Corrected p"], rows)
        + f"\n\nThe folds are of {len(folded):,} training rows. Fitted on all {len(train):,}, "
        f"`chen2017` gets {held_out:.4f} of the {len(test):,} test rows right.",
    )


def nair(server, table, splits):
    scores, curves, grid = [], {}, np.linspace(0, 1, 101)
    real = 0
    for seed in range(splits):
        train, test = table.split(seed, test_size=0.1)
        model = server.train(train, table.target, seed=seed, recipe={"preset": "nair2022"})
        report = server.evaluate(test, model["id"])
        real += any(c["significant"] for c in report["comparisons"] if c["metric"] == "accuracy")
        for entry in report["entries"]:
            name = "stack" if entry["kind"] == "stack" else entry["name"]
            scores.append({"name": name, **entry["metrics"]})
            roc = entry["curves"][0]
            curves.setdefault(name, []).append(np.interp(grid, roc["x"], roc["y"]))
    by_name = pd.DataFrame(scores).groupby("name")[list(NAIR_METRICS)]
    mean, spread = 100 * by_name.mean(), 100 * by_name.std()

    def cell(name, at, metric):
        published = NAIR_PUBLISHED[name][at]
        ours = f"{mean.at[name, metric]:.1f} ± {spread.at[name, metric]:.1f}"
        return f"{ours} ({published})" if published else ours

    rows = [
        [title, *(cell(name, at, metric) for name in NAIR_PUBLISHED)]
        for at, (metric, title) in enumerate(NAIR_METRICS.items())
    ]
    publish(
        "papers.md",
        "nair",
        markdown(["%", *NAIR_PUBLISHED], rows)
        + f"\n\nThe stack's accuracy differed significantly from that of its best member or its "
        f"vote in {real} of the {splits} splits.",
    )

    figure, (left, right) = pyplot().subplots(1, 2, figsize=(10, 4), layout="constrained")
    f_scores = ["f0_5_macro", "f1_macro", "f2_macro"]
    for at, name in enumerate(NAIR_PUBLISHED):
        left.plot([0, *grid], [0, *np.mean(curves[name], axis=0)], label=name)
        places = np.arange(3) + (at - 2) / 6
        right.bar(places, mean.loc[name, f_scores], 1 / 6, yerr=spread.loc[name, f_scores])
    left.set(title="Mean ROC curve", xlabel="False positive rate", ylabel="True positive rate")
    left.legend(frameon=False)
    right.set(title="Macro F scores, with one standard deviation", ylabel="%", ylim=(0, 100))
    right.set_xticks(range(3), ["F0.5", "F1", "F2"])
    figure.savefig(IMAGES / "nair2022.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fold-rows", type=int, default=10_000, help="rows to cross-validate on")
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    adult, mushroom, pcos = load_tables(options.data, ["adult", "mushroom", "pcos"])
    # Nothing here is timed, and a holdout's one SVM leaves a core idle, so two servers share it.
    with fresh_server() as server, fresh_server() as other, ThreadPoolExecutor() as pool:
        on_adult = pool.submit(chen, other, adult, 0, options.fold_rows)
        chen(server, mushroom, 1, options.fold_rows)
        nair(server, pcos, options.splits)
        on_adult.result()


if __name__ == "__main__":
    main()
