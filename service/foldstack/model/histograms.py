"""Counting a model's columns and answers into bins that were fixed in training."""

import numpy as np

from foldstack.anonymity import blurred_in_order
from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.columns.base import InputKind

MOST_CUTS = 20
RARE, UNSEEN, MISSING, BINS = range(MOST_CUTS, MOST_CUTS + 4)
"""The bins after those that the cuts make. A number's last bin takes the place of `RARE`."""

QUANTILES = np.array([0.02, *np.arange(1, 10) / 10, 0.98])
FINE_QUANTILES = np.arange(1, 20) / 20
# Among rarer categories, the commonest of a sample are so mostly by luck.
_FEWEST_ROWS_OF_A_BIN = 20
_HEADROOM = 1e-6


def cuts_for(values: Vector, kind: InputKind, quantiles: Vector = QUANTILES) -> Vector:
    """Return the upper ends of a number's bins, or the codes that get a bin, then infinity."""
    known = values[np.isfinite(values)]
    if kind == "category":
        codes, counts = np.unique(known[known >= 0], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_CUTS]
        cuts = np.sort(codes[commonest[counts[commonest] >= _FEWEST_ROWS_OF_A_BIN]])
    elif kind == "datetime" or not len(known):  # Dates always move on, so they get no bins.
        cuts = known[:0]
    else:
        # Between two values, a cut is no row's cell, and rounding takes no value across it.
        ordered = blurred_in_order(np.sort(known))
        levels = np.unique(ordered)
        uppers = np.append(levels[1:], levels[-1] + _HEADROOM * (abs(levels[-1]) + 1))
        at = np.unique(levels.searchsorted(np.quantile(ordered, quantiles, method="lower")))
        cuts = (levels[at] + uppers[at]) / 2
    return np.concatenate([cuts, np.full(MOST_CUTS - len(cuts), np.inf)])


def bins_of(monitored: Matrix, cuts: Matrix, kinds: list[InputKind]) -> Integers:
    """Return the bin of each value, with a line for each monitored feature."""
    bins = np.empty(monitored.shape[::-1], np.int64)
    for own, values, ends, kind in zip(bins, monitored.T, cuts, kinds, strict=True):
        own[:] = ends.searchsorted(values)
        if kind == "category":
            own[ends.take(own, mode="clip") != values] = RARE
            own[values < 0] = UNSEEN
    bins[np.isnan(monitored.T)] = MISSING
    return bins


def counted(bins: Integers) -> Integers:
    """Return a line of `BINS` counts for each monitored feature."""
    places = bins + BINS * np.arange(len(bins))[:, None]
    return np.bincount(places.ravel(), minlength=BINS * len(bins)).reshape(-1, BINS)


def training_counts(bins: Integers, monitored: Matrix, kinds: list[InputKind]) -> Integers:
    """A category that only one row has would have been unseen to that row, and so counts as that.

    Otherwise new rows of a column with many rare values would always seem to have drifted.
    """
    counts = counted(bins)
    for line, values, kind in zip(counts, monitored.T, kinds, strict=True):
        if kind == "category":
            lone = np.count_nonzero(np.unique(values[values >= 0], return_counts=True)[1] == 1)
            line[RARE] -= lone
            line[UNSEEN] += lone
    return counts
