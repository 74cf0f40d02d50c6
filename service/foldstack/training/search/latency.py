"""About how long a graph takes for one row, reckoned and not timed so that a choice repeats."""

from typing import Any

import numpy as np

from foldstack.runtime.graph import Graph

_PER_STEP = 2e-3
_PER_LEVEL_OF_A_TREE = 4e-6
_PER_FEATURE_STEP = 1e-5
_PER_STORED_NUMBER = 4e-7


def milliseconds_per_row(graph: Graph) -> float:
    return sum(_PER_STEP + _work(step["op"], step["params"]) for step in graph)


def _work(operator: str, params: dict[str, Any]) -> float:
    if operator == "trees":
        return 2 * np.log2(np.diff(params["roots"]) + 1).sum() * _PER_LEVEL_OF_A_TREE
    if operator == "symmetric_trees":
        return params["features"].size * _PER_LEVEL_OF_A_TREE
    if operator == "features":
        return len(params["steps"]) * _PER_FEATURE_STEP
    if operator == "tf_idf":  # Only the row's own terms are read.
        return 0
    return sum(np.size(each) for each in params.values()) * _PER_STORED_NUMBER
