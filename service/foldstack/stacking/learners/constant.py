"""What any learner comes down to when its rows hold a single class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.runtime.compiled import Matrix
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node
from foldstack.stacking.learners.base import Learner, Lesson
from foldstack.stacking.preprocessing.steps import Steps


@dataclass
class _Certainty:
    width: int

    def predict_proba(self, features: Matrix) -> Matrix:
        return np.ones((len(features), 1))


class Constant(Learner):
    def fit(self, lesson: Lesson) -> Any:
        return _Certainty(lesson.rows.matrix.shape[1])

    def export(self, estimator: Any, features: Node) -> Node:
        steps = Steps.over(estimator.width)
        steps.emit(steps.add(Step.LOOKUP, 0, a=1, b=1))
        return steps.transform().after(features)


def able_to_learn(learner: Learner, lesson: Lesson) -> Learner:
    return learner if lesson.rows.classes > 1 else Constant()
