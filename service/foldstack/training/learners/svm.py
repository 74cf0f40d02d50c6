from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC, SVR

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import FitInput, FittedModel, Learner
from foldstack.training.learners.scikit import ScikitRegressor
from foldstack.training.validation.folds import k_folds


class _Margins(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Hands ready-made margins to scikit-learn's calibration, which cannot take our folds."""

    def fit(self, margins: Matrix, labels: Integers, sample_weight: Any = None) -> "_Margins":
        self.classes_ = np.unique(labels)
        return self

    def decision_function(self, margins: Matrix) -> Matrix:
        return margins[:, 0] if len(self.classes_) == 2 else margins

    def predict(self, margins: Matrix) -> Integers:
        return (
            (margins[:, 0] > 0).astype(int) if len(self.classes_) == 2 else margins.argmax(axis=1)
        )


@dataclass
class _CalibratedMachine(FittedModel):
    machine: Any
    gamma: float
    calibration: Any

    def predict(self, features: Matrix) -> Matrix:
        return self.calibration.predict_proba(_margins(self.machine, features))

    def export(self, features: Node) -> Node:
        machine, classes = self.machine, len(self.machine.classes_)
        sigmoids = self.calibration.calibrated_classifiers_[0].calibrators
        slopes, offsets = -np.array([[each.a_, each.b_] for each in sigmoids]).T
        ends = np.cumsum(machine.n_support_, dtype=np.int64)
        sums = _kernel_sums(features, machine, ends[-1:] if classes == 2 else ends, self.gamma)
        if classes == 2:
            return sums.dense([slopes], slopes * machine.intercept_ + offsets, "logistic")
        votes = sums.then("pairwise_votes", intercepts=machine.intercept_, classes=classes)
        return votes.dense(np.diag(slopes), offsets, "sigmoid").dense(
            np.eye(classes), 0, "normalise"
        )


class SupportVectorMachine(Learner):
    """A support vector machine. Its probabilities come from Platt scaling on five inner folds."""

    algorithm = "svm"
    takes_weights = True

    C: float = Field(1.0, ge=1e-6, le=1e4)
    kernel: Literal["rbf", "linear"] = "rbf"
    gamma: Literal["scale", "auto"] | Annotated[float, Field(ge=1e-9, le=1e3)] = "scale"

    def fit(self, given: FitInput) -> FittedModel:
        rows = given.rows
        template = SVC(**self.model_dump())
        machine = clone(template).fit(rows.matrix, rows.targets, rows.weights)
        margins = np.full((len(rows), 1 if rows.task.outputs == 2 else rows.task.outputs), np.nan)
        for fit, held in k_folds(rows, 5, given.seed, shuffle=False):
            if len(np.unique(rows.targets[fit])) == rows.task.outputs:
                part = rows.take(fit)
                inner = clone(template).fit(part.matrix, part.targets, part.weights)
                margins[held] = _margins(inner, rows.matrix[held])
        # A class that no inner fold could score has only its in-sample margins to go by.
        scored = ~np.isnan(margins[:, 0])
        if (unscored := ~np.isin(rows.targets, rows.targets[scored])).any():
            margins[unscored] = _margins(machine, rows.matrix[unscored])
            scored |= unscored
        everything = np.arange(scored.sum())
        calibration = CalibratedClassifierCV(_Margins(), cv=[(everything, everything)])
        weights = None if rows.weights is None else rows.weights[scored]
        calibration.fit(margins[scored], rows.targets[scored], weights)
        return _CalibratedMachine(machine, self._gamma(rows.matrix), calibration)

    def _gamma(self, features: Matrix) -> float:
        if self.gamma == "scale":
            return 1 / (features.shape[1] * features.var()) if features.var() else 1.0
        return 1 / features.shape[1] if self.gamma == "auto" else self.gamma


class _SupportVectorRegression(ScikitRegressor, SupportVectorMachine):
    standardises = True

    def build(self, given: FitInput) -> Any:
        return SVR(**self.model_dump() | {"gamma": self._gamma(given.rows.matrix)})

    def export(self, estimator: Any, features: Node) -> Node:
        sums = _kernel_sums(features, estimator, [len(estimator.support_)], float(estimator.gamma))
        return sums.dense([[1]], estimator.intercept_)


def _kernel_sums(features: Node, machine: Any, ends: Integers | list[int], gamma: float) -> Node:
    return features.then(
        "kernel_machine",
        references=machine.support_vectors_.T,
        coefficients=machine.dual_coef_.T,
        segments=np.append(0, ends),
        shape=machine.kernel,
        gamma=gamma,
    )


def _margins(machine: Any, features: Matrix) -> Matrix:
    return machine.decision_function(features).reshape(len(features), -1)
