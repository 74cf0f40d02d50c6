"""Features made from several columns, kept only if they explain what single columns cannot."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from foldstack.anonymity import blurred_in_order, crowd_among
from foldstack.arrays import Integers, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.runtime.features import Step
from foldstack.runtime.rounding import MARGIN
from foldstack.training.preprocessing import categories, numbers
from foldstack.training.preprocessing.residuals import Residuals, bins_of
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.validation.folds import covering_folds

# Pairs.
_MOST_ROWS_FOR_PAIRS = 12_000
_ARITHMETIC_FEATURES = 16
_CROSSES = 6

# Groups.
_MOST_ROWS_FOR_GROUPS = 30_000
_MOST_KEYS, _MOST_KEY_PAIRS, _MOST_STATISTICS = 10, 20, 8
_FEWEST_LEVELS, _FEWEST_ROWS_PER_LEVEL = 8, 3
_PIECES = 16
_FINE_PIECES_PER_ROW = 1 / 40
_LEAST_GAIN = 15
_LEAST_DEVIATIONS = 4


def add_pairs(steps: Steps, rows: TrainingData, seed: int) -> None:
    """Add the sums, products, ratios and crosses of two columns that explain the residuals."""
    quantities = numbers.quantities(steps, rows)
    chosen = sample(rows.strata, _MOST_ROWS_FOR_PAIRS, seed)
    slots = quantities + rows.columns_of("category")
    if len(slots) < 2:
        return
    values = [steps.values(slot)[chosen] for slot in slots]
    pieces = int(np.clip(len(chosen) ** 0.33, 4, 20))
    bins = [bins_of(each, pieces, at >= len(quantities)) for at, each in enumerate(values)]
    residuals = Residuals(rows.task, rows.targets[chosen], bins)
    pairs = list(combinations(residuals.leading.tolist(), 2))

    arithmetic = []
    for i, j in pairs:
        if max(i, j) < len(quantities) and min(bins[i].max(), bins[j].max()) > 1:
            options = _arithmetic(values[i], values[j])
            gains = [(residuals.gain(bins_of(result, pieces)), how) for result, how in options]
            arithmetic += [(gain, slots[i], slots[j], how) for gain, how in sorted(gains)[-2:]]
    for gain, x, y, (kind, a, b) in sorted(arithmetic, reverse=True)[:_ARITHMETIC_FEATURES]:
        if gain > 0:
            steps.emit(steps.add(kind, x, y, a=a, b=b))

    crosses = [(residuals.gain(bins[i] * (bins[j].max() + 1) + bins[j]), i, j) for i, j in pairs]
    inner_folds = covering_folds(rows, 5, seed)
    for gain, i, j in sorted(crosses, reverse=True)[:_CROSSES]:
        if gain > 20:
            x, y = (_bin_slot(steps, slots[at], values[at], bins[at]) for at in (i, j))
            cell = steps.add(Step.SUM, x, y, a=bins[j].max() + 1, b=1)
            categories.target_means(steps, cell, rows, inner_folds)


def _arithmetic(x: Vector, y: Vector) -> Iterator[tuple[Vector, tuple[Step, float, float]]]:
    x_spread, y_spread = np.nanstd(x), np.nanstd(y)
    # Columns of like spread probably share a unit, and then their plain difference means something.
    b = 1.0 if y_spread / 3 < x_spread < 3 * y_spread else float(x_spread / y_spread)
    yield x - b * y, (Step.SUM, 1, -b)
    yield x + b * y, (Step.SUM, 1, b)
    yield x * y, (Step.PRODUCT, 0, 0)
    with np.errstate(all="ignore"):
        ratio = np.where(y != 0, x / y, np.nan)
    yield ratio, (Step.RATIO, 0, 0)


def _bin_slot(steps: Steps, slot: int, values: Vector, bins: Integers) -> int:
    """Add the steps that bin any value as `bins` does the sampled ones, and return the slot."""
    known = ~np.isnan(values)
    starts = [values[known & (bins == number)].min() for number in np.unique(bins[known])]
    ordered = np.sort(values[known])
    starts = np.unique(blurred_in_order(ordered)[ordered.searchsorted(starts)]).tolist()
    knots = np.array([*starts, starts[-1] + abs(starts[-1]) + 1])
    return steps.add_ranges(slot, knots, a=len(starts) - 1, b=bins.max(), table=range(len(starts)))


def add_groups(steps: Steps, rows: TrainingData, seed: int) -> None:
    """Add statistics of the rows that share a value, or two values, with each row."""
    quantities = numbers.quantities(steps, rows)
    chosen, inner_folds = (
        sample(rows.strata, _MOST_ROWS_FOR_GROUPS, seed),
        covering_folds(rows, 5, seed),
    )
    slots = quantities + rows.columns_of("category")
    if not slots:
        return
    values = [steps.values(slot)[chosen] for slot in slots]
    bins = [bins_of(each, _PIECES, at >= len(quantities)) for at, each in enumerate(values)]
    keys = {at: _positions(steps, slots[at]) for at in range(len(quantities), len(slots))}
    residuals = Residuals(rows.task, rows.targets[chosen], bins)
    leading = residuals.leading.tolist()

    def describe(key: int) -> None:
        categories.target_means(steps, key, rows, inner_folds)
        categories.frequency(steps, key, categories.level_counts(steps, key))

    for at in (at for at in leading if at < len(quantities)):
        keys[at] = _key_of_a_number(steps, slots[at])
        if residuals.shared_gain(_codes(steps.values(keys[at])[chosen])) > _LEAST_DEVIATIONS:
            describe(keys[at])
    codes = {at: _codes(steps.values(keys[at])[chosen]) for at in leading[:_MOST_KEYS]}

    crosses = [
        (residuals.shared_gain(_codes(codes[i] * (codes[j].max() + 1) + codes[j])), i, j)
        for i, j in combinations(codes, 2)
    ]
    for gain, i, j in sorted(crosses, reverse=True)[:_MOST_KEY_PAIRS]:
        if gain > _LEAST_DEVIATIONS:
            span = len(categories.level_counts(steps, keys[j])) + 1
            describe(_positions(steps, steps.add(Step.SUM, keys[i], keys[j], a=span, b=1)))

    statistics = [
        (residuals.gain(bins_of(values[j] - _means(own, values[j])[own], _PIECES)), i, j)
        for i, own in codes.items()
        for j in leading
        if i != j and j < len(quantities) and own.max() >= _FEWEST_LEVELS
    ]
    for gain, i, j in sorted(statistics, reverse=True)[:_MOST_STATISTICS]:
        if gain > _LEAST_GAIN:
            levels = np.nan_to_num(steps.values(keys[i]), nan=-1).astype(np.int64)
            means = _means(levels + 1, steps.values(slots[j]))
            mean = steps.add(Step.LOOKUP, keys[i], a=np.nan, b=np.nan, table=means[1:])
            steps.emit(steps.add(Step.SUM, slots[j], mean, a=1, b=-1))


def _codes(values: Vector) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def _means(codes: Integers, values: Vector) -> Vector:
    known = ~np.isnan(values)
    counts = np.bincount(codes, known)
    return np.bincount(codes, np.where(known, values, 0)) / np.where(counts, counts, np.nan)


def _key_of_a_number(steps: Steps, slot: int) -> int:
    """Add a key that groups a number by value if values recur, and otherwise by narrow ranges."""
    values = np.sort(steps.values(slot))
    values = values[~np.isnan(values)]
    levels = np.unique(values)
    if len(levels) * _FEWEST_ROWS_PER_LEVEL <= len(values) or len(levels) < _FEWEST_LEVELS:
        return _positions(steps, slot)
    values = blurred_in_order(values)
    knots = np.unique([*values[:: round(1 / _FINE_PIECES_PER_ROW)], values[-1]])
    return steps.add_ranges(slot, knots, b=np.nan, table=range(len(knots)))


def _positions(steps: Steps, slot: int) -> int:
    """Add the step that finds a value among those that a crowd of the fitted rows has."""
    values = steps.values(slot)
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return steps.add(Step.NEAR, slot, a=MARGIN, table=levels[counts >= crowd_among(len(values))])
