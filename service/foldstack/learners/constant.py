"""What any learner comes down to when its rows hold a single class."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Matrix
from foldstack.learners.base import (
    FitInput,
    FittedModel,
    Learner,
)
from foldstack.preprocessing.steps import Steps
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node


@dataclass
class _Certainty(FittedModel):
    width: int

    def predict(self, features: Matrix) -> Matrix:
        return np.ones((len(features), 1))

    def export(self, features: Node) -> Node:
        steps = Steps.over(self.width)
        steps.emit(steps.add(Step.LOOKUP, 0, a=1, b=1))
        return steps.transform().after(features)


class Constant(Learner):
    def fit(self, given: FitInput) -> FittedModel:
        return _Certainty(given.rows.matrix.shape[1])
