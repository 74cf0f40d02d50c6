"""Rounding a stack's inputs, so that their last bits cannot decide an answer.

A logarithm's last bit differs between processors, and a number may lose a few on its way through
a spreadsheet. A tree or a look-up table would turn that into a jump.
"""

import math
from collections.abc import Sequence

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.runtime.compiled import MATRIX, VECTOR, kernel

MARGIN = 2e-11
"""A value on the border of two rounded ones moves by less than this share of itself.

So an edge keeps this far from the training values, and a look-up tolerates this much.
"""
_DIGITS = 12
_MILLISECONDS_PER_DAY = 86_400_000.0
# It is not a half, since many decimal and binary fractions lie exactly on that border.
_ROUNDS_UP_FROM = 0.5527864045
# The grid for each binary exponent. It is never coarser than the whole numbers.
_SCALES = np.array(
    [
        float(10 ** min(max(_DIGITS - 1 - math.floor(exponent * math.log10(2)), 0), 300))
        for exponent in range(-1023, 1025)
    ]
)


class Rounding:
    """Numbers are rounded to about 12 digits, and dates to the millisecond."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self._fixed = np.array([_MILLISECONDS_PER_DAY * (kind == "datetime") for kind in inputs])

    def __call__(self, rows: Matrix) -> Matrix:
        return _rounded(rows, self._fixed)


@kernel(MATRIX, VECTOR)
def _rounded(rows: Matrix, fixed: Vector) -> Matrix:
    result, bits = np.empty(rows.shape), rows.view(np.int64)
    for row in range(rows.shape[0]):
        for at in range(rows.shape[1]):
            x, scale = rows[row, at], fixed[at] or _SCALES[np.uint64(bits[row, at] >> 52 & 2047)]
            is_whole = abs(x) >= 2.0**50
            result[row, at] = x if is_whole else np.floor(x * scale + (1 - _ROUNDS_UP_FROM)) / scale
    return result
