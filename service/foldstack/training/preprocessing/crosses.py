"""The search for groups of rows, by one to three columns, that tell more than the columns do."""

from functools import cache
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.training.preprocessing import categories, keys, numbers
from foldstack.training.preprocessing.fold_cache import once_per_fold
from foldstack.training.preprocessing.residuals import Residuals, bins_of
from foldstack.training.preprocessing.screening import crossed
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.validation.folds import covering_folds

CROSSED = {"engineered": "native", "grouped": "ordinal"}
"""Each of these preprocessings adds crosses and generated features to a plain one."""
MOST_ROWS, MOST_KEYS = 30_000, 32
_MOST_COLUMNS_CROSSED, _MOST_OF_EACH_ORDER = 3, 16
_PIECES = 16
_LEAST_DEVIATIONS = 4


class _Part(NamedTuple):
    column: int
    """Its position among the quantities and then the categories."""
    rows_per_range: int = 0
    """Without it the groups are as fine as the column allows."""


Grouping = tuple[_Part, ...]


class _Columns:
    def __init__(self, steps: Steps, rows: TrainingData) -> None:
        self._steps, self.quantities = steps, numbers.quantities(steps, rows)
        self.slots = self.quantities + rows.columns_of("category")
        self._keys: dict[Grouping, int] = {}

    def key(self, grouping: Grouping) -> int:
        if grouping not in self._keys:
            self._keys[grouping] = self._new_key(grouping)
        return self._keys[grouping]

    def _new_key(self, grouping: Grouping) -> int:
        if len(grouping) > 1:
            return keys.key_of_both(self._steps, self.key(grouping[:-1]), self.key(grouping[-1:]))
        ((column, rows_per_range),) = grouping
        if rows_per_range:
            return keys.key_of_ranges(self._steps, self.slots[column], rows_per_range)
        return keys.key_of(self._steps, self.slots[column], column >= len(self.quantities))


def add_crosses(steps: Steps, rows: TrainingData, seed: int) -> None:
    """Add the target mean and the size of the row's group, for each grouping that tells more."""
    columns, inner_folds = _Columns(steps, rows), cache(lambda: covering_folds(rows, 5, seed))
    for key in map(columns.key, _telling_groupings(rows, seed) if columns.slots else ()):
        categories.target_means(steps, key, rows, inner_folds())
        categories.frequency(steps, key, categories.level_counts(steps, key))


@once_per_fold(folds=64)
def _telling_groupings(rows: TrainingData, seed: int) -> list[Grouping]:
    steps, chosen = Steps(rows.matrix), sample(rows.strata, MOST_ROWS, seed)
    columns = _Columns(steps, rows)
    count, pieces = len(columns.quantities), int(np.clip(len(chosen) ** 0.33, 4, 20))
    bins = [
        bins_of(steps.values(slot)[chosen], _PIECES, at >= count)
        for at, slot in enumerate(columns.slots)
    ]
    residuals = Residuals(rows.without_columns().take(chosen), bins)
    telling: list[Grouping] = []
    singles: dict[Grouping, Integers] = {}

    def codes_of(single: Grouping) -> Integers:
        return np.unique(steps.values(columns.key(single))[chosen], return_inverse=True)[1]

    for column in residuals.order.tolist():
        if len(singles) >= MOST_KEYS:
            break
        codes = codes_of(finest := (_Part(column),))
        if is_telling := residuals.shared_gain(codes) > _LEAST_DEVIATIONS:
            residuals.remove(codes)
        if is_telling and column < count:  # A category has its own encodings.
            telling.append(finest)
        is_fine = column < count and codes.max() > 2 * pieces
        if is_telling or not is_fine:
            singles[finest] = codes
        if is_fine:
            coarse = (_Part(column, len(rows) // pieces),)
            singles[coarse] = codes_of(coarse)

    parents = singles
    for _ in range(1, _MOST_COLUMNS_CROSSED):
        parents = _telling_crosses(parents, singles, residuals)
        telling += parents
    return telling


def _telling_crosses(
    parents: dict[Grouping, Integers], singles: dict[Grouping, Integers], residuals: Residuals
) -> dict[Grouping, Integers]:
    pairs = {frozenset(a + b): (a, b) for a in parents for b in singles if b[0] not in a}.values()
    gains = {(a, b): residuals.shared_gain(crossed(parents[a], singles[b])) for a, b in pairs}
    kept: dict[Grouping, Integers] = {}
    for a, b in sorted(gains, key=lambda pair: -gains[pair]):
        if gains[a, b] <= _LEAST_DEVIATIONS or len(kept) == _MOST_OF_EACH_ORDER:
            break
        # Those that were kept before it may have explained the same.
        if residuals.shared_gain(both := crossed(parents[a], singles[b])) > _LEAST_DEVIATIONS:
            residuals.remove(both)
            kept[a + b] = both
    return kept
