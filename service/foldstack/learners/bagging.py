from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from foldstack.arrays import Integers, Matrix
from foldstack.learners.base import (
    FitInput,
    FittedModel,
    SeededLearner,
    spread,
    spread_values,
)
from foldstack.learners.constant import able_to_learn
from foldstack.preprocessing.steps import select
from foldstack.runtime.graph import Node, merge


@dataclass
class _Bag:
    model: FittedModel
    columns: Integers
    present: Integers


@dataclass
class _Bags(FittedModel):
    bags: list[_Bag]
    width: int
    classes: int

    def predict(self, features: Matrix) -> Matrix:
        outputs = [
            spread_values(bag.model.predict(features[:, bag.columns]), bag.present, self.classes)
            for bag in self.bags
        ]
        return np.mean(outputs, axis=0)

    def export(self, features: Node) -> Node:
        outputs = [
            spread(
                bag.model.export(select(features, self.width, bag.columns)),
                bag.present,
                self.classes,
            )
            for bag in self.bags
        ]
        return merge("mean", outputs)


class Bagging(SeededLearner):
    """The mean of one learner (`base`, a tree by default) over samples of rows and features."""

    algorithm = "bagging"
    default_base = {"algorithm": "decision_tree"}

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
            part, present = given.on(drawn)
            # Copies of a row must not meet across the base learner's inner folds.
            groups = drawn if part.rows.groups is None else part.rows.groups
            matrix = np.ascontiguousarray(part.rows.matrix[:, columns])
            part = replace(
                part,
                rows=replace(part.rows, matrix=matrix, groups=groups),
                categorical=given.categorical[columns],
                seed=int(random.integers(2**31)),
                base=None,
            )
            bags.append(_Bag(able_to_learn(given.base, part).fit(part), columns, present))
        return _Bags(bags, width, given.rows.task.outputs)


def _share(count: int, share: float) -> int:
    return max(1, int(count * share))
