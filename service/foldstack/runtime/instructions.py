"""The kernel that runs a plan's instructions, so that no Python runs between its operators.

A row has one line of slots. An instruction is a line of (kind, start and stop in `inputs`, first
slot of its result, first line in `arrays`, link). A line of `arrays` is an array's address, three
lengths and its item size, so that the operators' arrays are not copied.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.compiled import INDICES, INTEGER, MATRIX, OUTPUT, given, kernel
from foldstack.runtime.distances import to_similarities
from foldstack.runtime.features import run_steps
from foldstack.runtime.forest import add_leaves
from foldstack.runtime.links import apply_link
from foldstack.runtime.matrix_product import sparse_product
from foldstack.runtime.symmetric_trees import sum_leaves

_TABLE = given("int64", 2)


class Kind(IntEnum):
    STEPS = 0
    FOREST = 1
    """In place of a link it has the number of its sums."""
    LINK = 2
    DENSE = 3
    SYMMETRIC_TREES = 4
    SIMILARITIES = 5
    """In place of a link it has the kernel's shape."""
    MEAN = 6
    """In place of a link it has the number of inputs."""


@intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def cast(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], target.get_value_type(types.voidptr))

    return types.voidptr(types.int64), cast


@kernel(_TABLE, INTEGER, inline="always")
def _vector(arrays: Integers, at: int) -> Any:
    return carray(_pointer(arrays[at, 0]), arrays[at, 1], np.float64)


@kernel(_TABLE, INTEGER, inline="always")
def _matrix(arrays: Integers, at: int) -> Any:
    return carray(_pointer(arrays[at, 0]), (arrays[at, 1], arrays[at, 2]), np.float64)


@kernel(_TABLE, INTEGER, inline="always")
def _table(arrays: Integers, at: int) -> Any:
    return carray(_pointer(arrays[at, 0]), (arrays[at, 1], arrays[at, 2]), np.int64)


@kernel(MATRIX, _TABLE, INTEGER)
def _times(rows: Matrix, arrays: Integers, at: int) -> Matrix:
    if arrays[at, 4] == 8:
        return sparse_product(rows, _matrix(arrays, at))
    shape = arrays[at, 1], arrays[at, 2]
    return sparse_product(rows, carray(_pointer(arrays[at, 0]), shape, np.float32))


@kernel(MATRIX, INDICES, inline="always")
def gathered(slots: Matrix, chosen: Integers) -> Matrix:
    values = np.empty((len(slots), len(chosen)))
    for row in range(len(slots)):
        for at in range(len(chosen)):
            values[row, at] = slots[row, np.uint64(chosen[at])]
    return values


@kernel(_TABLE, INDICES, _TABLE, OUTPUT)
def run(instructions: Integers, inputs: Integers, arrays: Integers, slots: Matrix) -> None:
    for kind, start, stop, first, at, link in instructions:
        if kind == Kind.STEPS:
            steps = _table(arrays, at)
            constants, tables = _matrix(arrays, at + 1), _vector(arrays, at + 2)
            for row in range(len(slots)):
                run_steps(slots[row], first, steps, constants, tables)
            continue
        if kind == Kind.FOREST:
            numbers, cuts = _table(arrays, at), _vector(arrays, at + 1)
            categories, sets = _table(arrays, at + 2), _vector(arrays, at + 3).view(np.int64)
            nodes, trees = _vector(arrays, at + 4).view(np.int64), _table(arrays, at + 5)
            values = _vector(arrays, at + 6)
            for row in range(len(slots)):
                slots[row, first : first + link] = 0
                add_leaves(slots[row], numbers, cuts, categories, sets, nodes, trees, values)
            continue
        rows = gathered(slots, inputs[start:stop])
        if kind == Kind.LINK:
            scores = rows
        elif kind == Kind.DENSE:
            scores = _times(rows, arrays, at + 1)
        elif kind == Kind.SYMMETRIC_TREES:
            shape = arrays[at + 3, 1], arrays[at + 3, 2], arrays[at + 3, 3]
            scores = sum_leaves(
                rows,
                _table(arrays, at + 1),
                _matrix(arrays, at + 2),
                carray(_pointer(arrays[at + 3, 0]), shape, np.float64),
            )
        elif kind == Kind.SIMILARITIES:
            scores = _times(rows, arrays, at)
            to_similarities(rows, _vector(arrays, at + 1), _vector(arrays, at + 2)[0], link, scores)
            scores = _times(scores, arrays, at + 3)
        else:
            scores = np.zeros((len(rows), rows.shape[1] // link))
            for row in range(len(rows)):
                for column in range(scores.shape[1]):
                    for part in range(link):
                        scores[row, column] += rows[row, part * scores.shape[1] + column]
                    scores[row, column] /= link
        if kind <= Kind.SYMMETRIC_TREES:
            scores = apply_link(scores, _vector(arrays, at), link)
        for row in range(len(rows)):
            for column in range(scores.shape[1]):
                slots[row, np.uint64(first + column)] = scores[row, column]
