"""What any learner comes down to when its rows all have the same target."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Matrix
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node
from foldstack.training.learners.base import FitInput, FittedModel, Learner
from foldstack.training.preprocessing.steps import Steps


@dataclass
class _Certainty(FittedModel):
    width: int
    output: float

    def predict(self, features: Matrix) -> Matrix:
        return np.full((len(features), 1), self.output)

    def export(self, features: Node) -> Node:
        steps = Steps.over(self.width)
        steps.emit(steps.add(Step.LOOKUP, 0, a=self.output, b=self.output))
        return steps.transform().after(features)


class Constant(Learner):
    def fit(self, given: FitInput) -> FittedModel:
        rows = given.rows
        return _Certainty(rows.matrix.shape[1], rows.task.ideal_outputs(rows.targets[:1]).item())
