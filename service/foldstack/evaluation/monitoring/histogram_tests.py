"""Comparing histograms. Each array has a line of counts for each monitored feature."""

import numpy as np
from scipy.special import chdtr, chdtrc, xlogy

from foldstack.arrays import Integers, Matrix, Vector

Counts = Integers | Matrix
_FEWEST_ROWS_OF_A_BATCH, _CHANCE_OF_LIKENESS = 20, 1e-3


def shares(counts: Counts) -> Matrix:
    return counts / counts.sum(axis=-1, keepdims=True)


def distances(first: Counts, second: Counts) -> Vector:
    """Return the Hellinger distances."""
    return np.sqrt(np.maximum(1 - np.sqrt(shares(first) * shares(second)).sum(axis=1), 0))


def p_values(first: Counts, second: Counts) -> Vector:
    """Run the two-sample G-test, since the training data is only a sample too.

    Unlike Pearson's test, it is not thrown by a few rows in a bin that should have next to none.
    It runs high where a bin expects few rows, by a sixth at most, which Williams's divisor undoes.
    """
    pooled, statistics, excess = shares(first + second), np.zeros(len(first)), np.zeros(len(first))
    for counts in (first, second):
        statistics += 2 * (xlogy(counts, shares(counts)) - xlogy(counts, pooled)).sum(axis=1)
        expected = pooled * counts.sum(axis=1, keepdims=True)
        excess += ((pooled > 0) / np.maximum(expected, 1)).sum(axis=1) / 6
    freedom = np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1)
    return chdtrc(freedom, np.maximum(statistics, 0) / (1 + excess / freedom))


def repetition(periods: Integers) -> Vector:
    """Return the design effect of each feature over some periods: how often a case is in them.

    Periods of the same cases are more alike than independent rows can be, by Pearson's statistic.
    """
    sizes = periods[:, 0].sum(axis=1)
    batches, own = periods[are_batches := sizes >= _FEWEST_ROWS_OF_A_BATCH], sizes[are_batches]
    if len(batches) < 2:
        return np.ones(periods.shape[1])
    pooled = shares(batches.sum(axis=0))
    expected = own[:, None, None] * pooled
    statistics = ((batches - expected) ** 2 / np.where(pooled, expected, 1)).sum(axis=(0, 2))
    freedom = (len(own) - 1) * np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1)
    are_alike = chdtr(freedom, statistics) < _CHANCE_OF_LIKENESS
    pairs = (own.sum() ** 2 - own @ own) / (sizes @ sizes)
    effects = 1 + pairs * (1 - statistics / freedom)
    # Rows that are all in one bin are alike whoever they are.
    return np.where(are_alike & (pooled.max(axis=1) < 1), effects, 1)
