"""The `trees` operator: a sum over decision trees.

`nodes` has two 64-bit words per node. The second is `first child << 32 | slot`; the right child
follows the left one. Slot 0 marks a leaf, which is its own first child. Any other slot is
`1 + 2 * feature + (1 if a missing value goes right)`. The first word is

- for a number: the bits of a float64, above which a row goes right;
- for a category: a set of the codes that go right, where bit 63 stands for every other value;
- for a leaf: its line in `values`, which is added to the scores from the column `outputs[tree]`.

Tree t holds the nodes from `roots[t]` up to `roots[t + 1]`, parents before children.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.runtime.compiled import INDICES, MATRIX, OUTPUT, given, kernel
from foldstack.runtime.links import Link, apply_link
from foldstack.runtime.tree_sweep import MOST_LEAVES, OTHER_CATEGORY, Sweep

Words = NDArray[np.uint64]

_LANES = 16
_ROWS_FOR_A_SWEEP = 48


class Trees:
    def __init__(
        self,
        nodes: Words,
        roots: Integers,
        values: Matrix,
        outputs: Integers,
        categorical: Mask,
        bias: Vector,
        link: str,
    ) -> None:
        self._arrays = nodes, roots, values, outputs, categorical
        self._bias, self._link = bias, Link[link].value
        self._small_trees = np.diff(roots).max(initial=0) < 2 * MOST_LEAVES

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(*self._arrays)

    def __call__(self, rows: Matrix) -> Matrix:
        # Both ways add the trees in the same order, so they agree to the last bit.
        scores = np.zeros((len(rows), len(self._bias)))
        if len(rows) >= _ROWS_FOR_A_SWEEP and self._small_trees:
            self._sweep.add_scores(rows, scores)
        else:
            _walk(rows, *self._arrays, scores)
        return apply_link(scores, self._bias, self._link)


@kernel(MATRIX, given("uint64", 2), INDICES, MATRIX, INDICES, given("boolean", 1), OUTPUT)
def _walk(
    rows: Matrix,
    nodes: Words,
    roots: Integers,
    values: Matrix,
    outputs: Integers,
    categorical: Mask,
    scores: Matrix,
) -> None:
    """Walk many (row, tree) lanes in lock step: many trees for one row, few for a block of rows.

    The steps of different lanes do not wait for each other and have no branch to mispredict.
    """
    count, width = rows.shape
    slots, trees = 1 + 2 * width, len(outputs)
    block = max(1, min(count, _LANES))
    group = _LANES // block
    words = nodes.reshape(-1)
    thresholds = words.view(np.float64)
    # A slot has a number or a category's bit. The other stays neutral, so both can be tested.
    numbers = np.full(block * slots, np.nan)
    bits = np.zeros(block * slots, np.uint64)
    cursors = np.empty(_LANES, np.uint64)
    offsets = np.empty(_LANES, np.uint64)
    one, half, low_half = np.uint64(1), np.uint64(32), np.uint64(0xFFFFFFFF)

    for first_row in range(0, count, block):
        height = min(block, count - first_row)
        for row in range(height):
            for feature in range(width):
                x, slot = rows[first_row + row, feature], row * slots + 1 + 2 * feature
                if categorical[feature]:
                    code = np.uint64(x if 0 <= x < OTHER_CATEGORY else OTHER_CATEGORY)
                    bits[slot] = bits[slot + 1] = one << code
                else:
                    numbers[slot] = x
                    numbers[slot + 1] = np.inf if np.isnan(x) else x
        for first_tree in range(0, trees, group):
            last_tree = min(first_tree + group, trees)
            lanes = 0
            for tree in range(first_tree, last_tree):
                for row in range(height):
                    cursors[lanes], offsets[lanes] = roots[tree], row * slots
                    lanes += 1
            # A leaf is its own child, so a lane that has arrived simply stays.
            unfinished = one
            while unfinished:
                unfinished = np.uint64(0)
                for lane in range(lanes):
                    at = cursors[lane] << one
                    word = words[at + one]
                    place = offsets[lane] + (word & low_half)
                    right = (numbers[place] > thresholds[at]) | ((bits[place] & words[at]) != 0)
                    cursors[lane] = (word >> half) + np.uint64(right)
                    unfinished |= word & low_half
            arrived = np.uint64(0)
            for tree in range(first_tree, last_tree):
                output = np.uint64(outputs[tree])
                for row in range(height):
                    leaf = words[cursors[arrived] << one]
                    arrived += one
                    for column in range(np.uint64(values.shape[1])):
                        scores[first_row + row, output + column] += values[leaf, column]
