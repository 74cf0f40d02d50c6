"""Telling a target that counts or measures from one that numbers its classes."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.data.cells import Cells

MOST_NUMBERED_CLASSES = 20
"""More whole numbers than this are classes only if the features show that they have no order."""
_MOST_ROWS, _MOST_COLUMNS, _MOST_LEVELS = 20_000, 100, 10
_LEAST_DEVIATIONS = 4
# How much more than chance the order must explain of the differences between the values' rows.
_SHARE_FOR_CODES, _SHARE_FOR_COUNTS = 0.6, 0.25
_RARE_AT_THE_TOP = 0.25


def are_ordered(cells: Cells, features: Iterable[Cells]) -> bool:
    """Tell whether rows with neighbouring values are alike, as they are for a count or an age.

    If the features tell nothing about the target, the shape of its histogram decides.
    """
    numbers = cells.numbers[cells.index]
    rows = np.flatnonzero(~np.isnan(numbers))
    if not len(rows):  # They have a unit, or are durations.
        return True
    rows = rows[:: 1 + len(rows) // _MOST_ROWS]
    values, value_of, counts = np.unique(numbers[rows], return_inverse=True, return_counts=True)
    looks_counted = len(values) > MOST_NUMBERED_CLASSES or _tapers(values, counts)
    lines = (line for each in islice(features, _MOST_COLUMNS) for line in _lines(each, rows))
    sums = np.array([np.bincount(value_of, _standard(line)) for line in lines if np.ptp(line)])
    freedom = len(sums) * (len(values) - 1)
    # Chi-square statistics, less what chance gives: for any differences, and for those in order.
    between = (sums**2 / counts).sum() - freedom if freedom else 0
    if between <= _LEAST_DEVIATIONS * np.sqrt(2 * freedom):
        return looks_counted
    scales = values, np.cumsum(counts) - counts / 2
    in_order = max(((sums @ _standard(each, counts)) ** 2).sum() for each in scales) / len(rows)
    chance = 1 / (len(values) - 1)
    share = ((in_order - len(sums)) / between - chance) / (1 - chance)
    return bool(share > (_SHARE_FOR_COUNTS if looks_counted else _SHARE_FOR_CODES))


def _tapers(values: Vector, counts: Integers) -> bool:
    """Tell whether the values follow each other, and get steadily rarer above the commonest."""
    tail = counts[counts.argmax() :]
    falls = (np.diff(tail) < 3 * np.sqrt(tail[:-1])).all()
    return bool(np.median(np.diff(values)) == 1 and falls and tail[-1] < _RARE_AT_THE_TOP * tail[0])


def _lines(cells: Cells, rows: Integers) -> Iterator[Vector]:
    """Yield a column as ranks, or as a flag for each of its commonest categories."""
    numbers, index = np.fmin(cells.numbers, cells.days), cells.index[rows]
    if np.isnan(numbers).all():
        for level in np.argsort(-cells.counts, kind="stable")[:_MOST_LEVELS]:
            yield (index == level).astype(np.float64)
    # A row number would show an order in any table that is sorted by its classes.
    elif len(numbers) < len(cells.index) or (np.diff(np.sort(numbers)) != 1).any():
        yield np.searchsorted(np.sort(numbers[index]), numbers[index]).astype(np.float64)


def _standard(values: Vector, weights: Integers | None = None) -> Vector:
    centred = values - np.average(values, weights=weights)
    return centred / np.sqrt(np.average(centred**2, weights=weights))
