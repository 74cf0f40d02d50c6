from typing import Any, Literal

import numpy as np
from pydantic import Field
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from foldstack.runtime.graph import Node
from foldstack.training.learners.base import FitInput, Learner
from foldstack.training.learners.scikit import ScikitLearner


class NaiveBayes(ScikitLearner):
    """Naive Bayes. The multinomial kind needs features that are not negative."""

    algorithm = "naive_bayes"
    roles = ("member", "combiner", "base")
    preprocessing = "unit_range"
    needs_whole_vectors = True

    distribution: Literal["multinomial", "gaussian"] = "multinomial"
    alpha: float = Field(1.0, ge=1e-10, le=1e6)
    """The additive smoothing of the multinomial distribution."""
    var_smoothing: float = Field(1e-9, ge=1e-12, le=10)
    """The share of the largest variance that the Gaussian distribution adds to each variance."""

    def suitable_preprocessing(self, base: Learner | None) -> list[str]:
        is_multinomial = self.distribution == "multinomial"
        return [self.preprocessing] if is_multinomial else super().suitable_preprocessing(base)

    def build(self, given: FitInput) -> Any:
        # With no variance anywhere the Gaussian is undefined, and the multinomial gives the priors.
        if self.distribution == "gaussian" and np.ptp(given.rows.matrix, axis=0).any():
            return GaussianNB(var_smoothing=self.var_smoothing)
        return MultinomialNB(alpha=self.alpha)

    def export(self, estimator: Any, features: Node) -> Node:
        if isinstance(estimator, MultinomialNB):
            return features.dense(
                estimator.feature_log_prob_.T, estimator.class_log_prior_, "softmax"
            )
        bias = np.log(estimator.class_prior_) - 0.5 * np.log(2 * np.pi * estimator.var_).sum(axis=1)
        return features.then(
            "gaussians", means=estimator.theta_, variances=estimator.var_, bias=bias
        )
