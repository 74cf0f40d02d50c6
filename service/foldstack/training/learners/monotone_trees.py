"""Proving that trees are monotone, and mending the leaves of any that are not.

LightGBM's more accurate method for constraints overlooks rows with a missing value in another
column, which can reach leaves that it takes to be apart.
"""

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Vector
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.runtime.compiled import training_kernel
from foldstack.training.learners.tree_layout import Splits

_EVERYTHING = np.uint64(2**64 - 1)


def monotone_leaves(splits: Splits, values: Vector, signs: Integers, categorical: Mask) -> Vector:
    """Return all trees' leaf values, such that no row's score moves against a feature's sign."""
    values, first = values.copy(), 0
    for tree, count in enumerate(splits.per_tree.tolist()):
        own, leaves = slice(first, first + count), values[first + tree : first + tree + count + 1]
        first += count
        used, features = np.unique(splits.features[own], return_inverse=True)
        if signs[used].any():
            tree_arrays = (
                each[own]
                for each in (splits.left, splits.right, splits.tests, splits.missing_right)
            )
            _order(leaves, _ordered_pairs(*tree_arrays, features, signs[used], categorical[used]))
    return values


@training_kernel(exact=True)
def _ordered_pairs(
    left: Integers,
    right: Integers,
    tests: NDArray[np.uint64],
    missing_right: Mask,
    features: Integers,
    signs: Integers,
    categorical: Mask,
) -> list[tuple[int, int]]:
    """Return each pair of a lower and a higher leaf that one row can reach by one feature."""
    count, thresholds = len(left), tests.view(np.float64)
    # What can reach each split and then each leaf: a range of numbers, and a set of other values.
    shape = 2 * count + 1, len(signs)
    lows, highs = np.full(shape, -2 * LARGEST_NUMBER), np.full(shape, LARGEST_NUMBER)
    others = np.full(shape, _EVERYTHING)
    highs[0, categorical] = -np.inf
    for split in range(count):  # A split comes before those below it.
        at = features[split]
        to_the_right = (
            tests[split] if categorical[at] else _EVERYTHING * np.uint64(missing_right[split])
        )
        a = left[split] if left[split] >= 0 else count + ~left[split]
        b = right[split] if right[split] >= 0 else count + ~right[split]
        for child in (a, b):
            lows[child], highs[child], others[child] = lows[split], highs[split], others[split]
        others[a, at] &= ~to_the_right
        others[b, at] &= to_the_right
        if not categorical[at]:
            highs[a, at] = min(highs[a, at], thresholds[split])
            lows[b, at] = max(lows[b, at], thresholds[split])
    pairs = []
    for a in range(count, 2 * count + 1):
        for b in range(count, a):
            apart, last = 0, 0
            for at in range(len(signs)):
                overlaps = max(lows[a, at], lows[b, at]) < min(highs[a, at], highs[b, at])
                if not (overlaps or others[a, at] & others[b, at]):
                    apart, last = apart + 1, at
            has_numbers = lows[a, last] < highs[a, last] and lows[b, last] < highs[b, last]
            if apart == 1 and signs[last] and has_numbers:
                is_lower = (lows[a, last] < lows[b, last]) == (signs[last] > 0)
                pairs.append((a - count, b - count) if is_lower else (b - count, a - count))
    return pairs


def _order(leaves: Vector, pairs: list[tuple[int, int]]) -> None:
    """Meet halfway between the nearest ordered values above and those below."""
    lower, higher = np.array(pairs, np.int64).reshape(-1, 2).T
    above, below = leaves.copy(), leaves.copy()
    while (above[lower] > above[higher]).any() or (below[lower] > below[higher]).any():
        np.maximum.at(above, higher, above[lower])
        np.minimum.at(below, lower, below[higher])
    leaves[:] = (above + below) / 2
