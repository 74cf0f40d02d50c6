from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import issparse

from foldstack.anonymity import apart_from, nearest_crowds
from foldstack.arrays import Integers, Matrix
from foldstack.evaluation.dataset.data import sample
from foldstack.runtime.graph import Node
from foldstack.tasks.task import Task
from foldstack.training.learners.base import (
    CLASSIFICATION,
    JOINT,
    LARGER,
    REGRESSION,
    FitInput,
    Learner,
    LossLearner,
    SeededLearner,
    StagedModel,
)
from foldstack.training.learners.cost import Cost, rotation_seconds
from foldstack.training.learners.feature_scaling import relevance_scales, whitening
from foldstack.training.learners.tuned_logistic import length_scales
from foldstack.training.learners.tuned_logistic.penalty_path import (
    Path,
    follow_path,
    follow_sparse_path,
)
from foldstack.training.preprocessing.size import FoldSize

_ROWS_FOR_EACH_LANDMARK = 4
_DRAWS, _SPREAD_OF_WEIGHTS, _LEAST_APARTNESS = 4, 0.4, 0.25


class _PathLearner(Learner):
    tasks: ClassVar[tuple[str, ...]] = CLASSIFICATION + JOINT
    preprocessing = "robust"
    takes_weights = True

    focus: float = Field(0, ge=0, le=2)
    """How strongly features that are related to the target are scaled up against the rest."""

    @property
    def stops_early(self) -> bool:
        return True

    def history_count(self, task: Task) -> int:
        return len(task.heads)

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        axes = min(rows, width)
        per_row = axes * (8e-10 + size.scores * 1.5e-10) + size.scores * 2e-8
        return Cost(rotation_seconds(rows, width, axes), 0.004 + 25 * rows * per_row, 10, 14)


class TunedLogistic(_PathLearner):
    """Logistic regression with the L2 penalty that does best over all the folds."""

    algorithm = "tuned_logistic"
    takes_sparse = keeps_monotone = True

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        if not size.terms:
            return super().cost(size, rows, width)
        if size.heads > 1:
            per_pass = rows * (
                (size.terms + width) * (6e-9 + size.scores * 5e-10) + size.scores * 5e-8
            )
            return Cost(rows * size.terms * 1e-7, 2.5 * per_pass, 4, 8)
        per_step = rows * (size.terms + width) * (2e-9 + size.scores * 2e-9) + 1e-3
        return Cost(rows * size.terms * 1e-7, 15 * per_step, 4, 7)

    def fit(self, given: FitInput) -> StagedModel:
        features = given.rows.matrix
        held = given.validation.matrix if given.validation else None
        if issparse(features):
            return follow_sparse_path(given, held, self.focus)
        scales = relevance_scales(given.rows, self.focus)
        if features.shape[1] <= len(features) or given.signs is not None:
            return follow_path(given, features, held, np.diag(scales))
        # With more features than rows, the weights lie in the span of the rows.
        span = scales[:, None] * np.linalg.qr((features * scales).T).Q
        path = follow_path(
            given, features @ span, None if held is None else held @ span, np.eye(span.shape[1])
        )
        for round_, weights in path.weights_by_round.items():
            path.weights_by_round[round_] = np.vstack([span @ weights[:-1], weights[-1]])
        return path


class Ridge(LossLearner, TunedLogistic):
    """Ridge regression with the L2 penalty that does best over all the folds."""

    algorithm = "ridge"
    tasks = REGRESSION


@dataclass
class _Similarities:
    stretch: Matrix
    landmarks: Matrix
    shape: str
    gamma: float

    def __call__(self, features: Matrix) -> Matrix:
        return self.of_stretched(features @ self.stretch)

    def of_stretched(self, points: Matrix) -> Matrix:
        squares = (points**2).sum(axis=1)[:, None] - 2 * points @ self.landmarks.T
        squares = np.maximum(squares + (self.landmarks**2).sum(axis=1), 0) * self.gamma
        if self.shape == "rbf":
            return np.exp(-squares)
        return (1 + (roots := np.sqrt(squares))) * np.exp(-roots)


@dataclass
class _KernelModel(Path):
    similarities: _Similarities

    def predict(self, features: Matrix) -> Matrix:
        return super().predict(self.similarities(features))

    def export(self, features: Node) -> Node:
        similarities, weights = self.similarities, self.weights
        if not np.array_equal(similarities.stretch, np.eye(len(similarities.stretch))):
            features = features.dense(similarities.stretch)
        scores = features.then(
            "landmarks",
            references=similarities.landmarks.T,
            coefficients=weights[:-1],
            segments=np.array([0, len(weights) - 1]),
            shape=similarities.shape,
            gamma=similarities.gamma,
        )
        loss = self.task.symmetric_loss
        return loss.finished(scores.dense(np.eye(weights.shape[1]), weights[-1], loss.link))


class KernelLogistic(_PathLearner, SeededLearner):
    """Logistic regression on a row's similarity to landmarks, with its penalty tuned."""

    algorithm = "kernel_logistic"
    changes = {
        "finer": {"gamma": 3},
        LARGER: {"landmarks": 1.9},
        "coarser": {"gamma": 1 / 3},
    }

    kernel: Literal["matern", "rbf"] = "matern"
    gamma: float = Field(1.0, ge=1e-3, le=1e3)
    """The kernel coefficient, relative to the features' total variance. Larger is more local."""
    landmarks: int = Field(400, ge=2, le=3000)
    whitening: float = Field(0, ge=0, le=1)
    """How strongly the features are decorrelated first, from 0 (not at all) to 1 (fully)."""
    learn_scales: bool = False
    """Learn each feature's scale in the distance, in place of `focus` and `whitening`."""

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        landmarks = min(rows, self.landmarks)
        path = super().cost(size, rows, landmarks)
        similarities = (rows + 2 * size.held_rows) * landmarks * (3e-8 + width * 1e-10)
        stretching = rotation_seconds(rows, width, width) if self.whitening or self.focus else 0
        if self.learn_scales:
            pairs = min(rows, length_scales.MOST_ROWS) ** 2
            stretching = length_scales.STEPS * pairs * (7e-8 + width * 2e-10)
        return replace(path, fixed=path.fixed + similarities + stretching)

    def cells_per_row(self, width: int) -> int:
        return width + 2 * self.landmarks

    def fit(self, given: FitInput) -> StagedModel:
        rows = given.rows
        stretch = np.diag(relevance_scales(rows, self.focus))
        if self.whitening:
            stretch = whitening(rows, self.whitening) @ stretch
        if self.learn_scales:
            stretch = np.diag(length_scales.likeliest_scales(rows, self.seed(given)))
        points = rows.matrix @ stretch
        landmarks = _landmarks(points, rows.strata, self.landmarks, self.seed(given))
        gamma = self.gamma / (1 if self.learn_scales else max(points.var(axis=0).sum(), 1e-12))
        similarities = _Similarities(stretch, landmarks, self.kernel, gamma)
        # Nystrom's basis, in which the plain L2 penalty is the kernel's own.
        among = similarities.of_stretched(landmarks) + 1e-7 * np.eye(len(landmarks))
        basis = np.linalg.inv(np.linalg.cholesky(among)).T
        held = similarities(given.validation.matrix) if given.validation else None
        path = follow_path(given, similarities.of_stretched(points), held, basis)
        return _KernelModel(path.task, path.by_head, path.weights_by_round, similarities)


class KernelRidge(LossLearner, KernelLogistic):
    """Ridge regression on a row's similarity to landmarks, with its penalty tuned."""

    algorithm = "kernel_ridge"
    tasks = REGRESSION


def _landmarks(points: Matrix, strata: Integers, count: int, seed: int) -> Matrix:
    """Return up to `count` points, each a random blend of similar rows that is close to none."""
    some = np.unique(points[sample(strata, _ROWS_FOR_EACH_LANDMARK * count, seed)], axis=0)
    random, found = np.random.default_rng(seed), some[:0]
    count = min(count, len(some))
    for _ in range(_DRAWS):
        seeds = random.permutation(some)[:count]
        crowds = nearest_crowds(seeds, some)
        # Plain means would huddle inside the table, and could be solved for the rows.
        weights = random.normal(0, _SPREAD_OF_WEIGHTS, crowds.shape)
        weights += 1 / crowds.shape[1] - weights.mean(axis=1, keepdims=True)
        blends = np.einsum("lr,lrf->lf", weights, some[crowds])
        found = np.vstack([found, blends[apart_from(some, blends, _LEAST_APARTNESS)]])
        if len(found) >= 0.9 * count:
            break
    # In single precision they are quicker to serve.
    return found[:count].astype(np.float32).astype(np.float64)
