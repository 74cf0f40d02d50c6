"""What a member costs to serve, and how many of its fold models are worth that."""

from typing import Any

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.runtime.graph import Graph

# In microseconds, for one row through a plan on a fast core.
_PER_STEP = 0.2
_PER_LEVEL_OF_A_TREE = 1.3e-3
_PER_FEATURE_STEP = 7e-3
_PER_LANDMARK = 3e-3
_PER_STORED_NUMBER = 1e-4
_UNNOTICED = 75
"""It is somewhat less than the rest of an HTTP request takes."""

# A member alone loses some 4% by serving one fold model in place of many. It loses far more where
# the total loss is small, as the fits then hinge on a few rows.
_USUAL_COST, _COST_TIMES_TOTAL_LOSS = 0.04, 15
_MOST_COST = 0.002


def microseconds_per_row(graph: Graph) -> float:
    """Estimate the latency. Timing it would make the choice of members differ between runs."""
    return sum(_PER_STEP + _work(step["op"], step["params"]) for step in graph)


def _work(operator: str, params: dict[str, Any]) -> float:
    if operator == "trees":
        return np.log2(np.diff(params["roots"]) + 1).sum() * _PER_LEVEL_OF_A_TREE
    if operator == "symmetric_trees":
        return params["features"].size * _PER_LEVEL_OF_A_TREE
    if operator == "features":
        return len(params["steps"]) * _PER_FEATURE_STEP
    if operator == "tf_idf":  # Only the row's own terms are read.
        return 0
    landmarks = len(params.get("coefficients", ())) * _PER_LANDMARK
    return landmarks + sum(np.size(each) for each in params.values()) * _PER_STORED_NUMBER


def folds_to_serve(
    shares: Vector, latencies: Vector, folds: int, total_loss: float
) -> list[list[int]]:
    """Choose the fold models of members with these shares of the weight, and latencies per fold.

    Averaging removes variance, and a member adds variance by the square of its share. So a light
    member needs few fold models. The members take turns, so that together they have seen all rows.
    """
    cost = max(_USUAL_COST, _COST_TIMES_TOTAL_LOSS / max(total_loss, 1))
    counts: Integers = np.full(len(shares), folds)
    while counts @ latencies > _UNNOTICED and counts.max() > 1:
        added = shares**2 / np.maximum(counts * (counts - 1), 1e-9)
        thinner = counts - (
            np.arange(len(counts)) == np.where(counts > 1, added / latencies, np.inf).argmin()
        )
        if cost * shares**2 @ (1 / thinner - 1 / folds) > _MOST_COST:
            break
        counts = thinner
    turns = np.split(np.arange(counts.sum()) % folds, np.cumsum(counts)[:-1])
    return [sorted(each.tolist()) for each in turns]
