"""The operators that look for a row's nearest references.

Distances in single precision are twice as quick, and only shortlist. Exact ones then decide.
"""

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.checks import Operands
from foldstack.runtime.compiled import (
    INDICES,
    INTEGER,
    MATRIX,
    NUMBER,
    OUTPUT,
    VECTOR,
    filled,
    given,
    kernel,
)
from foldstack.runtime.distances import blocks, check_references
from foldstack.runtime.matrix_product import product

Singles = NDArray[np.float32]

MOST_NEIGHBOURS = 2000
"""Each reference may cost an insertion into a list this long. Training allows half as many."""

_FEWEST_LANES = 128
_ROUNDING = float(np.finfo(np.float32).eps)
_LARGEST_SQUARE = 1e30  # Beyond it single precision may overflow, and below its inverse underflow.


class Neighbours:
    """Predicts each class's share of the nearest references. Ties go to the earlier reference."""

    def __init__(
        self, references: Matrix, labels: Integers, classes: int, count: int, by_distance: bool
    ) -> None:
        norms = np.einsum("ij,ij->j", references, references)
        with np.errstate(over="ignore"):
            self._singles, halved = references.astype(np.float32), (norms / 2).astype(np.float32)
        self._arguments = references, halved, norms.max(), labels, count, int(by_distance)
        self._classes = classes
        self._amounts: Vector = np.ones(len(labels))

    def __call__(self, rows: Matrix) -> Matrix:
        shares = np.zeros((len(rows), self._classes))
        for block in blocks(rows, self._singles):
            products = product(rows[block], self._singles)
            _vote(rows[block], products, *self._arguments, self._amounts, shares[block])
        return shares


def check_neighbours(operands: Operands) -> int:
    references = check_references(operands)
    # A fit knows only the classes that are among its rows.
    classes = operands.integer("classes", 1, references)
    operands.indices("labels", references, below=classes)
    _check_search(operands, references)
    return classes


class NeighbourMean(Neighbours):
    """Predicts the mean target of the nearest references."""

    def __init__(self, references: Matrix, amounts: Vector, count: int, by_distance: bool) -> None:
        super().__init__(references, np.zeros(len(amounts), np.int64), 1, count, by_distance)
        self._amounts = amounts


def check_neighbour_mean(operands: Operands) -> int:
    references = check_references(operands)
    operands.floats("amounts", references)
    _check_search(operands, references)
    return 1


def _check_search(operands: Operands, references: int) -> None:
    operands.integer("count", 1, min(references, MOST_NEIGHBOURS))
    operands.flag("by_distance")


@kernel(filled("float64", 1), filled("int64", 1), NUMBER, INTEGER, inline="always")
def _sort_in(nearest: Vector, chosen: Integers, distance: float, other: int) -> None:
    at = len(nearest)
    while at and (distance, other) < (nearest[at - 1], chosen[at - 1]):
        at -= 1
        if at + 1 < len(nearest):
            nearest[at + 1], chosen[at + 1] = nearest[at], chosen[at]
    if at < len(nearest):
        nearest[at], chosen[at] = distance, other


@kernel(given("float32", 1), given("float32", 1), filled("float32", 1), fastmath=True)
def _least_by_lane(halved_norms: Singles, products: Singles, least: Singles) -> None:
    """Find each lane's least distance. Reference r is in lane r % lanes, so that it vectorises."""
    least[:] = _LARGEST_SQUARE
    for start in range(0, len(products), len(least)):
        for lane in range(min(len(least), len(products) - start)):
            other = np.uint64(start + lane)
            least[lane] = min(least[lane], halved_norms[other] - products[other])


@kernel(
    *(MATRIX, given("float32", 2), MATRIX, given("float32", 1), NUMBER),
    *(INDICES, INTEGER, INTEGER, VECTOR, OUTPUT),
)
def _vote(
    rows: Matrix,
    products: Singles,
    references: Matrix,
    halved_norms: Singles,
    largest_norm: float,
    labels: Integers,
    count: int,
    by_distance: int,
    amounts: Vector,
    shares: Matrix,
) -> None:
    least = np.empty(max(_FEWEST_LANES, 4 * count), np.float32)
    nearest, chosen = np.empty(count), np.zeros(count, np.int64)
    shortlist = np.empty(len(labels), np.int64)
    for row in range(len(rows)):
        own, bound = 0.0, np.inf
        for x in rows[row]:
            own += x * x
        if own + largest_norm < _LARGEST_SQUARE:
            _least_by_lane(halved_norms, products[row], least)
            nearest[:] = np.inf
            for lane in range(len(least)):
                if least[lane] < nearest[-1]:
                    _sort_in(nearest, chosen, least[lane], 0)
            # That many lanes each hold a reference this near, so no neighbour lies further out.
            # One at the squared distance d has a squared norm of at most 2 (own + d).
            norms = 3 * own + 2 * abs(own + 2 * nearest[-1]) + 1 / _LARGEST_SQUARE
            bound = nearest[-1] + (len(references) + 4) * _ROUNDING * norms
        listed = 0
        for lane in range(len(least)):
            for other in range(lane, 0 if least[lane] > bound else len(labels), len(least)):
                shortlist[listed] = other
                listed += not halved_norms[other] - products[row, other] > bound
        nearest[:] = np.inf
        for other in shortlist[:listed]:
            distance = 0.0
            for feature in range(len(references) if by_distance or listed > count else 0):
                distance += (rows[row, feature] - references[feature, other]) ** 2
            _sort_in(nearest, chosen, distance, other)
        weight_sum = 0.0
        for at in range(count):
            weight = 1.0
            if by_distance:
                weight = 1 / np.sqrt(nearest[at]) if nearest[0] > 0 else 1.0 * (nearest[at] == 0)
            shares[row, labels[chosen[at]]] += weight * amounts[chosen[at]]
            weight_sum += weight
        for label in range(shares.shape[1]):
            shares[row, label] /= weight_sum
