from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.graph import Node, merge
from foldstack.training.learners.base import (
    CLASSIFICATION,
    REGRESSION,
    FitInput,
    FittedModel,
    SeededLearner,
    spread,
    spread_values,
)
from foldstack.training.learners.fitting import fit_alone, suited
from foldstack.training.preprocessing.steps import select


@dataclass
class _Bag:
    model: FittedModel
    columns: Integers
    places: Integers


@dataclass
class _Bags(FittedModel):
    bags: list[_Bag]
    width: int
    classes: int

    def predict(self, features: Matrix) -> Matrix:
        outputs = [
            spread_values(bag.model.predict(features[:, bag.columns]), bag.places, self.classes)
            for bag in self.bags
        ]
        return np.mean(outputs, axis=0)

    def export(self, features: Node) -> Node:
        outputs = [
            spread(
                bag.model.export(select(features, self.width, bag.columns)),
                bag.places,
                self.classes,
            )
            for bag in self.bags
        ]
        return merge("mean", outputs)


class Bagging(SeededLearner):
    """The mean of one learner (`base`, a tree by default) over samples of rows and features."""

    algorithm = "bagging"
    tasks = CLASSIFICATION + REGRESSION
    default_base = {"algorithm": "decision_tree"}
    takes_weights = True

    n_estimators: int = Field(10, ge=1, le=500)
    max_samples: float = Field(1.0, gt=0, le=1)
    """The share of the rows that each fit draws."""
    max_features: float = Field(1.0, gt=0, le=1)
    bootstrap: bool = True
    """Draw rows with replacement."""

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
            bags.append(_Bag(fit_alone(learner, part), columns, places))
        return _Bags(bags, width, given.rows.task.outputs)


def _share(count: int, share: float) -> int:
    return max(1, int(count * share))
