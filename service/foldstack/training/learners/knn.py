from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from foldstack.arrays import Matrix
from foldstack.runtime.graph import Node, Program, flatten
from foldstack.training.learners.base import REGRESSION, FitInput, FittedModel, Learner


@dataclass
class _Memory(FittedModel):
    """Predicts with the runtime's search, since scikit-learn breaks ties arbitrarily."""

    operator: str
    params: dict[str, Any]

    def predict(self, features: Matrix) -> Matrix:
        source = Node()
        return Program(flatten(self.export(source), [source]))(np.ascontiguousarray(features))

    def export(self, features: Node) -> Node:
        return features.then(self.operator, **self.params)


class NearestNeighbours(Learner):
    """Predicts from the k nearest rows by Euclidean distance. A tie goes to the earliest row."""

    algorithm = "knn"

    n_neighbors: int = Field(5, ge=1, le=1000)
    weights: Literal["uniform", "distance"] = "uniform"

    def fit(self, given: FitInput) -> FittedModel:
        rows = given.rows
        known = {"labels": rows.targets, "classes": rows.task.outputs}
        return _Memory("neighbours", self._search(given) | known)

    def _search(self, given: FitInput) -> dict[str, Any]:
        return {
            "references": np.ascontiguousarray(given.rows.matrix.T),
            "count": min(self.n_neighbors, len(given.rows)),
            "by_distance": self.weights == "distance",
        }


class _NeighbourRegression(NearestNeighbours):
    tasks = REGRESSION

    def fit(self, given: FitInput) -> FittedModel:
        return _Memory("neighbour_mean", self._search(given) | {"amounts": given.rows.targets})
