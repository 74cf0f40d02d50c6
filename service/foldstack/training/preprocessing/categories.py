"""Encodings of a categorical column, each with a bounded number of features."""

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.features import Step
from foldstack.runtime.tree_sweep import OTHER_CATEGORY
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.validation.folds import Fold

_MOST_SIGNALS = 5
_PRIOR_ROWS = 10


def level_counts(steps: Steps, slot: int) -> Integers:
    codes = steps.values(slot)
    return np.bincount(codes[codes >= 0].astype(np.int64), minlength=1)


def commonest(counts: Integers, most: int, fewest_rows: int = 1) -> Integers:
    levels = np.argsort(-counts, kind="stable")[:most]
    return np.sort(levels[counts[levels] >= fewest_rows])


def one_hot(steps: Steps, slot: int, levels: Integers) -> None:
    """One-hot encode `levels`, and missing values. Any other level is all zeros."""
    for level in levels:
        steps.emit(steps.add(Step.EQUALS, slot, a=level))
    if np.isnan(steps.values(slot)).any():
        steps.emit(steps.add(Step.IS_MISSING, slot))


def native_codes(steps: Steps, slot: int, counts: Integers) -> None:
    """Emit codes for trees with categorical splits. Only the commonest levels keep their own."""
    if len(counts) > OTHER_CATEGORY:
        table = np.full(len(counts), np.nan)
        levels = commonest(counts, OTHER_CATEGORY)
        table[levels] = np.arange(len(levels))
        slot = steps.add(Step.LOOKUP, slot, a=np.nan, b=np.nan, table=table)
    steps.emit(slot, categorical=True)


def frequency(steps: Steps, slot: int, counts: Integers) -> None:
    """Emit each level's frequency. A training row does not count itself, just like a new row."""
    scale = np.log1p(counts.sum() + 1)
    codes = steps.values(slot)
    others = np.append(counts - 1, 0)[np.where(codes >= 0, codes, -1).astype(np.int64)]
    lookup = steps.add(Step.LOOKUP, slot, a=0, b=0, table=np.log1p(counts) / scale)
    steps.emit(lookup, in_training=np.log1p(others) / scale)


def target_means(steps: Steps, slot: int, rows: TrainingData, inner_folds: list[Fold]) -> None:
    """Emit a target encoding: each level's shift of the target's mean, shrunk toward zero.

    A training row gets the value that the other inner folds give it. With its own label in the
    mean, a learner would trust rare levels far more than they deserve.
    """
    values = steps.values(slot)
    levels = len(level_counts(steps, slot))
    # After the levels come the rare values, which stand for new ones, and then the missing.
    codes = np.where(values >= 0, values, levels + np.isnan(values)).astype(np.int64)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    for signal in rows.task.signals(rows.targets, _MOST_SIGNALS):
        unbiased = np.zeros(len(rows))
        for fit, held in inner_folds:
            unbiased[held] = _shifts(codes[fit], signal[fit], weights[fit], levels + 2)[codes[held]]
        shifts = _shifts(codes, signal, weights, levels + 2)
        lookup = steps.add(Step.LOOKUP, slot, a=shifts[-2], b=shifts[-1], table=shifts[:-2])
        steps.emit(lookup, in_training=unbiased)


def _shifts(codes: Integers, signal: Vector, weights: Vector, levels: int) -> Vector:
    excess = np.bincount(codes, weights * (signal - np.average(signal, weights=weights)), levels)
    return 2 * excess / (np.bincount(codes, weights, levels) + _PRIOR_ROWS) / (signal.std() or 1)
