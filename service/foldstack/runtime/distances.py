"""The operators that compare a row with stored rows: kernel machines and nearest neighbours.

Both store those rows as the columns of `references`, so that all distances are one product.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.checks import SOME, Operands, require
from foldstack.runtime.compiled import INDICES, INTEGER, MATRIX, NUMBER, OUTPUT, VECTOR, kernel
from foldstack.runtime.matrix_product import FEW_ROWS, product

MOST_NEIGHBOURS = 2000
"""Each reference may be sorted in among this many. Training allows half of it."""

_PAIRS_AT_ONCE = 1 << 18
_CHUNK = 64
_RADIAL_SHAPES = {"rbf": 0, "matern": 1}


def _blocks(rows: Matrix, references: Matrix) -> Iterator[slice]:
    """Few enough rows that their products stay in the cache."""
    height = max(16, _PAIRS_AT_ONCE // references.shape[1])
    return (slice(start, start + height) for start in range(0, len(rows), height))


def _check_references(operands: Operands) -> int:
    """How many there are."""
    references = operands.floats("references", operands.width, SOME)
    # The distance kernels are compiled to assume finite numbers.
    require(np.isfinite(references).all(), "`references` must be finite")
    return references.shape[1]


class KernelMachine:
    """For each segment of the references: their similarities to the row, times `coefficients`.

    With q = gamma |x - r|^2, the similarity is exp(-q) for `rbf`, (1 + √q) exp(-√q) for `matern`,
    and the plain dot product for `linear`.
    """

    def __init__(
        self, references: Matrix, coefficients: Matrix, segments: Integers, shape: str, gamma: float
    ) -> None:
        self._references, self._gamma = references, gamma
        self._norms = np.einsum("ij,ij->j", references, references)
        self._shape = None if shape == "linear" else _RADIAL_SHAPES[shape]
        self._segments = [(a, b, coefficients[a:b]) for a, b in pairwise(segments.tolist())]
        self._width = coefficients.shape[1]

    def __call__(self, rows: Matrix) -> Matrix:
        if len(rows) <= FEW_ROWS and len(self._segments) == 1:
            return product(self._similarities(rows), self._segments[0][2])
        sums = np.empty((len(rows), len(self._segments), self._width))
        for block in _blocks(rows, self._references):
            similarities = self._similarities(rows[block])
            for at, (start, stop, coefficients) in enumerate(self._segments):
                sums[block, at] = similarities[:, start:stop] @ coefficients
        return sums.reshape(len(rows), len(self._segments) * self._width)

    def _similarities(self, rows: Matrix) -> Matrix:
        products = product(rows, self._references)
        if self._shape is not None:
            _radial(rows, self._norms, self._gamma, self._shape, products)
        return products


def check_kernel_machine(operands: Operands) -> int:
    references = _check_references(operands)
    coefficients = operands.floats("coefficients", references, SOME)
    segments = operands.boundaries("segments", references)
    operands.choice("shape", ["linear", *_RADIAL_SHAPES])
    operands.number("gamma", least=0)
    return (len(segments) - 1) * coefficients.shape[1]


@kernel(NUMBER, inline="always")
def _decay(x: float) -> float:
    """exp(-x) for x from 0 to 48, as a series for x / 64 squared six times, which vectorises."""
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
def _radial(rows: Matrix, norms: Vector, gamma: float, shape: int, products: Matrix) -> None:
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


class Neighbours:
    """The classes' shares among the nearest references. A tie goes to the earlier reference."""

    def __init__(
        self, references: Matrix, labels: Integers, classes: int, count: int, by_distance: bool
    ) -> None:
        self._references, self._classes = references, classes
        norms = np.einsum("ij,ij->j", references, references)
        self._arguments = references, norms, norms.max(), labels, count, int(by_distance)

    def __call__(self, rows: Matrix) -> Matrix:
        shares = np.zeros((len(rows), self._classes))
        for block in _blocks(rows, self._references):
            products = product(rows[block], self._references)
            _vote(rows[block], products, *self._arguments, shares[block])
        return shares


def check_neighbours(operands: Operands) -> int:
    references = _check_references(operands)
    # A fit knows only the classes that are among its rows.
    classes = operands.integer("classes", 1, references)
    operands.indices("labels", references, below=classes)
    operands.integer("count", 1, min(references, MOST_NEIGHBOURS))
    operands.flag("by_distance")
    return classes


@kernel(VECTOR, VECTOR, fastmath=True, inline="never")
def _least_distance(norms: Vector, products: Vector) -> float:
    # Four running minima, so that each comparison need not wait for the one before.
    a = b = c = d = norms[-1] - 2 * products[-1]
    for quad in range(len(norms) // 4):
        a = min(a, norms[4 * quad] - 2 * products[4 * quad])
        b = min(b, norms[4 * quad + 1] - 2 * products[4 * quad + 1])
        c = min(c, norms[4 * quad + 2] - 2 * products[4 * quad + 2])
        d = min(d, norms[4 * quad + 3] - 2 * products[4 * quad + 3])
    for at in range(len(norms) // 4 * 4, len(norms)):
        a = min(a, norms[at] - 2 * products[at])
    return min(min(a, b), min(c, d))


@kernel(MATRIX, MATRIX, MATRIX, VECTOR, NUMBER, INDICES, INTEGER, INTEGER, OUTPUT)
def _vote(
    rows: Matrix,
    products: Matrix,
    references: Matrix,
    norms: Vector,
    largest_norm: float,
    labels: Integers,
    count: int,
    by_distance: int,
    shares: Matrix,
) -> None:
    """Distances from a product are rounded, so they only shortlist; exact ones then decide."""
    total = len(norms)
    least = np.empty((total + _CHUNK - 1) // _CHUNK)
    nearest, chosen = np.empty(count), np.zeros(count, np.int64)
    for row in range(len(rows)):
        nearest[:] = np.inf
        for chunk in range(len(least)):
            start, stop = chunk * _CHUNK, (chunk + 1) * _CHUNK
            distance = least[chunk] = _least_distance(norms[start:stop], products[row, start:stop])
            at = count - 1
            if distance < nearest[at]:
                while at and distance < nearest[at - 1]:
                    nearest[at] = nearest[at - 1]
                    at -= 1
                nearest[at] = distance
        own = 0.0
        for x in rows[row]:
            own += x * x
        # That many chunks each hold a reference this near, so no neighbour lies further out.
        bound = nearest[-1] + 1e-11 * (own + largest_norm)
        nearest[:] = np.inf
        for chunk in range(len(least)):
            if least[chunk] > bound:
                continue
            for other in range(chunk * _CHUNK, min((chunk + 1) * _CHUNK, total)):
                if norms[other] - 2 * products[row, other] > bound:
                    continue
                distance = 0.0
                for feature in range(len(references)):
                    distance += (rows[row, feature] - references[feature, other]) ** 2
                at = count - 1
                if distance < nearest[at]:
                    while at and distance < nearest[at - 1]:
                        nearest[at], chosen[at] = nearest[at - 1], chosen[at - 1]
                        at -= 1
                    nearest[at], chosen[at] = distance, other
        weight_sum = 0.0
        for at in range(count):
            weight = 1.0
            if by_distance:
                weight = 1 / np.sqrt(nearest[at]) if nearest[0] > 0 else 1.0 * (nearest[at] == 0)
            shares[row, labels[chosen[at]]] += weight
            weight_sum += weight
        for label in range(shares.shape[1]):
            shares[row, label] /= weight_sum
