"""Pairs of rows that test a monotone constraint, and groups between which nothing differs."""

from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from foldstack.arrays import Encoded
from foldstack.evaluation.fairness.groups import ScoredRows, fairness
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.classification.training import Classification
from foldstack.tasks.task import Task

EQUAL_GROUPS = ("two classes", "a rare class", "repeated customers", "skewed amounts")


def pairs_of_rows(frame, directions, count, seed=0):
    """Each pair differs in one constrained column, such that the second may not score lower.

    Cells are drawn column by column. Some numbers are up to a billion times too large, and a
    fifth of the other cells are missing.
    """
    random = np.random.default_rng(seed)

    def drawn(name):
        cells = frame[name].dropna().sample(count, replace=True, random_state=random)
        if cells.dtype.kind not in "if":
            return cells.reset_index(drop=True)
        far = random.choice([-1, 1], count) * 10 ** random.uniform(0, 9, count)
        return cells.reset_index(drop=True) * np.where(random.random(count) < 0.15, far, 1)

    lower = frame[:0].reindex(range(count))
    for name in frame:
        lower[name] = drawn(name).mask(random.random(count) < 0.2)
    higher, moved = lower.copy(), random.choice(list(directions), count)
    for name, direction in directions.items():
        ends = np.sort([drawn(name), drawn(name)], axis=0)[
            :: 1 if direction == "increasing" else -1
        ]
        for rows, end in zip((lower, higher), ends, strict=True):
            rows[name] = rows[name].mask(moved == name, end)
    return lower, higher


def compared(values, scores, targets, cases=None):
    """Compare groups by probabilities of a second class or, with amounts as targets, by amounts."""
    task = Classification(ClassTarget("y", ["no", "yes"], "yes"))
    if targets.dtype.kind == "f":
        measures = Task.group_measures(task, scores[:, None], scores[:, None], targets)
    else:
        measures = task.group_measures(np.column_stack([1 - scores, scores]), scores > 0.5, targets)
    model = SimpleNamespace(id="model:1", columns=[], importance={}, target=task.target)
    scored = ScoredRows(model, measures, Encoded(np.empty((len(values), 0))), None, cases)
    return fairness([scored], {"group": np.array(values, object)})


def false_disparities(case, groups, trials):
    """Return the share of the trials that name a disparity. The groups' sizes differ widely."""
    named = 0
    for seed in range(trials):
        random = np.random.default_rng(seed)
        sizes = (12 * 50 ** random.random(groups)).astype(int)
        values = np.repeat([f"g{at}" for at in range(groups)], sizes)
        cases = np.repeat(np.arange(len(values)), 6 if case == "repeated customers" else 1)
        risks = random.normal(size=len(values))[cases] + random.normal(0, 0.3, len(cases))
        scores = expit(2 * risks - (5 if case == "a rare class" else 0.5))
        targets = (random.random(len(cases)) < scores).astype(int)
        if case == "skewed amounts":
            scores, targets = np.exp(risks), np.exp(risks + random.normal(-0.3, 0.8, len(cases)))
        named += any(each.disparities for each in compared(values[cases], scores, targets, cases))
    return named / trials
