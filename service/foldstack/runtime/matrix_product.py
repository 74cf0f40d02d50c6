"""The matrix product used by linear models, networks, kernel machines and neighbour searches."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Matrix
from foldstack.runtime.compiled import MATRIX, given, kernel

Precision = TypeVar("Precision", np.float32, np.float64)

_FEW_ROWS = 4
"""With up to this many rows, the cost of calling BLAS outweighs its speed."""
_SPARSE_SHARE = 0.3
_TILE_BYTES = 4096
_NARROW = 8
_SINGLES = given("float32", 2)


def product(rows: Matrix, weights: NDArray[Precision]) -> NDArray[Precision]:
    """Return `rows @ weights` in the weights' dtype. Unlike BLAS, skip zeros in one-hot rows."""
    with np.errstate(all="ignore"):
        alike = rows.astype(weights.dtype, copy=False)
        if len(rows) <= _FEW_ROWS or (
            weights.shape[1] >= 32 and np.count_nonzero(rows != 0) < _SPARSE_SHARE * rows.size
        ):
            return sparse_product(alike, weights)
        return alike @ weights


@kernel(
    *(MATRIX, MATRIX),
    also=[(MATRIX, _SINGLES), (_SINGLES, _SINGLES)],
    fastmath={"contract", "reassoc"},
)
def sparse_product(rows: NDArray[Precision], weights: NDArray[Any]) -> NDArray[Precision]:
    """Return `rows @ weights` in the rows' dtype."""
    count, depth = rows.shape
    width = weights.shape[1]
    result = np.empty((count, width), rows.dtype)
    if width < _NARROW:
        for row in range(count):
            for column in range(width):
                total = 0.0
                for at in range(depth):
                    total += rows[row, at] * weights[at, column]
                result[row, column] = total
        return result
    # Padded with zero terms to a multiple of four, since four are added in one pass.
    used = np.zeros((count, depth + 4), np.uint64)
    factors = np.zeros((count, depth + 4), rows.dtype)
    terms = np.zeros(count, np.int64)
    for row in range(count):
        found = np.uint64(0)
        for at in range(depth):
            if rows[row, at] != 0:
                used[row, found], factors[row, found] = at, rows[row, at]
                found += np.uint64(1)
        terms[row] = found
    # A tile of the weights stays in the cache while every row uses it.
    tile = _TILE_BYTES // weights.itemsize if count > 1 else width
    for start in range(0, width, tile):
        first, last = np.uint64(start), np.uint64(min(start + tile, width))
        for row in range(count):
            for at in range(first, last):
                result[row, at] = 0
            for term in range(0, terms[row], 4):
                a, b = factors[row, term], factors[row, term + 1]
                c, d = factors[row, term + 2], factors[row, term + 3]
                p, q = used[row, term], used[row, term + 1]
                r, s = used[row, term + 2], used[row, term + 3]
                for at in range(first, last):
                    result[row, at] += (a * weights[p, at] + b * weights[q, at]) + (
                        c * weights[r, at] + d * weights[s, at]
                    )
    return result
