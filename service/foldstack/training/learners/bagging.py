from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from foldstack.arrays import Matrix
from foldstack.runtime.graph import Node, merge
from foldstack.training.learners.base import ANY_TASK, FitInput, FittedModel, SeededLearner
from foldstack.training.learners.fitting import Pipeline, fit_alone, suited
from foldstack.training.preprocessing.steps import selection


@dataclass
class _Bags(FittedModel):
    bags: list[Pipeline]

    def predict(self, features: Matrix) -> Matrix:
        return np.mean([bag.predict(features) for bag in self.bags], axis=0)

    def export(self, features: Node) -> Node:
        return merge("mean", [bag.after(features) for bag in self.bags])


class Bagging(SeededLearner):
    """Averages fits of one learner (`base`, a tree by default) on samples of rows and features."""

    algorithm = "bagging"
    tasks = ANY_TASK
    default_base = {"algorithm": "decision_tree"}
    takes_weights = True

    n_estimators: int = Field(10, ge=1, le=500)
    max_samples: float = Field(1.0, gt=0, le=1)
    """The share of the rows that each fit draws."""
    max_features: float = Field(1.0, gt=0, le=1)
    bootstrap: bool = True
    """Whether rows are drawn with replacement."""

    def fit(self, given: FitInput) -> FittedModel:
        assert given.base is not None
        random = np.random.default_rng(self.seed(given))
        height, width = given.rows.matrix.shape
        bags = []
        for _ in range(self.n_estimators):
            drawn = np.sort(random.choice(height, _share(height, self.max_samples), self.bootstrap))
            columns = np.sort(random.choice(width, _share(width, self.max_features), False))
            learner, rows, places = suited(given.base, given.rows.drawn(drawn), self.seed(given))
            part = FitInput(
                replace(rows, matrix=np.ascontiguousarray(rows.matrix[:, columns])),
                given.categorical[columns],
                int(random.integers(2**31)),
                deadline=given.deadline,
            )
            model = fit_alone(learner, part)
            bags.append(Pipeline(selection(width, columns), model, places, given.rows.task.outputs))
        return _Bags(bags)


def _share(count: int, share: float) -> int:
    return max(1, int(count * share))
