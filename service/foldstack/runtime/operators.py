"""Every operator that a stored model may name. A release adds to them and never changes one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.runtime.checks import SOME, Operands, require
from foldstack.runtime.distances import KernelMachine, check_kernel_machine
from foldstack.runtime.features import Features, check_features
from foldstack.runtime.forest import bytes_in_a_forest
from foldstack.runtime.links import Link, apply_link, check_link
from foldstack.runtime.matrix_product import product
from foldstack.runtime.neighbours import (
    NeighbourMean,
    Neighbours,
    check_neighbour_mean,
    check_neighbours,
)
from foldstack.runtime.symmetric_trees import SymmetricTrees, check_symmetric_trees
from foldstack.runtime.terms import Terms, check_terms
from foldstack.runtime.trees import Trees, check_trees, sweep_bytes

Operator = Callable[..., Matrix]


class Definition(NamedTuple):
    make: Callable[..., Operator]
    check: Callable[[Operands], int]
    """Reads every parameter, refuses what is not safe to run, and gives the result's width."""
    reads_texts: bool = False
    holds_rows: bool = False
    """Whether its parameters are training rows."""
    prepared_bytes: Callable[[dict[str, Any]], int] = lambda params: 0
    """Gives the size of what it derives from its parameters and keeps, if that can be much."""


def _in_single_precision(params: dict[str, Any]) -> int:
    return params["references"].nbytes // 2 + 20 * params["references"].shape[1]


def dense(weights: Matrix, bias: Vector, link: str) -> Operator:
    """Build a linear model, or one layer of a network."""
    code = Link[link].value
    return lambda rows: apply_link(product(rows, weights), bias, code)


def check_dense(operands: Operands) -> int:
    scores = operands.floats("weights", operands.width, SOME).shape[1]
    operands.floats("bias", scores)
    return check_link(operands, scores)


def gaussians(means: Matrix, variances: Matrix, bias: Vector) -> Operator:
    """Build Gaussian naive Bayes, which gives the posterior probability of each class."""

    def run(rows: Matrix) -> Matrix:
        spreads = [((rows - m) ** 2 / v).sum(axis=1) for m, v in zip(means, variances, strict=True)]
        return apply_link(-0.5 * np.column_stack(spreads), bias, Link.softmax.value)

    return run


def check_gaussians(operands: Operands) -> int:
    classes = len(operands.floats("means", SOME, operands.width))
    variances = operands.floats("variances", classes, operands.width)
    require((variances > 0).all(), "`variances` must be positive")
    operands.floats("bias", classes)
    return classes


def pairwise_votes(intercepts: Vector, classes: int) -> Operator:
    """Build a one-vs-one vote. A class's score is its wins, with the margins to break ties.

    The input has, for each class, what its support vectors add against each other class.
    """
    first, second = np.triu_indices(classes, 1)

    def run(sums: Matrix) -> Matrix:
        parts = sums.reshape(len(sums), classes, classes - 1)
        margins = np.zeros((len(sums), classes, classes))
        margins[:, first, second] = parts[:, first, second - 1] + parts[:, second, first]
        margins[:, first, second] += intercepts
        losses = margins < 0
        wins = np.arange(classes)[::-1] - losses.sum(axis=2) + losses.sum(axis=1)
        lead = margins.sum(axis=2) - margins.sum(axis=1)
        return wins + lead / (3 * (np.abs(lead) + 1))

    return run


def check_pairwise_votes(operands: Operands) -> int:
    classes = operands.integer("classes", 2, operands.width)
    require(
        operands.width == classes * (classes - 1),
        "the input must have a column for each of `classes` against each other",
    )
    operands.floats("intercepts", operands.width // 2)
    return classes


def winners(classes: int) -> Operator:
    """Build an operator that one-hot encodes the argmax of each run of `classes` columns."""

    def run(rows: Matrix) -> Matrix:
        # Rounded, so that a tie is not settled by the order in which votes were added up.
        runs = rows.reshape(-1, classes).round(12)
        marks = np.zeros(runs.shape)
        marks[np.arange(len(runs)), runs.argmax(axis=1)] = 1
        return marks.reshape(rows.shape)

    return run


def check_winners(operands: Operands) -> int:
    classes = operands.integer("classes", 1, operands.width)
    require(operands.width % classes == 0, "the input's width must be a multiple of `classes`")
    return operands.width


def weighted_median(weights: Vector) -> Operator:
    """Build an operator that gives the lowest value with half of the weight at or below it."""

    def run(rows: Matrix) -> Matrix:
        order = rows.argsort(axis=1)
        reached = weights[order].cumsum(axis=1)
        middle = (reached >= reached[:, -1:] / 2).argmax(axis=1, keepdims=True)
        return np.take_along_axis(rows, np.take_along_axis(order, middle, 1), 1)

    return run


def check_weighted_median(operands: Operands) -> int:
    operands.floats("weights", operands.width)
    return 1


def join() -> Operator:
    return lambda *inputs: np.concatenate(inputs, axis=1)


def check_join(operands: Operands) -> int:
    return sum(operands.widths)


def mean() -> Operator:
    return lambda *inputs: sum(inputs[1:], inputs[0]) / len(inputs)


def check_mean(operands: Operands) -> int:
    require(len(set(operands.widths)) == 1, "the inputs must be equally wide")
    return operands.widths[0]


OPERATORS: dict[tuple[str, int], Definition] = {
    ("dense", 1): Definition(
        dense, check_dense, prepared_bytes=lambda params: params["weights"].nbytes // 2
    ),
    ("features", 1): Definition(
        Features, check_features, prepared_bytes=lambda params: params["tables"].nbytes
    ),
    ("gaussians", 1): Definition(gaussians, check_gaussians),
    ("join", 1): Definition(join, check_join),
    ("kernel_machine", 1): Definition(KernelMachine, check_kernel_machine, holds_rows=True),
    ("landmarks", 1): Definition(
        KernelMachine, check_kernel_machine, prepared_bytes=_in_single_precision
    ),
    ("mean", 1): Definition(mean, check_mean),
    ("neighbour_mean", 1): Definition(
        NeighbourMean, check_neighbour_mean, holds_rows=True, prepared_bytes=_in_single_precision
    ),
    ("neighbours", 1): Definition(
        Neighbours, check_neighbours, holds_rows=True, prepared_bytes=_in_single_precision
    ),
    ("pairwise_votes", 1): Definition(pairwise_votes, check_pairwise_votes),
    ("symmetric_trees", 1): Definition(SymmetricTrees, check_symmetric_trees),
    ("tf_idf", 1): Definition(
        Terms,
        check_terms,
        reads_texts=True,
        prepared_bytes=lambda params: 2 * params["vocabulary"].nbytes,
    ),
    ("trees", 1): Definition(
        Trees,
        check_trees,
        prepared_bytes=lambda params: sweep_bytes(params) + bytes_in_a_forest(params),
    ),
    ("weighted_median", 1): Definition(weighted_median, check_weighted_median),
    ("winners", 1): Definition(winners, check_winners),
}
