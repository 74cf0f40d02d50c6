"""Laying out any library's trees as the arrays of the `trees` operator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Matrix, Vector


@dataclass
class Splits:
    """The splits of all trees, tree after tree, parents before children.

    A child is the position of a split within its tree, or the complement (~) of that of a leaf.
    """

    per_tree: Integers
    left: Integers
    right: Integers
    features: Integers
    tests: NDArray[np.uint64]
    missing_right: Mask


def threshold_tests(thresholds: Vector) -> NDArray[np.uint64]:
    # The operator sends a missing value right by calling it infinite, so a threshold must not be.
    return np.minimum(thresholds, np.finfo(np.float64).max).view(np.uint64)


def lay_out(splits: Splits, leaf_values: Matrix) -> dict[str, Any]:
    """Return the arrays, with split i's children at 2i+1 and 2i+2. Leaves come tree by tree."""
    trees = np.arange(len(splits.per_tree))
    first_split = np.cumsum(splits.per_tree) - splits.per_tree
    first_leaf = first_split + trees
    roots = np.append(2 * first_split + trees, 2 * splits.per_tree.sum() + len(trees))
    tree = np.repeat(trees, splits.per_tree)
    first_child = 2 * np.arange(len(tree)) + tree + 1

    split_places, leaf_places = roots[tree], np.repeat(roots[:-1], splits.per_tree + 1)
    for side, children in enumerate((splits.left, splits.right)):
        inner = children >= 0
        split_places[(first_split[tree] + children)[inner]] = first_child[inner] + side
        leaf_places[(first_leaf[tree] + ~children)[~inner]] = first_child[~inner] + side

    # Most leaves of a deep forest are pure, and so share their few distinct lines.
    lines = np.arange(len(leaf_values))
    if leaf_values.shape[1] > 1:
        _, first, lines = np.unique(
            np.ascontiguousarray(leaf_values).view(f"V{8 * leaf_values.shape[1]}")[:, 0],
            return_index=True,
            return_inverse=True,
        )
        leaf_values = leaf_values[first]

    nodes = np.empty((roots[-1], 2), np.uint64)
    nodes[split_places, 0] = splits.tests
    nodes[split_places, 1] = first_child << 32 | (1 + 2 * splits.features + splits.missing_right)
    nodes[leaf_places, 0] = lines
    nodes[leaf_places, 1] = leaf_places << 32
    return {"nodes": nodes, "roots": roots, "values": leaf_values}
