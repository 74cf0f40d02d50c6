"""Every operator that a stored model may name. A release adds to them and never changes one."""

from collections.abc import Callable

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.runtime.distances import KernelMachine, Neighbours
from foldstack.runtime.features import Features
from foldstack.runtime.links import Link, apply_link
from foldstack.runtime.matrix_product import FEW_ROWS, product, small_layer
from foldstack.runtime.symmetric_trees import SymmetricTrees
from foldstack.runtime.trees import Trees

Operator = Callable[..., Matrix]


def dense(weights: Matrix, bias: Vector, link: str) -> Operator:
    """A linear model, or one layer of a network."""
    code = Link[link].value

    def run(rows: Matrix) -> Matrix:
        if len(rows) <= FEW_ROWS:
            return small_layer(rows, weights, bias, code)
        return apply_link(product(rows, weights), bias, code)

    return run


def gaussians(means: Matrix, variances: Matrix, bias: Vector) -> Operator:
    """The posterior of classes whose features are independent and normal."""

    def run(rows: Matrix) -> Matrix:
        spreads = [((rows - m) ** 2 / v).sum(axis=1) for m, v in zip(means, variances, strict=True)]
        return apply_link(-0.5 * np.column_stack(spreads), bias, Link.softmax.value)

    return run


def pairwise_votes(intercepts: Vector, classes: int) -> Operator:
    """A score per class from a one-against-one machine: its wins, with margins to break ties.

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


def winners(classes: int) -> Operator:
    """In each run of `classes` columns, 1 for the first largest and 0 for the rest."""

    def run(rows: Matrix) -> Matrix:
        # Rounded, so that a tie is not settled by the order in which votes were added up.
        runs = rows.reshape(-1, classes).round(12)
        marks = np.zeros(runs.shape)
        marks[np.arange(len(runs)), runs.argmax(axis=1)] = 1
        return marks.reshape(rows.shape)

    return run


def join() -> Operator:
    return lambda *inputs: np.concatenate(inputs, axis=1)


def mean() -> Operator:
    return lambda *inputs: sum(inputs[1:], inputs[0]) / len(inputs)


OPERATORS: dict[tuple[str, int], Callable[..., Operator]] = {
    ("dense", 1): dense,
    ("features", 1): Features,
    ("gaussians", 1): gaussians,
    ("join", 1): join,
    ("kernel_machine", 1): KernelMachine,
    ("mean", 1): mean,
    ("neighbours", 1): Neighbours,
    ("pairwise_votes", 1): pairwise_votes,
    ("symmetric_trees", 1): SymmetricTrees,
    ("trees", 1): Trees,
    ("winners", 1): winners,
}
