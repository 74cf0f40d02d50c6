from typing import Annotated, Any, Literal

from pydantic import Field
from sklearn.neural_network import MLPClassifier, MLPRegressor

from foldstack.runtime.graph import Node
from foldstack.training.learners.base import SeededLearner
from foldstack.training.learners.scikit import ScikitLearner, ScikitRegressor

LayerSizes = Annotated[
    list[Annotated[int, Field(ge=1, le=2048)]], Field(min_length=1, max_length=5)
]


class Perceptron(SeededLearner, ScikitLearner):
    """scikit-learn's multi-layer perceptron."""

    algorithm = "mlp"
    estimator_type = MLPClassifier

    hidden_layer_sizes: LayerSizes = [100]
    activation: Literal["relu", "tanh", "logistic"] = "relu"
    solver: Literal["adam", "lbfgs"] = "adam"
    alpha: float = Field(1e-4, ge=0, le=1e4)
    learning_rate_init: float = Field(1e-3, ge=1e-6, le=1)
    max_iter: int = Field(200, ge=1, le=5000)

    def export(self, estimator: Any, features: Node) -> Node:
        hidden = "sigmoid" if self.activation == "logistic" else self.activation
        links = [hidden] * len(self.hidden_layer_sizes) + [estimator.out_activation_]
        for weights, bias, link in zip(estimator.coefs_, estimator.intercepts_, links, strict=True):
            features = features.dense(weights, bias, link)
        return features


class _RegressionPerceptron(ScikitRegressor, Perceptron):
    standardises = True
    estimator_type = MLPRegressor
