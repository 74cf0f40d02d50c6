"""The `symmetric_trees` operator: a sum over trees that use the same split across each level.

Tree t's answers, "is feature `features[t, level]` above `thresholds[t, level]`?", are the bits of
its leaf's position in `values[t]`, lowest bit first. For a missing value the answer is no.
"""

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.checks import ANY, SOME, Operands
from foldstack.runtime.compiled import MATRIX, given, kernel
from foldstack.runtime.links import Link, apply_link, check_link

MOST_LEVELS = 16
"""Each level doubles the number of leaves. Training allows half as many levels."""

_BLOCK = 128


class SymmetricTrees:
    def __init__(
        self, features: Integers, thresholds: Matrix, values: Matrix, bias: Vector, link: str
    ) -> None:
        self._arrays = features, thresholds, values
        self._bias, self._link = bias, Link[link].value

    def __call__(self, rows: Matrix) -> Matrix:
        return apply_link(sum_leaves(rows, *self._arrays), self._bias, self._link)


def check_symmetric_trees(operands: Operands) -> int:
    features = operands.indices("features", ANY, range(MOST_LEVELS + 1), below=operands.width)
    trees, depth = features.shape
    operands.floats("thresholds", trees, depth)
    scores = len(operands.floats("bias", SOME))
    operands.floats("values", trees, 2**depth, scores)
    return check_link(operands, scores)


@kernel(MATRIX, given("int64", 2), MATRIX, given("float64", 3))
def sum_leaves(rows: Matrix, features: Integers, thresholds: Matrix, values: Matrix) -> Matrix:
    trees, depth = features.shape
    scores = np.zeros((len(rows), values.shape[2]))
    if len(rows) < 8:
        # All leaves are found first, so that the scattered reads of their values can overlap.
        reached = np.empty(trees, np.uint64)
        for row in range(len(rows)):
            for tree in range(trees):
                leaf = 0
                for level in range(depth):
                    x = rows[row, np.uint64(features[tree, level])]
                    leaf |= (x > thresholds[tree, level]) << level
                reached[tree] = leaf
            for output in range(values.shape[2]):
                total = 0.0
                for tree in range(trees):
                    total += values[tree, reached[tree], output]
                scores[row, output] = total
        return scores
    tallest = min(_BLOCK, len(rows))
    columns = np.empty((rows.shape[1], tallest))
    leaves = np.empty(_BLOCK, np.uint64)
    sums = np.empty((values.shape[2], tallest))
    for first in range(0, len(rows), _BLOCK):
        height = min(_BLOCK, len(rows) - first)
        for row in range(height):
            for feature in range(rows.shape[1]):
                columns[feature, row] = rows[first + row, feature]
        sums[:] = 0
        for tree in range(trees):
            leaves[:height] = 0
            for level in range(depth):
                asked, threshold = np.uint64(features[tree, level]), thresholds[tree, level]
                bit = np.uint64(1 << level)
                for row in range(height):
                    leaves[row] |= bit if columns[asked, row] > threshold else np.uint64(0)
            for output in range(values.shape[2]):
                for row in range(height):
                    sums[output, row] += values[tree, leaves[row], output]
        for row in range(height):
            for output in range(values.shape[2]):
                scores[first + row, output] = sums[output, row]
    return scores
