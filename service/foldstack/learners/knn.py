from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from foldstack.arrays import Matrix
from foldstack.learners.base import (
    FitInput,
    FittedModel,
    Learner,
)
from foldstack.runtime.distances import Neighbours
from foldstack.runtime.graph import Node


@dataclass
class _Memory(FittedModel):
    """The runtime's search serves in training too, since scikit-learn breaks ties arbitrarily."""

    params: dict[str, Any]

    def predict(self, features: Matrix) -> Matrix:
        return Neighbours(**self.params)(np.ascontiguousarray(features))

    def export(self, features: Node) -> Node:
        return features.then("neighbours", **self.params)


class NearestNeighbours(Learner):
    """The k nearest training rows by Euclidean distance. A tie goes to the earliest row."""

    algorithm = "knn"

    n_neighbors: int = Field(5, ge=1, le=1000)
    weights: Literal["uniform", "distance"] = "uniform"

    def fit(self, given: FitInput) -> FittedModel:
        rows = given.rows
        return _Memory(
            {
                "references": np.ascontiguousarray(rows.matrix.T),
                "labels": rows.targets,
                "classes": rows.task.outputs,
                "count": min(self.n_neighbors, len(rows)),
                "by_distance": self.weights == "distance",
            }
        )
