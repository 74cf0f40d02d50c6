"""Engineered features: those pairs of columns that explain what the columns singly cannot."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.runtime.features import Step
from foldstack.training.preprocessing import categories
from foldstack.training.preprocessing.residuals import Residuals, bins_of
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.validation.folds import k_folds

_MOST_ROWS = 12_000
_ARITHMETIC_FEATURES = 16
_CROSSES = 6


def add_pairs(steps: Steps, rows: TrainingData, quantities: list[int], seed: int) -> None:
    chosen = sample(rows.strata, _MOST_ROWS, seed)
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
    inner_folds = k_folds(rows, 5, seed)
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
    """The steps that put any value in the bin that `bins` gives the sampled ones."""
    known = ~np.isnan(values)
    starts = [values[known & (bins == number)].min() for number in np.unique(bins[known])]
    knots = np.array([*starts, starts[-1] + abs(starts[-1]) + 1])
    return steps.add_ranges(slot, knots, a=len(starts) - 1, b=bins.max(), table=range(len(starts)))
