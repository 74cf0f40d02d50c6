from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field
from sklearn import linear_model

from foldstack.arrays import Matrix
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import FitInput, FittedModel, Learner
from foldstack.training.learners.scikit import ScikitLearner, ScikitRegressor

# A regression's clipped zero is no certainty, and would make one miss cost an endless log loss.
_DOUBT = 1e-3


class LogisticRegression(ScikitLearner):
    """Logistic regression with an L2 penalty, multinomial for more than two classes."""

    algorithm = "logistic_regression"
    roles = ("member", "combiner", "base")
    takes_sparse = True
    estimator_type = linear_model.LogisticRegression

    C: float = Field(1.0, ge=1e-8, le=1e8)
    max_iter: int = Field(100, ge=1, le=10_000)
    class_weight: Literal["balanced"] | None = None

    def export(self, estimator: Any, features: Node) -> Node:
        link = "logistic" if len(estimator.coef_) == 1 else "softmax"
        return features.dense(estimator.coef_.T, estimator.intercept_, link)


@dataclass
class _Responses(FittedModel):
    regression: Any

    def predict(self, features: Matrix) -> Matrix:
        return as_probabilities(self.regression.predict(features))

    def export(self, features: Node) -> Node:
        return export_responses(features, self.regression.coef_.T, self.regression.intercept_)


class LinearRegression(Learner):
    """Least squares. Classification fits each class, then clips and normalises the results."""

    algorithm = "linear_regression"
    takes_weights = True

    positive: bool = False
    """Keep the coefficients non-negative."""

    def fit(self, given: FitInput) -> FittedModel:
        rows = given.rows
        regression = linear_model.LinearRegression(positive=self.positive)
        regression.fit(rows.matrix, rows.task.ideal_outputs(rows.targets), rows.weights)
        return _Responses(regression)


class _LeastSquares(ScikitRegressor, LinearRegression):
    estimator_type = linear_model.LinearRegression

    def export(self, estimator: Any, features: Node) -> Node:
        return features.dense(estimator.coef_[:, None], estimator.intercept_)


def as_probabilities(responses: Matrix) -> Matrix:
    clipped, classes = np.maximum(responses, 0), responses.shape[1]
    totals = clipped.sum(axis=1, keepdims=True)
    shares = np.divide(clipped, totals, out=np.full_like(clipped, 1 / classes), where=totals > 0)
    return shares * (1 - _DOUBT) + _DOUBT / classes


def export_responses(features: Node, weights: Matrix, bias: Any) -> Node:
    classes = weights.shape[1]
    shares = features.dense(weights, bias, "normalise")
    return shares.dense(np.eye(classes) * (1 - _DOUBT), _DOUBT / classes)
