"""Compiled screening of thousands of candidate features, each reduced to a byte for each row."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.compiled import training_kernel

Bins = NDArray[np.uint8]

BINS = 32
"""Bin 0 holds the missing values."""
_ROWS_FOR_EDGES = 256
_FIBONACCI = 0x9E3779B97F4A7C15
# A range with two ends has more ways to fit noise than a single threshold has.
_PRICE_OF_A_SECOND_END = 3


class Operation(IntEnum):
    SUM = 0
    """x + factor y."""
    PRODUCT = 1
    RATIO = 2
    GROUP_DIFFERENCE = 3
    """x less its mean among the rows with the same key y."""
    GROUP_RATIO = 4
    COLUMN = 5
    """x alone."""


@training_kernel(exact=True)
def binned(
    columns: Matrix, operations: Integers, firsts: Integers, seconds: Integers, factors: Vector
) -> Bins:
    """Compute each candidate on shuffled rows, and bin it by the quantiles of the first rows."""
    count = columns.shape[1]
    bins = np.zeros((len(operations), count), np.uint8)
    values, edges = np.empty(count, np.float32), np.empty(BINS - 2, np.float32)
    for at in range(len(operations)):
        operation, x, y = operations[at], columns[firsts[at]], columns[seconds[at]]
        if operation in (Operation.GROUP_DIFFERENCE.value, Operation.GROUP_RATIO.value):
            y = _group_means(x, y)
        if operation in (Operation.RATIO.value, Operation.GROUP_RATIO.value):
            for row in range(count):
                values[row] = x[row] / y[row] if y[row] != 0 else np.nan
        elif operation == Operation.PRODUCT:
            for row in range(count):
                values[row] = x[row] * y[row]
        elif operation == Operation.COLUMN:
            for row in range(count):
                values[row] = x[row]
        else:
            factor = factors[at]
            for row in range(count):
                values[row] = x[row] + factor * y[row]
        some = values[:_ROWS_FOR_EDGES]
        some, line = np.sort(some[~np.isnan(some)]), bins[at]
        for edge in range(BINS - 2):
            edges[edge] = some[int((edge + 0.5) * len(some) / (BINS - 2))] if len(some) else 0
        for row in range(count):
            above = np.int32(not np.isnan(values[row]))
            for edge in range(BINS - 2):
                above += np.int32(values[row] > edges[edge])
            line[row] = above
    return bins


@training_kernel(exact=True)
def _group_means(values: Vector, keys: Vector) -> Vector:
    """Return for each row the mean of its group. A key counts from 0, or is negative or missing."""
    groups = np.zeros(len(keys), np.int64)
    for row in range(len(keys)):
        groups[row] = keys[row] + 1 if keys[row] >= 0 else 0
    sums = np.zeros((groups.max() + 1, 2))
    for row in range(len(keys)):
        if groups[row] and not np.isnan(values[row]):
            sums[groups[row], 0] += values[row]
            sums[groups[row], 1] += 1
    means = np.empty(len(keys))
    for row in range(len(keys)):
        means[row] = sums[groups[row], 0] / sums[groups[row], 1]
    return means


@training_kernel()
def best_ranges(
    bins: Bins, chosen: Integers, derivatives: NDArray[np.complex64], penalty: float
) -> tuple[Vector, Integers]:
    """Find for each chosen line the range of bins that is best set apart from the other rows.

    A row's slope is the real part of its `derivatives` and its curvature the imaginary one, so
    that one addition sums both. Returns each range's gain, and its start and stop.
    """
    gains, ranges = np.zeros(len(chosen)), np.zeros((len(chosen), 2), np.int64)
    sums = np.empty((2, BINS), np.complex64)
    slopes, curvatures = np.zeros(BINS + 1, np.float32), np.zeros(BINS + 1, np.float32)
    fits, l2 = np.empty((BINS, BINS + 1), np.float32), np.float32(penalty)
    for at in range(len(chosen)):
        line, sums[:] = bins[chosen[at]], 0
        # With two sets of sums, an addition seldom waits for the one before it.
        for pair in range(len(line) // 2):
            sums[0, line[2 * pair]] += derivatives[2 * pair]
            sums[1, line[2 * pair + 1]] += derivatives[2 * pair + 1]
        for bin_ in range(BINS):
            total = sums[0, bin_] + sums[1, bin_]
            slopes[bin_ + 1] = slopes[bin_] + total.real
            curvatures[bin_ + 1] = curvatures[bin_] + total.imag
        slope, curvature = slopes[BINS], curvatures[BINS]
        for start in range(BINS):
            for stop in range(BINS + 1):
                inside, weight = slopes[stop] - slopes[start], curvatures[stop] - curvatures[start]
                fit = inside**2 / (abs(weight) + l2)
                fits[start, stop] = fit + (slope - inside) ** 2 / (abs(curvature - weight) + l2)
        best = np.float32(0)
        for start in range(BINS):
            for stop in range(start + 1, BINS + 1):
                fit = fits[start, stop] - _PRICE_OF_A_SECOND_END * (start > 1 and stop < BINS)
                if fit > best:
                    best, ranges[at, 0], ranges[at, 1] = fit, start, stop
        gains[at] = best - slope**2 / (curvature + l2)
    return gains, ranges


@training_kernel()
def crossed(first: Integers, second: Integers) -> Integers:
    """Number the distinct pairs of two codes, which count from 0, by way of a hash table."""
    bits, span = int(np.log2(len(first) + 1)) + 2, second.max() + 1
    pairs, numbers = np.full(1 << bits, -1), np.empty(1 << bits, np.int64)
    codes, count = np.empty(len(first), np.int64), 0
    for row in range(len(first)):
        pair = first[row] * span + second[row]
        at = np.int64((np.uint64(pair) * np.uint64(_FIBONACCI)) >> np.uint64(64 - bits))
        while pairs[at] != pair and pairs[at] >= 0:
            at = (at + 1) & (len(pairs) - 1)
        if pairs[at] < 0:
            pairs[at], numbers[at], count = pair, count, count + 1
        codes[row] = numbers[at]
    return codes


@training_kernel()
def agreement(codes: Integers, slopes: Matrix, curvatures: Matrix) -> float:
    """Return a z-score for how well the rows with the same code predict each other's slopes."""
    shared, by_chance = 0.0, 1e-12
    for output in range(len(slopes)):
        sums = np.zeros((codes.max() + 1, 4))
        for row in range(len(codes)):
            slope, own = slopes[output, row], sums[codes[row]]
            own[0] += slope
            own[1] += slope**2
            own[2] += slope**4
            own[3] += curvatures[output, row]
        for own in sums:
            trust = 1 / (own[3] + 1)
            shared += (own[0] ** 2 - own[1]) * trust
            by_chance += 2 * max(own[1] ** 2 - own[2], 0) * trust**2
    return float(shared / np.sqrt(by_chance))
