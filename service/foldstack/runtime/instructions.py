"""The kernel that runs a plan's instructions, so that no Python runs between its operators.

A row has one line of slots. An instruction is a line of (kind, start and stop in `inputs`, first
slot of its result, first line in `arrays`, link). A line of `arrays` is an array's address and its
shape, so that the operators' arrays are not copied.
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
from foldstack.runtime.links import apply_link
from foldstack.runtime.matrix_product import sparse_product
from foldstack.runtime.symmetric_trees import sum_leaves
from foldstack.runtime.trees import walk

_TABLE = given("int64", 2)


class Kind(IntEnum):
    STEPS = 0
    DENSE = 1
    DENSE_OF_SINGLES = 2
    TREES = 3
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
            steps = carray(_pointer(arrays[at, 0]), (arrays[at, 1], 5), np.int64)
            constants, tables = _matrix(arrays, at + 1), _vector(arrays, at + 2)
            for row in range(len(slots)):
                run_steps(slots[row], first, steps, constants, tables)
            continue
        rows = gathered(slots, inputs[start:stop])
        if kind == Kind.DENSE:
            scores = sparse_product(rows, _matrix(arrays, at + 1))
        elif kind == Kind.DENSE_OF_SINGLES:
            address, depth, width, _ = arrays[at + 1]
            scores = sparse_product(rows, carray(_pointer(address), (depth, width), np.float32))
        elif kind == Kind.TREES:
            scores = np.zeros((len(rows), arrays[at, 1]))
            walk(
                rows,
                carray(_pointer(arrays[at + 1, 0]), (arrays[at + 1, 1], 2), np.uint64),
                _vector(arrays, at + 2).view(np.int64),
                _matrix(arrays, at + 3),
                _vector(arrays, at + 4).view(np.int64),
                carray(_pointer(arrays[at + 5, 0]), arrays[at + 5, 1], np.bool_),
                scores,
            )
        elif kind == Kind.SYMMETRIC_TREES:
            address, trees, leaves, width = arrays[at + 3]
            scores = sum_leaves(
                rows,
                carray(_pointer(arrays[at + 1, 0]), (trees, arrays[at + 1, 2]), np.int64),
                _matrix(arrays, at + 2),
                carray(_pointer(address), (trees, leaves, width), np.float64),
            )
        elif kind == Kind.SIMILARITIES:
            scores = sparse_product(rows, _matrix(arrays, at))
            to_similarities(rows, _vector(arrays, at + 1), _vector(arrays, at + 2)[0], link, scores)
            scores = sparse_product(scores, _matrix(arrays, at + 3))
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
