"""What a fit will cost, and how to cut a member down to the time that it may have.

The figures are seconds on one ordinary core. They need only be roughly right: the planner scales
them by how the fits so far compared, and a learner that stops early also stops when time is up.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from foldstack.labelled.data import TrainingData
from foldstack.learners.lightgbm import LightGbm
from foldstack.learners.network.learner import ROWS_PER_ROUND, AveragedNetwork
from foldstack.learners.symmetric_boosting.learner import SymmetricBoosting
from foldstack.learners.tuned_logistic.learner import KernelLogistic
from foldstack.stacking.fold_fit import MemberSpec

# Each running task holds a few copies of its features.
_MOST_FEATURE_CELLS = 20_000_000
_FASTEST_LEARNING_RATE = 0.3


@dataclass(frozen=True)
class Size:
    """Of the part of a table that one fold fits on."""

    rows: int
    held_rows: int
    classes: int
    quantities: int
    levels: tuple[int, ...]

    @classmethod
    def of(cls, rows: TrainingData, fitted: int, held: int) -> "Size":
        glimpse = rows.matrix[:: 1 + len(rows) // 5000]
        levels = tuple(len(np.unique(glimpse[:, at])) for at in rows.columns_of("category"))
        quantities = len(rows.columns_of("number")) + 5 * len(rows.columns_of("datetime"))
        return cls(fitted, held, rows.classes, quantities, levels)

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def columns(self) -> int:
        return self.quantities + len(self.levels)

    def features(self, preprocessing: str) -> int:
        if preprocessing in ("native", "engineered"):
            return self.columns + (20 if preprocessing == "engineered" else 0)
        most = 7 if preprocessing == "ordinal" else 33
        splines = (
            min(1200, self.quantities * self.rows**0.33 / 2) if preprocessing == "splines" else 0
        )
        return int(self.quantities + splines + sum(min(count, most) for count in self.levels))


@dataclass(frozen=True)
class Cost:
    """Of one fold."""

    fixed: float
    per_round: float
    fewest_rounds: float
    """With fewer, the member is not worth having."""
    usual_rounds: float

    @property
    def least(self) -> float:
        return self.fixed + self.fewest_rounds * self.per_round

    @property
    def usual(self) -> float:
        return self.fixed + self.usual_rounds * self.per_round


def estimate(spec: MemberSpec, size: Size) -> Cost:
    rows, learner = min(size.rows, spec.max_rows or size.rows), spec.learner
    width = size.features(spec.preprocessing)
    fixed = 0.005 + (rows * 2e-8 + size.held_rows * 1e-8) * width
    if spec.preprocessing != "native":
        fixed += size.columns * (4e-4 + rows * 6e-8)
    if spec.preprocessing == "engineered":
        fixed += 0.05 + min(rows, 12_000) * (1.5e-5 + size.columns * min(size.classes, 8) * 1e-7)

    if isinstance(learner, LightGbm):
        per_tree = 1.2e-4 + (min(rows, 600) + rows) * (width + 8) * 3.5e-9 + size.held_rows * 5e-9
        usual = min(learner.n_estimators, 20 / learner.learning_rate)
        return Cost(fixed + min(rows, 200_000) * width * 1e-7, per_tree * size.outputs, 40, usual)
    if isinstance(learner, SymmetricBoosting):
        sums = min(200, width * learner.colsample_bytree) * (size.outputs + 1)
        per_round = (
            2e-4 + sums * (learner.max_bin * 6e-8 + rows * 3e-9) + rows * (size.outputs + 1) * 6e-8
        )
        usual = min(learner.n_estimators, 30 / learner.learning_rate)
        return Cost(fixed + rows * width * 1e-7, per_round, 80, usual)
    if isinstance(learner, AveragedNetwork):
        weights = sum(
            a * b for a, b in pairwise([width, *learner.hidden_layer_sizes, size.classes])
        )
        per_row = 1e-6 + weights * (1.2e-10 + 1.5e-9 / learner.batch_size)
        fixed += size.held_rows * weights * 1e-10 + learner.whitening * _rotation(
            rows, width, width
        )
        return Cost(
            fixed, (min(rows, ROWS_PER_ROUND) + min(size.held_rows, 30_000) / 4) * per_row, 4, 30
        )
    if isinstance(learner, KernelLogistic):
        landmarks = min(rows, learner.landmarks)
        fixed += (rows + 2 * size.held_rows) * landmarks * (3e-8 + width * 1e-10)
        fixed += _rotation(rows, width, width) if learner.whitening or learner.focus else 0
        width = landmarks
    axes = min(rows, width)
    per_round = 0.004 + 25 * rows * (axes * (8e-10 + size.outputs * 1.5e-10) + size.outputs * 2e-8)
    return Cost(fixed + _rotation(rows, width, axes), per_round, 10, 14)


def _rotation(rows: int, width: int, axes: int) -> float:
    return rows * width * axes * 1.5e-10 + axes**3 * 4e-10


def cut_to_fit(
    spec: MemberSpec, size: Size, seconds: float, must: bool = False
) -> MemberSpec | None:
    """The plan on as many rows as the time allows, or None if too few would be left."""
    fewest_rows = min(size.rows, max(1000, 20 * size.classes, 0 if must else size.rows // 40))
    width = size.features(spec.preprocessing)
    if isinstance(spec.learner, KernelLogistic):
        width += 2 * spec.learner.landmarks
    rows = min(size.rows, max(fewest_rows, _MOST_FEATURE_CELLS // width))
    while estimate(replace(spec, max_rows=rows), size).least > seconds:
        if rows == fewest_rows:
            if must:
                break
            return None
        rows = max(fewest_rows, int(rows * 0.8))
    spec = replace(spec, max_rows=rows if rows < size.rows else None)
    if isinstance(booster := spec.learner, LightGbm | SymmetricBoosting):
        # Fewer, larger steps get nearer to the optimum than small ones that are cut short.
        cost = estimate(spec, size)
        affordable = max(1.0, (seconds - cost.fixed) / cost.per_round)
        rate = booster.learning_rate * max(1, booster.n_estimators / 2 / affordable)
        rate = round(min(rate, _FASTEST_LEARNING_RATE), 3)
        spec = replace(spec, learner=booster.model_copy(update={"learning_rate": rate}))
    return spec
