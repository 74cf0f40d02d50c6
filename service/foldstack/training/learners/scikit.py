"""Learners that are one scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, ClassVar

from foldstack.arrays import Matrix
from foldstack.runtime.graph import Node
from foldstack.tasks.regression.losses import Linear
from foldstack.training.learners.base import (
    REGRESSION,
    FitInput,
    FittedModel,
    Learner,
    SeededLearner,
    regression_of,
)


class ScikitLearner(Learner):
    """A learner that builds a scikit-learn estimator, so that AdaBoost can wrap it too."""

    takes_weights = True
    estimator_type: ClassVar[Any]

    def arguments(self, given: FitInput) -> dict[str, Any]:
        arguments = self.model_dump()
        if isinstance(self, SeededLearner):
            arguments["random_state"] = self.seed(given)
        return arguments

    def build(self, given: FitInput) -> Any:
        return self.estimator_type(**self.arguments(given))

    def export(self, estimator: Any, features: Node) -> Node:
        """Return the operators that compute the estimator's outputs."""
        raise NotImplementedError

    def fit(self, given: FitInput) -> FittedModel:
        rows, estimator = given.rows, self.build(given)
        estimator.fit(rows.matrix, rows.targets, sample_weight=rows.weights)
        return ScikitModel(self, estimator)


@dataclass
class ScikitModel(FittedModel):
    learner: ScikitLearner
    estimator: Any

    def predict(self, features: Matrix) -> Matrix:
        return self.estimator.predict_proba(features)

    def export(self, features: Node) -> Node:
        return self.learner.export(self.estimator, features)


class ScikitRegressor(ScikitLearner):
    tasks = REGRESSION
    standardises: ClassVar[bool] = False
    """Whether the target is standardised first, since the parameters assume unit variance."""

    def fit(self, given: FitInput) -> FittedModel:
        rows, estimator = given.rows, self.build(given)
        scale = regression_of(rows).standard_scale if self.standardises else Linear(0, 1)
        estimator.fit(rows.matrix, scale.scores(rows.targets), sample_weight=rows.weights)
        return _RegressionModel(self, estimator, scale)


@dataclass
class _RegressionModel(ScikitModel):
    scale: Linear

    def predict(self, features: Matrix) -> Matrix:
        return self.scale.amounts(self.estimator.predict(features)[:, None])

    def export(self, features: Node) -> Node:
        return self.scale.export(super().export(features))
