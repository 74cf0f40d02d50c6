"""The `trees` operator: a sum over decision trees.

`nodes` has two 64-bit words per node. The second is `first child << 32 | slot`; the right child
follows the left one. Slot 0 marks a leaf, which is its own first child. Any other slot is
`1 + 2 * feature + (1 if a missing value goes right)`. The first word is

- for a number: the bits of a float64, above which a row goes right;
- for a category: a set of the codes that go right, where bit 63 stands for every other value;
- for a leaf: its line in `values`, which is added to the scores from the column `outputs[tree]`.

Tree t holds the nodes from `roots[t]` up to `roots[t + 1]`, parents before children.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.runtime.checks import SOME, Operands, all_below, require
from foldstack.runtime.compiled import INDICES, MATRIX, OUTPUT, given, kernel
from foldstack.runtime.links import Link, apply_link, check_link
from foldstack.runtime.tree_sweep import MOST_LEAVES, OTHER_CATEGORY, Sweep, count_moves

Words = NDArray[np.uint64]

MOST_NODES = 2**31 - 1
"""The sweep reads a child's position as a signed 32-bit number."""
MOST_LEAF_WIDTH = 4096
"""It is bounded since all trees may share a leaf. A leaf has a value per class, 200 by default."""

_LANES = 16
_ROWS_FOR_A_SWEEP = 48
# Preparing a sweep takes some 100 bytes a node for a moment, and so would checking all at once.
_MOST_SWEPT_NODES, _NODES_AT_ONCE = 1 << 22, 1 << 18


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
        self._suits_a_sweep = _suits_a_sweep(roots)

    @cached_property
    def _sweep(self) -> Sweep:
        return Sweep(*self._arrays)

    def __call__(self, rows: Matrix) -> Matrix:
        # Both ways add the trees in the same order, so they agree to the last bit.
        scores = np.zeros((len(rows), len(self._bias)))
        if len(rows) >= _ROWS_FOR_A_SWEEP and self._suits_a_sweep:
            self._sweep.add_scores(rows, scores)
        else:
            _walk(rows, *self._arrays, scores)
        return apply_link(scores, self._bias, self._link)


def _suits_a_sweep(roots: Integers) -> bool:
    return bool(np.diff(roots).max(initial=0) < 2 * MOST_LEAVES and roots[-1] <= _MOST_SWEPT_NODES)


def sweep_bytes(params: dict[str, Any]) -> int:
    """A sweep keeps 20 bytes for a move, and at most a threshold or a leaf for a node."""
    nodes, roots = params["nodes"], params["roots"]
    if not _suits_a_sweep(roots):
        return 0
    moves = sum(count_moves(part, params["categorical"]) for _, part in _in_parts(nodes))
    return 20 * moves + 8 * len(nodes) + 16 * (len(roots) + len(params["categorical"]))


def _in_parts(nodes: Words) -> Iterator[tuple[int, Words]]:
    return ((at, nodes[at : at + _NODES_AT_ONCE]) for at in range(0, len(nodes), _NODES_AT_ONCE))


def check_trees(operands: Operands) -> int:
    nodes = operands.array("nodes", np.uint64, range(1, MOST_NODES + 1), 2)
    roots = operands.boundaries("roots", len(nodes))
    scores = len(operands.floats("bias", SOME))
    values = operands.floats("values", SOME, range(1, min(scores, MOST_LEAF_WIDTH) + 1))
    operands.indices("outputs", len(roots) - 1, below=scores - values.shape[1] + 1)
    categorical = operands.mask("categorical", operands.width)

    reached, ways_in = np.zeros(len(nodes), bool), len(roots) - 1
    reached[roots[:-1]] = True
    for first, part in _in_parts(nodes):
        words = part.view(np.int64)
        children, slots = words[:, 1] >> 32, words[:, 1] & 0xFFFFFFFF
        leaves, splits = np.flatnonzero(slots == 0), np.flatnonzero(slots != 0)
        require((children[leaves] == first + leaves).all(), "a leaf must be its own first child")
        require(all_below(words[leaves, 0], len(values)), "a leaf's line is not in `values`")
        _check_children(first + splits, lefts := children[splits], roots)
        reached[lefts] = reached[lefts + 1] = True
        ways_in += 2 * len(splits)
        _check_questions((slots[splits] - 1) >> 1, words[splits, 0].view(np.float64), categorical)
    # With as many ways in as nodes, and every node reached, none is reached twice.
    require(
        ways_in == len(nodes) and reached.all(), "each node but a root must have exactly one parent"
    )
    return check_link(operands, scores)


def _check_children(splits: Integers, first_children: Integers, roots: Integers) -> None:
    tree_ends = roots[np.searchsorted(roots, splits, "right")]
    require(
        ((first_children > splits) & (first_children + 1 < tree_ends)).all(),
        "a split's children must come after it, in the same tree",
    )


def _check_questions(features: Integers, thresholds: Vector, categorical: Mask) -> None:
    require(all_below(features, len(categorical)), "a split's feature is not in the input")
    # The walk sends a missing value right by calling it infinite, and would differ from the sweep.
    require(
        (categorical[features] | (thresholds < np.inf)).all(),
        "a threshold must not be NaN or +inf",
    )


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
