"""How often a report names a false winner, finds a real one, and has the truth in its intervals.

The label depends on two columns in the same way. A model of the first and the same model reading
the second are therefore exactly as good. For a real difference, the second column gets noise.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from sklearn import metrics
from threadpoolctl import threadpool_limits

import foldstack
from benchmarks.common import markdown, publish
from foldstack.evaluation.evaluate import evaluate
from foldstack.evaluation.versions import as_version
from foldstack.interface.tables import open_table
from foldstack.model.predictor import Predictor
from foldstack.settings import Limits

SCENARIOS = {
    "Plain, 500 rows": {"cases": 500},
    "Rare class, 2% of 1,500 rows": {"cases": 1500, "rare": True},
    "Repeats, 300 rows 1 to 6 times": {"cases": 300, "repeats": True},
    "Groups, 80 of 1 to 15 rows": {"cases": 80, "groups": True},
    "Weights, log-normal, 500 rows": {"cases": 500, "weights": True},
    "All four": {"cases": 600, "rare": True, "repeats": True, "groups": True, "weights": True},
}
SCORES = {
    "log_loss": lambda y, p, flagged, w: metrics.log_loss(y, p, sample_weight=w),
    "roc_auc": lambda y, p, flagged, w: metrics.roc_auc_score(y, p, sample_weight=w),
    "accuracy": lambda y, p, flagged, w: metrics.accuracy_score(y, flagged, sample_weight=w),
    "recall": lambda y, p, flagged, w: metrics.recall_score(y, flagged, sample_weight=w),
    "precision": lambda y, p, flagged, w: metrics.precision_score(y, flagged, sample_weight=w),
}
NOISE = 2.0


def table(seed, cases, rare=False, repeats=False, groups=False, weights=False):
    random = np.random.default_rng(seed)
    group = np.repeat(np.arange(cases), random.integers(1, 16, cases) if groups else 1)
    # A group shares part of each column, and of what the columns do not show.
    a, b, hidden = (
        random.normal(size=(3, cases))[:, group] + random.normal(size=(3, len(group)))
    ) / 2**0.5
    score = 1.2 * (a + b) + hidden + random.logistic(size=len(group)) - (5.6 if rare else 0)
    frame = pd.DataFrame(
        {"a": a, "b": b, "noise": random.normal(size=len(a)), "y": (score > 0) * 1}
    )
    frame["group"], frame["weight"] = group, random.lognormal(0, 1, len(a)) if weights else 1
    return frame.loc[frame.index.repeat(random.integers(1, 7, len(a)) if repeats else 1)]


def reading(trained, name, column):
    """The same predictor under another name, reading another column."""
    predictor = as_version(trained, name, 1).predictor
    columns = [
        c.model_copy(update={"name": column}) if c.name == "a" else c
        for c in predictor.spec.columns
    ]
    model = predictor.spec.model_copy(update={"columns": columns})
    return Predictor(model, predictor.stack.graphs, predictor.canary)


def simulate(scenario, runs):
    options = SCENARIOS[scenario]
    model = foldstack.train(
        table(10**6, **options | {"cases": 3000}),
        "y",
        ignore=["b", "noise"]
        + ["group"] * ("groups" not in options)
        + ["weight"] * ("weights" not in options),
        group_column="group" if "groups" in options else None,
        weight_column="weight" if "weights" in options else None,
        decision={"min_recall": 0.7},
        recipe={
            "members": [{"algorithm": "logistic_regression"}],
            "combiner": {"algorithm": "log_weights"},
        },
        progress=False,
    )
    # Repeats and weights are independent of the rest, so they do not move the true scores.
    world = table(10**6 + 1, 10**6, rare="rare" in options)
    answers = model.predict(world[["a"]])
    known = world.y, answers.probability_1, answers.label.astype(int), None
    truth = {name: score(*known) for name, score in SCORES.items()}

    def report(seed, noise):
        frame = table(seed, **options)
        frame["b"] = (frame.b + noise * frame.noise) / np.hypot(1, noise)
        pair = [reading(model._trained, "first", "a"), reading(model._trained, "second", "b")]
        with open_table(frame, {}, Limits()) as opened:
            found = evaluate(dict.fromkeys(pair), opened, Limits(), None)
        return found.entries[0], [each for each in found.comparisons if each.b == "second:1"]

    def covers(interval, value):
        return interval is not None and interval.low <= value <= interval.high

    equal = [report(seed, 0) for seed in range(runs)]
    unequal = [report(seed, NOISE) for seed in range(runs, runs + runs // 4)]
    shares = [
        np.mean([any(test.significant for test in tests) for _, tests in equal]),
        np.mean([any(test.significant for test in tests) for _, tests in unequal]),
        np.mean([covers(test.interval, 0) for _, tests in equal for test in tests]),
        *(
            np.mean([covers(entry.intervals.get(name), truth[name]) for entry, _ in equal])
            for name in SCORES
        ),
    ]
    return [scenario, *(f"{share:.1%}" for share in shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400, help="data sets in each scenario")
    runs = parser.parse_args().runs
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=[1]) as pool:
        rows = list(pool.map(simulate, SCENARIOS, [runs] * len(SCENARIOS)))
    header = ["Data sets", "False winner", "Real one found", "Covers: difference", *SCORES]
    publish("benchmarks.md", "verdicts", markdown(header, rows))


if __name__ == "__main__":
    main()
