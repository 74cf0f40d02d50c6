"""The trees of many `trees` operators as one compact forest, for a plan.

A row's numbers are first ranked among all the thresholds, so that a node fits in one word: its
rank, its first child, and which of the row's ranks it looks at. A number has two of those, for
missing values that go left and right, and each set of categories has one that is 0 or 1. A leaf is
its own child. It looks at rank 0, which is 0, and has its place in `values` where a split has its
rank.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Vector
from foldstack.runtime.compiled import INDICES, INTEGER, VECTOR, filled, given, kernel
from foldstack.runtime.features import last_at_most
from foldstack.runtime.tree_sweep import OTHER_CATEGORY, ranked_tests

_BITS = 21
MOST_NODES = (1 << _BITS) // 2
"""The nodes, the leaves' values and the ranks of a forest must each be counted in `_BITS`."""
_FIELD, _LANES = (1 << _BITS) - 1, 8
_RANKS = filled("int32", 1)


class Part(NamedTuple):
    params: dict[str, Any]
    inputs: Integers
    first_sum: int
    """The slot from which its sums are added up."""


def size_of(params: dict[str, Any]) -> int:
    return max(len(params["nodes"]), params["values"].size // 2)


def bytes_in_a_forest(params: dict[str, Any]) -> int:
    """A forest keeps a word for each node, at most a threshold for each split, and the values."""
    size = 12 * len(params["nodes"]) + params["values"].nbytes + 24 * len(params["roots"])
    return size if size_of(params) <= MOST_NODES else 0


def merged(parts: Sequence[Part]) -> list[NDArray[Any]]:
    """Return the arrays that `add_leaves` takes."""
    fields: list[tuple[Any, ...]] = []
    first_node = first_value = 0
    for params, inputs, first_sum in parts:
        (tests, words), width = params["nodes"].view(np.int64).T, params["values"].shape[1]
        is_leaf, question = words & 0xFFFFFFFF == 0, np.maximum((words & 0xFFFFFFFF) - 1, 0)
        tests = np.where(is_leaf, first_value + width * tests, tests)
        is_set = params["categorical"][question >> 1] & ~is_leaf
        roots, sums = params["roots"][:-1] + first_node, params["outputs"] + first_sum
        trees = np.column_stack([roots, sums, np.full(len(roots), width)])
        nodes = tests, (words >> 32) + first_node, inputs[question >> 1], question & 1
        fields.append((*nodes, is_set, ~is_set & ~is_leaf, trees, params["values"].ravel()))
        first_node, first_value = first_node + len(words), first_value + params["values"].size
    tests, children, slots, missing_right, is_set, is_cut, trees, values = map(
        np.concatenate, zip(*fields, strict=True)
    )
    numbers, cuts, of_cut, cut_ranks = ranked_tests(slots[is_cut], tests[is_cut].view(np.float64))
    categories, sets, of_set, set_ranks = ranked_tests(slots[is_set], tests[is_set])
    asked = np.zeros(len(tests), np.int64)
    asked[is_cut], tests[is_cut] = 1 + 2 * of_cut + missing_right[is_cut], cut_ranks
    asked[is_set], tests[is_set] = 1 + 2 * len(numbers) + categories[of_set, 1] + set_ranks, 0
    nodes = tests << 2 * _BITS | children << _BITS | asked
    # Trees that add nothing fill the last lanes.
    spare = np.tile([0, 0, 0], (-len(trees) % _LANES, 1))
    return [numbers, cuts, categories, sets, nodes, np.vstack([trees, spare]), values]


@kernel(INDICES, _RANKS, INTEGER, inline="always")
def _child(nodes: Integers, ranks: NDArray[np.int32], node: int) -> int:
    goes_right = ranks[np.uint64(node & _FIELD)] > node >> 2 * _BITS
    return nodes[np.uint64((node >> _BITS & _FIELD) + goes_right)]


@kernel(
    *(filled("float64", 1), given("int64", 2), VECTOR, given("int64", 2), INDICES),
    *(INDICES, given("int64", 2), VECTOR),
)
def add_leaves(
    slots: Vector,
    numbers: Integers,
    cuts: Vector,
    categories: Integers,
    sets: Integers,
    nodes: Integers,
    trees: Integers,
    values: Vector,
) -> None:
    """Walk eight trees at a time for one row, since their steps do not wait for each other."""
    ranks = np.zeros(1 + 2 * len(numbers) + len(sets), np.int32)
    for at in range(len(numbers)):
        x, start = slots[numbers[at, 0]], numbers[at, 1]
        place = last_at_most(cuts, start, numbers[at, 2], x)
        ranks[1 + 2 * at] = place - start + (cuts[place] < x)
        ranks[2 + 2 * at] = _FIELD if np.isnan(x) else ranks[1 + 2 * at]
    for at in range(len(categories)):
        x, start = slots[categories[at, 0]], categories[at, 1]
        code = int(x) if 0 <= x < OTHER_CATEGORY else OTHER_CATEGORY
        for own in range(start, start + categories[at, 2]):
            ranks[np.uint64(1 + 2 * len(numbers) + own)] = sets[np.uint64(own)] >> code & 1
    for first in range(0, len(trees), _LANES):
        some = trees[first:]
        a, b, c, d = nodes[some[0, 0]], nodes[some[1, 0]], nodes[some[2, 0]], nodes[some[3, 0]]
        e, f, g, h = nodes[some[4, 0]], nodes[some[5, 0]], nodes[some[6, 0]], nodes[some[7, 0]]
        while (a | b | c | d | e | f | g | h) & _FIELD:
            a, b = _child(nodes, ranks, a), _child(nodes, ranks, b)
            c, d = _child(nodes, ranks, c), _child(nodes, ranks, d)
            e, f = _child(nodes, ranks, e), _child(nodes, ranks, f)
            g, h = _child(nodes, ranks, g), _child(nodes, ranks, h)
        for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
            total, value = np.uint64(some[lane, 1]), np.uint64(leaf >> 2 * _BITS)
            if some[lane, 2] == 1:
                slots[total] += values[value]
            else:
                for column in range(np.uint64(some[lane, 2])):
                    slots[total + column] += values[value + column]
