"""The matrix product under linear models, networks, kernel machines and neighbour searches."""

import numpy as np

from foldstack.runtime.compiled import MATRIX, Matrix, kernel

_SPARSE_SHARE = 0.3
_TILE = 512


def product(rows: Matrix, weights: Matrix) -> Matrix:
    """`rows @ weights`. One-hot rows are mostly zeros, and skipping those beats BLAS."""
    if weights.shape[1] >= 32 and np.count_nonzero(rows) < _SPARSE_SHARE * rows.size:
        return _sparse_product(rows, weights)
    return rows @ weights


@kernel(MATRIX, MATRIX, fastmath={"contract"})
def _sparse_product(rows: Matrix, weights: Matrix) -> Matrix:
    count, depth = rows.shape
    width = weights.shape[1]
    # Padded with zero terms to a multiple of four, since four are added in one pass.
    used = np.zeros((count, depth + 3), np.int64)
    factors = np.zeros((count, depth + 3))
    terms = np.zeros(count, np.int64)
    for row in range(count):
        for at in range(depth):
            if rows[row, at] != 0:
                used[row, terms[row]] = at
                factors[row, terms[row]] = rows[row, at]
                terms[row] += 1
    result = np.empty((count, width))
    # A tile of the weights stays in the cache while every row uses it.
    for start in range(0, width, _TILE):
        stop = min(start + _TILE, width)
        for row in range(count):
            line = result[row, start:stop]
            line[:] = 0
            for term in range(0, terms[row], 4):
                a, b = factors[row, term], factors[row, term + 1]
                c, d = factors[row, term + 2], factors[row, term + 3]
                p = weights[used[row, term], start:stop]
                q = weights[used[row, term + 1], start:stop]
                r = weights[used[row, term + 2], start:stop]
                s = weights[used[row, term + 3], start:stop]
                for at in range(len(line)):
                    line[at] += a * p[at] + b * q[at] + c * r[at] + d * s[at]
    return result
