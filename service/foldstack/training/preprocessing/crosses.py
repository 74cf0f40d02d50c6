"""The search for groups of rows, by one to three columns, that tell more than the columns do."""

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.training.preprocessing import categories, keys, numbers
from foldstack.training.preprocessing.residuals import Residuals, bins_of
from foldstack.training.preprocessing.screening import crossed
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.validation.folds import covering_folds

MOST_ROWS, MOST_KEYS = 30_000, 32
_MOST_COLUMNS_CROSSED, _MOST_OF_EACH_ORDER = 3, 16
_PIECES = 16
_LEAST_DEVIATIONS = 4


def add_crosses(steps: Steps, rows: TrainingData, seed: int) -> None:
    """Add the target mean and the size of the row's group, for each grouping that tells more."""
    quantities = numbers.quantities(steps, rows)
    if not (slots := quantities + rows.columns_of("category")):
        return
    chosen, inner_folds = sample(rows.strata, MOST_ROWS, seed), covering_folds(rows, 5, seed)
    bins = [bins_of(steps.values(slot)[chosen], _PIECES, slot not in quantities) for slot in slots]
    residuals = Residuals(rows.task, rows.targets[chosen], bins)
    pieces, singles = int(np.clip(len(chosen) ** 0.33, 4, 20)), list[int]()
    codes: dict[int, Integers] = {}

    def describe(key: int) -> None:
        categories.target_means(steps, key, rows, inner_folds)
        categories.frequency(steps, key, categories.level_counts(steps, key))

    for slot in (slots[at] for at in residuals.order):
        if len(singles) >= MOST_KEYS:
            break
        key = keys.key_of(steps, slot, slot not in quantities)
        codes[key] = _codes(steps.values(key)[chosen])
        is_telling = residuals.shared_gain(codes[key]) > _LEAST_DEVIATIONS
        if is_telling:
            residuals.remove(codes[key])
        if is_telling and slot in quantities:  # A category has its own encodings.
            describe(key)
        is_fine = slot in quantities and codes[key].max() > 2 * pieces
        singles += [key] * (is_telling or not is_fine)
        if is_fine:
            singles.append(key := keys.key_of_ranges(steps, slot, len(rows) // pieces))
            codes[key] = _codes(steps.values(key)[chosen])

    parents = {key: frozenset([key]) for key in singles}
    for _ in range(1, _MOST_COLUMNS_CROSSED):
        options = {own | {b}: (a, b) for a, own in parents.items() for b in singles if b not in own}
        gains = {
            own: residuals.shared_gain(crossed(codes[a], codes[b]))
            for own, (a, b) in options.items()
        }
        parents = {}
        for own in sorted(gains, key=lambda own: -gains[own]):
            if gains[own] <= _LEAST_DEVIATIONS or len(parents) == _MOST_OF_EACH_ORDER:
                break
            a, b = options[own]
            # Those that were kept before it may have explained the same.
            if residuals.shared_gain(both := crossed(codes[a], codes[b])) > _LEAST_DEVIATIONS:
                describe(key := keys.key_of_both(steps, a, b))
                residuals.remove(both)
                codes[key], parents[key] = both, own


def _codes(values: Vector) -> Integers:
    return np.unique(values, return_inverse=True)[1]
