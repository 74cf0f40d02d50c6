"""Forests whose trees are shared by all heads, so that the heads choose the splits together."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field
from sklearn.ensemble import ExtraTreesRegressor

from foldstack.arrays import Matrix
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import JOINT, FitInput, FittedModel
from foldstack.training.learners.cost import Cost
from foldstack.training.learners.forests import ExtraTrees, export_trees
from foldstack.training.preprocessing.size import FoldSize

_MOST_SIGNALS, _MOST_LEAF_VALUES = 20, 2_500_000


@dataclass
class _Forest(FittedModel):
    trees: list[Any]
    values: list[Matrix]
    """Each tree's outputs, with a line for each of its nodes."""

    def predict(self, features: Matrix) -> Matrix:
        pairs = zip(self.trees, self.values, strict=True)
        return np.sum([values[tree.apply(features)] for tree, values in pairs], axis=0)

    def export(self, features: Node) -> Node:
        pairs = zip(self.trees, self.values, strict=True)
        leaves = [values[tree.tree_.children_left < 0] for tree, values in pairs]
        return export_trees(features, self.trees, leaves, "identity")


class _JointExtraTrees(ExtraTrees):
    tasks = JOINT
    changes = {
        "stricter": {"min_samples_leaf": 2, "shrinkage": 2},
        "sparser": {"max_features": 0.4},
        "looser": {"shrinkage": 0.3},
    }

    shrinkage: float = Field(0.5, ge=1e-3, le=1e6)
    """How many rows a parent's value counts for in each of its children."""

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        tried = width * (self.max_features if isinstance(self.max_features, float) else 0.3)
        per_row = (tried + 2) * (8 + min(size.scores, _MOST_SIGNALS)) * 1.2e-8 + size.outputs * 3e-8
        return Cost(self.n_estimators * (1.5e-3 + rows * per_row), 1e-6, 0, 0)

    def sized_for(self, rows: int, scores: int) -> Self:
        """Each leaf holds every output, so the leaves are made large enough to bound the model."""
        fewest = math.ceil(rows * scores * self.n_estimators / _MOST_LEAF_VALUES)
        return self.model_copy(update={"min_samples_leaf": max(fewest, self.min_samples_leaf)})

    def changed(self, change: str) -> Self:
        return super().changed(change) if isinstance(self.max_features, float) else self

    def fit(self, given: FitInput) -> FittedModel:
        rows, task = given.rows, given.rows.task
        signals = np.array(task.signals(rows.targets, _MOST_SIGNALS)).T
        params = self.model_dump(exclude={"criterion", "class_weight", "shrinkage", "random_state"})
        forest = ExtraTreesRegressor(**params, random_state=self.seed(given) % 2**31)
        forest.fit(rows.matrix, signals if signals.shape[1] > 1 else signals[:, 0], rows.weights)
        ideal = task.ideal_outputs(rows.targets)
        counts = ~np.isnan(ideal) * (1.0 if rows.weights is None else rows.weights[:, None])
        totals = np.hstack([np.nan_to_num(ideal) * counts, counts])
        usual = task.without_skill(rows.targets, rows.weights)
        values = [
            self._values(tree.tree_, tree.decision_path(rows.matrix).T @ totals, usual)
            for tree in forest.estimators_
        ]
        return _Forest(forest.estimators_, [each / len(values) for each in values])

    def _values(self, tree: Any, totals: Matrix, usual: Matrix) -> Matrix:
        """Shrink each node toward its parent, which also answers for a target that it lacks."""
        sums, counts = np.split(totals, 2, axis=1)
        values, nodes, parents = np.empty(sums.shape), np.zeros(1, np.int64), usual[None]
        while len(nodes):
            values[nodes] = (sums[nodes] + self.shrinkage * parents) / (
                counts[nodes] + self.shrinkage
            )
            inner = nodes[tree.children_left[nodes] >= 0]
            nodes = np.concatenate([tree.children_left[inner], tree.children_right[inner]])
            parents = np.tile(values[inner], (2, 1))
        return values
