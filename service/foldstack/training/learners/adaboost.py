from typing import Any

import numpy as np
from pydantic import Field
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import DecisionTreeClassifier

from foldstack.runtime.graph import Node, merge
from foldstack.training.learners.base import FitInput, Learner, SeededLearner
from foldstack.training.learners.forests import export_trees, leaf_shares
from foldstack.training.learners.scikit import ScikitLearner, ScikitRegressor
from foldstack.training.preprocessing import KEEPS_MISSING


class AdaBoost(SeededLearner, ScikitLearner):
    """AdaBoost (SAMME or R2) over any learner with the role `base`, a small tree by default."""

    algorithm = "adaboost"
    default_base = {"algorithm": "decision_tree", "params": {"max_depth": 1}}
    base_role = "base"
    estimator_type = AdaBoostClassifier

    n_estimators: int = Field(50, ge=1, le=2000)
    learning_rate: float = Field(1.0, ge=1e-3, le=2)

    def suitable_preprocessing(self, base: Learner | None) -> list[str]:
        """Exclude what keeps missing values, which scikit-learn's AdaBoost always refuses."""
        return [name for name in super().suitable_preprocessing(base) if name not in KEEPS_MISSING]

    def build(self, given: FitInput) -> Any:
        assert isinstance(given.base, ScikitLearner)
        ensemble = self.estimator_type(given.base.build(given), **self.arguments(given))
        ensemble.base_learner_ = given.base
        return ensemble

    def export(self, estimator: Any, features: Node) -> Node:
        classes, voters = estimator.n_classes_, estimator.estimators_
        # SAMME's score for a class, less a constant that the softmax cancels.
        weights = estimator.estimator_weights_[: len(voters)]
        weights = weights / weights.sum() * classes / (classes - 1) ** 2
        ballots = [weight * np.eye(classes) for weight in weights]
        if isinstance(voters[0], DecisionTreeClassifier):
            leaves = [
                ballot[leaf_shares(tree).argmax(axis=1)]
                for tree, ballot in zip(voters, ballots, strict=True)
            ]
            return export_trees(features, voters, leaves, "softmax")
        outputs = merge("join", [estimator.base_learner_.export(each, features) for each in voters])
        return outputs.then("winners", classes=classes).dense(np.vstack(ballots), 0, "softmax")


class _AdaBoostR2(ScikitRegressor, AdaBoost):
    default_base = {"algorithm": "decision_tree", "params": {"max_depth": 3}}
    estimator_type = AdaBoostRegressor

    def export(self, estimator: Any, features: Node) -> Node:
        voters = [estimator.base_learner_.export(each, features) for each in estimator.estimators_]
        weights = estimator.estimator_weights_[: len(voters)]
        return merge("join", voters).then("weighted_median", weights=weights)
