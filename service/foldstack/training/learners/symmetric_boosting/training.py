"""Growing one symmetric tree of a boosted ensemble, compiled.

Features come as bins, a line per feature. Bin 0 is "missing", and a split at bin b sends the
higher bins right. Scores have one column for two classes, and else one per class.
"""

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.compiled import training_kernel

Bins = NDArray[np.uint8]
_POOLING_SWEEPS = 12


@training_kernel()
def choose_splits(
    bins: Bins,
    bin_counts: Integers,
    features: Integers,
    drawn: Integers,
    errors: Matrix,
    weights: Vector,
    depth: int,
    penalty: float,
    noise: Matrix,
    signs: Integers,
) -> Integers:
    """Return for each level the (feature, bin) that best fits the errors over all its leaves.

    `noise`, one value per level and candidate, keeps the trees from all making the same choice.
    A split gains nothing in a leaf where it goes against its feature's sign.
    """
    outputs, widest = errors.shape[1], 1 << (depth - 1)
    starts = np.zeros(len(features) + 1, np.int64)
    starts[1:] = np.cumsum(bin_counts[features])
    # For each bin and leaf: the sum of each output's errors, and last the rows' weight.
    sums = np.zeros((starts[-1], outputs + 1, widest), np.float32)
    totals = np.empty((outputs + 1, widest), np.float32)
    left = np.empty_like(totals)
    leaf_of = np.zeros(len(errors), np.uint64)
    splits = np.zeros((depth, 2), np.int64)
    moved, l2 = drawn.astype(np.uint64), np.float32(penalty)
    for level in range(depth):
        leaves, older = 1 << level, (1 << level) >> 1
        places, counts = leaf_of[moved], weights[moved].astype(np.float32)
        amounts = errors[moved].astype(np.float32) * counts.reshape(-1, 1)
        best = -np.inf
        for at in range(len(features)):
            line, own = bins[features[at]], sums[starts[at] : starts[at + 1]]
            for row in range(len(moved)):
                bin_, place = line[moved[row]], places[row]
                own[bin_, 0, place] += amounts[row, 0]
                own[bin_, np.uint64(outputs), place] += counts[row]
                for output in range(1, outputs):
                    own[bin_, np.uint64(output), place] += amounts[row, np.uint64(output)]
            # Only the rows that moved were counted. The rest are what their old leaves have left.
            totals[:] = 0
            for bin_ in range(len(own)):
                for column in range(outputs + 1):
                    cell = own[bin_, column]
                    newer = cell[older:]
                    for leaf in range(older):
                        cell[leaf] -= newer[leaf]
                    for leaf in range(leaves):
                        totals[column, leaf] += cell[leaf]
            left[:] = 0
            for bin_ in range(len(own) - 1):
                for column in range(outputs + 1):
                    for leaf in range(leaves):
                        left[column, leaf] += own[bin_, column, leaf]
                fit = np.float32(0)
                for output in range(outputs):
                    for leaf in range(leaves):
                        a, rows_a = left[output, leaf], left[outputs, leaf]
                        b, rows_b = totals[output, leaf] - a, totals[outputs, leaf] - rows_a
                        fit += a * a / (rows_a + l2) + b * b / (rows_b + l2)
                for leaf in range(leaves if signs[features[at]] and bin_ else 0):
                    a, rows_a = left[0, leaf], left[1, leaf]
                    b, rows_b = totals[0, leaf] - a, totals[1, leaf] - rows_a
                    if signs[features[at]] * (b * rows_a - a * rows_b) < 0:
                        fit -= a * a / (rows_a + l2) + b * b / (rows_b + l2)
                        fit += (a + b) * (a + b) / (rows_a + rows_b + l2)
                score = np.sqrt(abs(fit)) + noise[level, starts[at] + bin_]
                if score > best:
                    best, splits[level, 0], splits[level, 1] = score, features[at], bin_
        right = bins[splits[level, 0]][drawn] > splits[level, 1]
        moved = drawn[right if 2 * right.sum() < len(drawn) else ~right].astype(np.uint64)
        for row in moved:
            leaf_of[row] += np.uint64(leaves)
    return splits


@training_kernel()
def leaves_of(bins: Bins, splits: Integers) -> NDArray[np.uint8]:
    leaves = np.zeros(bins.shape[1], np.uint8)
    for level in range(len(splits)):
        line, last_left = bins[splits[level, 0]], np.uint8(splits[level, 1])
        for row in range(len(leaves)):
            leaves[row] |= np.uint8((line[row] > last_left) << level)
    return leaves


@training_kernel()
def leaf_values(
    leaves: Bins,
    count: int,
    odds: Matrix,
    labels: Integers,
    weights: Vector,
    penalty: float,
    steps: int,
) -> Matrix:
    """Take several damped Newton steps, which move a pure leaf much further than one would."""
    outputs = odds.shape[1]
    values = np.zeros((count, outputs))
    for _ in range(steps):
        factors = np.exp(values)
        slopes, curvatures = np.zeros_like(values), np.zeros_like(values)
        for row in range(len(leaves)):
            leaf, total = leaves[row], 1.0 if outputs == 1 else 0.0
            for output in range(outputs):
                total += odds[row, output] * factors[leaf, output]
            for output in range(outputs):
                chance = odds[row, output] * factors[leaf, output] / total
                slopes[leaf, output] += weights[row] * (
                    (labels[row] == output + (outputs == 1)) - chance
                )
                curvatures[leaf, output] += weights[row] * chance * (1 - chance)
        # With a score per class, two rival scores both move, which would double the step.
        change = slopes / (curvatures * (1 if outputs == 1 else 2) + penalty)
        values += np.minimum(np.maximum(change, -1.5), 1.5)
    return values


@training_kernel()
def make_monotone(values: Vector, weights: Vector, signs: Integers) -> None:
    """Make a tree's leaves rise or fall along each level that has a sign, with little change."""
    leaves = np.arange(len(values))
    for sweep in range(_POOLING_SWEEPS + 1):
        for level in np.flatnonzero(signs):
            for low in leaves[(leaves >> level & 1) == (signs[level] < 0)]:
                high = low ^ 1 << level
                if values[low] > values[high]:
                    # Pooling only approaches an order. Raising, level by level, ends in one.
                    if sweep < _POOLING_SWEEPS:
                        share = weights[high] / (weights[low] + weights[high])
                        values[low] += share * (values[high] - values[low])
                    values[high] = values[low]


@training_kernel()
def advance(leaves: Bins, values: Matrix, odds: Matrix, labels: Integers, errors: Matrix) -> None:
    """Add a tree to the rows' odds, and set their errors."""
    outputs, factors = odds.shape[1], np.exp(values)
    for row in range(len(leaves)):
        total = 1.0 if outputs == 1 else 0.0
        for output in range(outputs):
            odds[row, output] = min(
                max(odds[row, output] * factors[leaves[row], output], 1e-30), 1e30
            )
            total += odds[row, output]
        for output in range(outputs):
            errors[row, output] = (labels[row] == output + (outputs == 1)) - odds[
                row, output
            ] / total
