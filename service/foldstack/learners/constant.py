"""What any learner comes down to when its rows hold a single class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.arrays import Matrix
from foldstack.learners.base import FitInput, Learner
from foldstack.preprocessing.steps import Steps
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node


@dataclass
class _Certainty:
    width: int

    def predict_proba(self, features: Matrix) -> Matrix:
        return np.ones((len(features), 1))


class Constant(Learner):
    def fit(self, given: FitInput) -> Any:
        return _Certainty(given.rows.matrix.shape[1])

    def export(self, estimator: Any, features: Node) -> Node:
        steps = Steps.over(estimator.width)
        steps.emit(steps.add(Step.LOOKUP, 0, a=1, b=1))
        return steps.transform().after(features)


def able_to_learn(learner: Learner, given: FitInput) -> Learner:
    return learner if given.rows.classes > 1 else Constant()
