from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.special import expit

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.runtime.graph import Node
from foldstack.tasks.losses import Family, Loss
from foldstack.training.learners.base import (
    ANY_TASK,
    JOINT,
    LARGER,
    BoostingLearner,
    FitInput,
    History,
    StagedModel,
)
from foldstack.training.learners.cost import Cost
from foldstack.training.learners.symmetric_boosting import training
from foldstack.training.learners.symmetric_boosting.progress import Odds, Scores
from foldstack.training.preprocessing.size import FoldSize

_MOST_FEATURES_PER_TREE = 200
_WEIGHT_OF_AN_EMPTY_LEAF = 1e-3


@dataclass
class _Ensemble(StagedModel):
    features: Integers
    thresholds: Matrix
    values: Matrix
    bias: Vector
    loss: Loss
    history: History

    def rewind(self, rounds: int) -> None:
        self.features, self.thresholds = self.features[:rounds], self.thresholds[:rounds]
        self.values = self.values[:rounds].copy()

    def predict(self, features: Matrix) -> Matrix:
        bits = features[:, self.features] > self.thresholds
        leaves = bits @ 2 ** np.arange(self.features.shape[1])
        scores = self.values[np.arange(len(self.values)), leaves].sum(axis=1) + self.bias
        return self.loss.outputs(scores)

    def export(self, features: Node) -> Node:
        arrays = {
            name: getattr(self, name) for name in ("features", "thresholds", "values", "bias")
        }
        return self.loss.finished(features.then("symmetric_trees", **arrays, link=self.loss.link))


class SymmetricBoosting(BoostingLearner):
    """Boosted trees that use one split per level, with one tree per round for all classes."""

    algorithm = "symmetric_boosting"
    tasks = ANY_TASK + JOINT
    preprocessing = "ordinal"
    compiles_its_trainer = True
    changes = {
        LARGER: {"max_depth": 4 / 3},
        "slower": {"learning_rate": 0.5, "n_estimators": 2},
        "stricter": {"reg_lambda": 5},
        "smaller": {"max_depth": 2 / 3},
        "finer": {"max_bin": 3},
        "looser": {"reg_lambda": 0.2, "randomness": 0.3},
        "sparser": {"colsample_bytree": 0.5},
    }

    n_estimators: int = Field(500, ge=1, le=20_000)
    early_stopping: bool = True
    """Stop at the round that does best over all the folds."""
    learning_rate: float = Field(0.05, ge=1e-4, le=1)
    max_depth: int = Field(6, ge=1, le=8)
    max_bin: int = Field(64, ge=2, le=254)
    reg_lambda: float = Field(3.0, ge=1e-3, le=1e6)
    newton_steps: int = Field(8, ge=1, le=20)
    """How many Newton steps fit each leaf's value, for classification."""
    randomness: float = Field(1.0, ge=0, le=100)
    """The strength of the noise that is added to the scores of candidate splits."""
    subsample: float = Field(0.8, ge=0.1, le=1)
    colsample_bytree: float = Field(0.7, ge=0.001, le=1)

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        lines = size.scores + 1
        sums = min(_MOST_FEATURES_PER_TREE, width * self.colsample_bytree) * lines
        per_round = 2e-4 + sums * (self.max_bin * 6e-8 + rows * 3e-9) + rows * lines * 6e-8
        usual = min(self.n_estimators, 30 / self.learning_rate)
        return Cost(rows * width * 1e-7, per_round, 80, usual)

    def wants_to_grow(self, rounds: int) -> bool:
        return rounds > 0.9 * self.n_estimators

    def fit(self, given: FitInput) -> StagedModel:
        rows, random = given.rows, np.random.default_rng(self.seed(given))
        cuts = [_cuts(values, self.max_bin) for values in rows.matrix.T]
        bin_counts = np.array([len(each) + 1 for each in cuts])
        bias = rows.task.loss.starting_scores(rows.targets, rows.weights)
        progress = Odds if rows.task.loss.family == Family.log_loss else Scores
        fitted = progress(rows, cuts, bias)
        held = progress(given.validation, cuts, bias) if given.validation else None
        width = int(np.clip(round(len(cuts) * self.colsample_bytree), 1, _MOST_FEATURES_PER_TREE))
        noise = random.standard_normal(4 * self.max_depth * width * bin_counts.max())
        signs = np.zeros(len(cuts), np.int64) if given.signs is None else given.signs

        history, trees = self.new_history(), []
        for round_ in range(1, (given.rounds or self.n_estimators) + 1):
            features = random.permutation(len(cuts))[:width]
            drawn = np.flatnonzero(random.random(len(rows)) < self.subsample)
            size = self.max_depth * bin_counts[features].sum()
            # The noise fades once the ensemble is big enough to need its exact splits.
            fading = expit(np.log(len(rows)) - round_ * self.learning_rate / 2)
            deviation = np.sqrt(np.vdot(fitted.errors, fitted.errors) / fitted.errors.size)
            jitter = noise[random.integers(len(noise) - size) :][:size].reshape(self.max_depth, -1)
            splits = training.choose_splits(
                fitted.bins,
                bin_counts,
                features,
                drawn,
                fitted.errors,
                fitted.weights,
                self.max_depth,
                self.reg_lambda,
                self.randomness * fading * deviation * jitter,
                signs,
            )
            leaves = training.leaves_of(fitted.bins, splits)
            values = self.learning_rate * fitted.leaf_values(
                leaves, 2**self.max_depth, self.reg_lambda, self.newton_steps
            )
            if given.signs is not None:
                sizes = np.bincount(leaves, fitted.weights, len(values)) + _WEIGHT_OF_AN_EMPTY_LEAF
                # A split at bin 0 only sets the missing values apart.
                training.make_monotone(
                    values[:, 0], sizes, signs[splits[:, 0]] * (splits[:, 1] > 0)
                )
            fitted.add(leaves, values)
            trees.append((splits[:, 0], [cuts[f][b] for f, b in splits.tolist()], values))
            if held:
                held.add(training.leaves_of(held.bins, splits), values)
                history.record(round_, held.loss())
                if history.is_over(round_, given.deadline):
                    break
        features, thresholds, values = map(np.array, zip(*trees, strict=True))
        return _Ensemble(features, thresholds, values, bias, rows.task.loss, history)


def _cuts(values: Vector, most: int) -> Vector:
    """Return bin edges with about equal numbers of rows. The first sets missing values apart."""
    values = values[:: 1 + len(values) // 100_000]
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    after = np.arange(len(levels) - 1)
    if len(after) >= most:
        reach = np.cumsum(np.minimum(counts, max(1, counts.sum() // (2 * most))))
        after = np.unique(np.searchsorted(reach[:-2], np.linspace(0, reach[-1], most + 1)[1:-1]))
    return np.append(-np.inf, (levels[after] + levels[after + 1]) / 2)
