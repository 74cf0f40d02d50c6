"""Keys, which number the groups of rows that share a value. A row in no group gets -1."""

import numpy as np

from foldstack.anonymity import blurred_in_order, crowd_among
from foldstack.arrays import Vector
from foldstack.runtime.features import Step
from foldstack.runtime.rounding import MARGIN
from foldstack.training.preprocessing.numbers import known
from foldstack.training.preprocessing.screening import BINS, Bins
from foldstack.training.preprocessing.steps import Steps

_FEWEST_LEVELS, _FEWEST_ROWS_PER_LEVEL = 8, 3
_ROWS_PER_RANGE = 40


def key_of(steps: Steps, slot: int, by_value: bool) -> int:
    """Add a key that groups by value if asked or if values recur, and else by narrow ranges."""
    values = np.sort(steps.values(slot))
    values = values[~np.isnan(values)]
    levels, counts = np.unique(values, return_counts=True)
    recur = len(levels) * _FEWEST_ROWS_PER_LEVEL <= len(values) or len(levels) < _FEWEST_LEVELS
    if by_value or recur:
        common = levels[counts >= crowd_among(len(steps.values(slot)))]
        return steps.add(Step.NEAR, slot, a=MARGIN, table=common)
    return key_of_ranges(steps, slot, _ROWS_PER_RANGE)


def key_of_ranges(steps: Steps, slot: int, rows_per_range: int) -> int:
    values = blurred_in_order(np.sort(known(steps, slot)))
    knots = np.unique([*values[:: max(1, rows_per_range)], values[-1]])
    if len(knots) < 2:
        return key_of(steps, slot, by_value=True)
    return steps.add_ranges(slot, knots, b=np.nan, table=range(len(knots)))


def key_of_both(steps: Steps, first: int, second: int) -> int:
    span = known(steps, second).max() + 2
    return key_of(steps, steps.add(Step.SUM, first, second, a=span, b=1), by_value=True)


def add_group_mean(steps: Steps, slot: int, key: int) -> int:
    """Add the step that gives the mean of a slot in the row's group, if a crowd has values."""
    values, groups = steps.values(slot), steps.values(key)
    known = (groups >= 0) & ~np.isnan(values)
    counts = np.bincount(codes := groups[known].astype(np.int64))
    counts = np.where(counts >= crowd_among(len(values)), counts, np.nan)
    means = np.bincount(codes, values[known]) / counts
    return steps.add(Step.LOOKUP, key, a=np.nan, b=np.nan, table=means)


def binned_levels(codes: Vector, slopes: Vector) -> Bins:
    """Bin a category's commonest levels in the order of their mean slopes, and the rest as 0."""
    _, level_of, counts = np.unique(codes, return_inverse=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: BINS - 1]
    means, bins = np.bincount(level_of, slopes) / counts, np.zeros(len(counts), np.uint8)
    bins[common[np.argsort(means[common], kind="stable")]] = 1 + np.arange(len(common))
    return bins[level_of]
