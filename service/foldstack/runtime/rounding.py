"""Rounding a stack's inputs, so that their last bits cannot decide an answer.

A logarithm's last bit differs between processors, and a number may lose a few on its way through
a spreadsheet. A tree or a look-up table would turn that into a jump.
"""

import math
from collections.abc import Sequence

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.compiled import MATRIX, VECTOR, given, kernel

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
        return _rounded(rows, rows.view(np.int64), self._fixed, _SCALES)


@kernel(MATRIX, given("int64", 2), VECTOR, VECTOR)
def _rounded(rows: Matrix, bits: Integers, fixed: Vector, scales: Vector) -> Matrix:
    result = np.empty(rows.shape)
    for row in range(rows.shape[0]):
        for at in range(rows.shape[1]):
            x, scale = rows[row, at], fixed[at] or scales[np.uint64(bits[row, at] >> 52 & 2047)]
            is_whole = abs(x) >= 2.0**50
            result[row, at] = x if is_whole else np.floor(x * scale + (1 - _ROUNDS_UP_FROM)) / scale
    return result
