"""The `kernel_machine` operator, and what it shares with nearest neighbours.

Both store rows as the columns of `references`, so that all distances are one product.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.checks import SOME, Operands, require
from foldstack.runtime.compiled import INTEGER, MATRIX, NUMBER, OUTPUT, VECTOR, kernel
from foldstack.runtime.matrix_product import product

_PAIRS_AT_ONCE, _MOST_PAIRS = 1 << 18, 1 << 24
RADIAL_SHAPES = {"rbf": 0, "matern": 1}


def blocks(rows: Matrix, references: NDArray[Any]) -> Iterator[slice]:
    """Split the rows into blocks that are small enough for their products to stay in the cache."""
    count = references.shape[1]
    height = max(1, min(16, _MOST_PAIRS // count), _PAIRS_AT_ONCE // count)
    return (slice(start, start + height) for start in range(0, len(rows), height))


def check_references(operands: Operands) -> int:
    """Check the reference rows, and return how many there are."""
    references = operands.floats("references", operands.width, SOME)
    # The distance kernels are compiled to assume finite numbers.
    require(np.isfinite(references).all(), "`references` must be finite")
    return references.shape[1]


class KernelMachine:
    """Multiplies a row's similarities to the references by `coefficients`, segment by segment.

    With q = gamma |x - r|^2, the similarity is exp(-q) for `rbf`, (1 + √q) exp(-√q) for `matern`,
    and the plain dot product for `linear`.
    """

    def __init__(
        self, references: Matrix, coefficients: Matrix, segments: Integers, shape: str, gamma: float
    ) -> None:
        self._references, self._gamma = references, gamma
        self._norms = np.einsum("ij,ij->j", references, references)
        self._shape = None if shape == "linear" else RADIAL_SHAPES[shape]
        self._segments = [(a, b, coefficients[a:b]) for a, b in pairwise(segments.tolist())]
        self._width = coefficients.shape[1]

    def __call__(self, rows: Matrix) -> Matrix:
        sums = np.empty((len(rows), len(self._segments), self._width))
        for block in blocks(rows, self._references):
            similarities = self._similarities(rows[block])
            for at, (start, stop, coefficients) in enumerate(self._segments):
                sums[block, at] = similarities[:, start:stop] @ coefficients
        return sums.reshape(len(rows), len(self._segments) * self._width)

    def _similarities(self, rows: Matrix) -> Matrix:
        products = product(rows, self._references)
        if self._shape is not None:
            to_similarities(rows, self._norms, self._gamma, self._shape, products)
        return products


def check_kernel_machine(operands: Operands) -> int:
    references = check_references(operands)
    coefficients = operands.floats("coefficients", references, SOME)
    segments = operands.boundaries("segments", references)
    operands.choice("shape", ["linear", *RADIAL_SHAPES])
    operands.number("gamma", least=0)
    return (len(segments) - 1) * coefficients.shape[1]


@kernel(NUMBER, inline="always")
def _decay(x: float) -> float:
    """Return exp(-x) for x up to 48. A series for x / 64, squared six times, vectorises."""
    t = x * (-1 / 64)
    y = 1 / 362_880 + t * (1 / 3_628_800 + t * (1 / 39_916_800))
    y = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * (1 / 40_320 + t * y)))
    y = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * y))))
    y *= y
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y


@kernel(MATRIX, VECTOR, NUMBER, INTEGER, OUTPUT, fastmath={"contract", "nnan", "nsz"})
def to_similarities(
    rows: Matrix, norms: Vector, gamma: float, shape: int, products: Matrix
) -> None:
    for row in range(len(rows)):
        own = 0.0
        for x in rows[row]:
            own += x * x
        line = products[row]
        if shape == 0:
            for at in range(len(line)):
                line[at] = _decay(min(max(gamma * (own + norms[at] - 2 * line[at]), 0.0), 48.0))
        else:
            for at in range(len(line)):
                root = min(np.sqrt(max(gamma * (own + norms[at] - 2 * line[at]), 0.0)), 48.0)
                line[at] = (1 + root) * _decay(root)
