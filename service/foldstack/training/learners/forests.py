from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, StrictInt
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from foldstack.arrays import Matrix, Vector
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import FitInput, SeededLearner
from foldstack.training.learners.cost import Cost
from foldstack.training.learners.scikit import ScikitLearner, ScikitRegressor
from foldstack.training.learners.tree_layout import Splits, lay_out, threshold_tests
from foldstack.training.preprocessing.size import FoldSize

Count = Annotated[StrictInt, Field(ge=1, le=10**7)]
Features = Literal["sqrt", "log2"] | Count | Annotated[float, Field(gt=0, le=1)] | None


class _TreeLearner(SeededLearner, ScikitLearner):
    roles = ("member", "combiner", "base")
    supports_missing = True

    criterion: Literal["gini", "entropy"] = "gini"
    """The measure of a split's quality, for classification."""
    max_depth: int | None = Field(None, ge=1, le=1000)
    max_leaf_nodes: int | None = Field(None, ge=2, le=10**6)
    min_samples_leaf: Count | Annotated[float, Field(gt=0, lt=1)] = 1
    """The fewest rows in a leaf, as a number or as a share of all rows."""
    max_features: Features = "sqrt"
    """How many features each split considers. For regression the default is all of them."""
    class_weight: Literal["balanced"] | None = None

    def export(self, estimator: Any, features: Node) -> Node:
        trees = getattr(estimator, "estimators_", [estimator])
        shares = [leaf_shares(tree) / len(trees) for tree in trees]
        return export_trees(features, trees, shares, "identity")


class DecisionTree(_TreeLearner):
    """One decision tree."""

    algorithm = "decision_tree"
    estimator_type = DecisionTreeClassifier

    max_features: Features = None


class _Forest(_TreeLearner):
    n_estimators: int = Field(100, ge=1, le=5000)

    def expanded(self) -> list[Self]:
        """Return each tree as a forest of one with its own seed, since trees are independent."""
        seeds = ((self.random_state + tree) % 2**31 for tree in range(self.n_estimators))
        return [self.model_copy(update={"n_estimators": 1, "random_state": s}) for s in seeds]


class RandomForest(_Forest):
    """A random forest."""

    algorithm = "random_forest"
    estimator_type = RandomForestClassifier

    max_samples: float | None = Field(None, gt=0, le=1)
    """The share of the rows that each tree draws."""


class ExtraTrees(_Forest):
    """Extremely randomised trees."""

    algorithm = "extra_trees"
    estimator_type = ExtraTreesClassifier

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        per_tree = 1e-3 + rows * (width + 8 + size.outputs) * 6e-8
        return Cost(self.n_estimators * per_tree, 1e-6, 0, 0)


class _RegressionTrees(ScikitRegressor, _TreeLearner):
    criterion: Literal["gini", "entropy"] = Field("gini", exclude=True)
    max_features: Features = None
    class_weight: None = None

    def arguments(self, given: FitInput) -> dict[str, Any]:
        return self.model_dump(exclude={"class_weight"}) | {"random_state": self.seed(given)}


class _RegressionTree(_RegressionTrees, DecisionTree):
    estimator_type = DecisionTreeRegressor


class _RegressionForest(_RegressionTrees, RandomForest):
    estimator_type = RandomForestRegressor


class _ExtraRegressionTrees(_RegressionTrees, ExtraTrees):
    estimator_type = ExtraTreesRegressor


def leaf_shares(estimator: Any) -> Matrix:
    tree = estimator.tree_
    return tree.value[tree.children_left < 0, 0]


def export_trees(
    features: Node, estimators: Sequence[Any], leaf_values: Sequence[Matrix], link: str
) -> Node:
    parts = []
    for estimator in estimators:
        tree = estimator.tree_
        inner = tree.children_left >= 0
        numbers = np.where(inner, np.cumsum(inner) - 1, -np.cumsum(~inner))
        children = numbers[tree.children_left[inner]], numbers[tree.children_right[inner]]
        tests = threshold_tests(_as_float64_thresholds(tree.threshold[inner]))
        missing_right = tree.missing_go_to_left[inner] == 0
        parts.append(([inner.sum()], *children, tree.feature[inner], tests, missing_right))
    values = np.concatenate(leaf_values)
    return features.then(
        "trees",
        **lay_out(Splits(*map(np.concatenate, zip(*parts, strict=True))), values),
        outputs=np.zeros(len(estimators), np.int64),
        categorical=np.zeros(estimators[0].n_features_in_, bool),
        bias=np.zeros(values.shape[1]),
        link=link,
    )


def _as_float64_thresholds(thresholds: Vector) -> Vector:
    """Return the largest float64 that goes left, as scikit-learn rounds inputs to float32."""
    below = thresholds.astype(np.float32)
    below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
    midway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(midway.astype(np.float32) > below, np.nextafter(midway, -np.inf), midway)
