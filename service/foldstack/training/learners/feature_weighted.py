from dataclasses import dataclass

import numpy as np
from pydantic import Field
from sklearn.linear_model import Ridge

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import sample
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node, merge
from foldstack.training.learners.base import FitInput, FittedModel
from foldstack.training.learners.blends import Blend, by_member
from foldstack.training.learners.linear import as_probabilities, export_responses
from foldstack.training.preprocessing.steps import Steps

_MOST_DESIGN_CELLS = 20_000_000


@dataclass
class _VaryingWeights(FittedModel):
    slopes: Matrix
    intercepts: Vector
    classes: int

    def predict(self, features: Matrix) -> Matrix:
        weights = features @ self.slopes + self.intercepts
        votes = by_member(features, len(self.intercepts), self.classes)
        return as_probabilities(np.einsum("rm,rmc->rc", weights, votes))

    def export(self, features: Node) -> Node:
        (width, members), classes = self.slopes.shape, self.classes
        both = merge("join", [features, features.dense(self.slopes, self.intercepts)])
        steps = Steps.over(width + members)
        for slot in range(members * classes):
            steps.emit(steps.add(Step.PRODUCT, slot, width + slot // classes))
        summing = np.tile(np.eye(classes), (members, 1))
        return export_responses(steps.transform().after(both), summing, 0)


class FeatureWeighted(Blend):
    """Feature-weighted linear stacking: each member's weight is linear in the row's features."""

    algorithm = "feature_weighted"
    preprocessing = "robust"
    reads_table = True
    keeps_monotone = False

    alpha: float = Field(10.0, ge=1e-6, le=1e9)
    """The ridge penalty, which pulls toward equal and constant weights."""
    max_features: int = Field(16, ge=1, le=100)
    """How many features the weights depend on. Those that best predict members' errors are used."""

    def fit(self, given: FitInput) -> FittedModel:
        members, classes = given.member_count, given.rows.task.outputs
        most = _MOST_DESIGN_CELLS // (classes * members * (self.max_features + 1))
        rows = given.rows.take(sample(given.rows.strata, most, given.seed))
        votes = by_member(rows.matrix, members, classes)
        truth = rows.task.ideal_outputs(rows.targets)
        table = rows.matrix[:, members * classes :]

        errors = ((votes - truth[:, None]) ** 2).sum(axis=2)
        excess = errors - errors.mean(axis=1, keepdims=True)
        scaled = (table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-9)
        chosen = np.argsort(-((scaled.T @ excess) ** 2).sum(axis=1))[: self.max_features]

        meta = np.column_stack([np.ones(len(rows)), table[:, chosen]])
        design = np.einsum("rj,rmc->rcjm", meta, votes).reshape(len(rows) * classes, -1)
        ridge = Ridge(self.alpha, fit_intercept=False)
        weights = None if rows.weights is None else np.repeat(rows.weights, classes)
        ridge.fit(design, (truth - votes.mean(axis=1)).ravel(), weights)
        coefficients = ridge.coef_.reshape(-1, members)
        slopes = np.zeros((rows.matrix.shape[1], members))
        slopes[members * classes + chosen] = coefficients[1:]
        return _VaryingWeights(slopes, coefficients[0] + 1 / members, classes)
