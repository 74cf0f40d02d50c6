import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldstack.arrays import Integers, Mask, Matrix
from foldstack.errors import TrainingFailed
from foldstack.runtime.graph import Node
from foldstack.runtime.tree_sweep import OTHER_CATEGORY
from foldstack.tasks.losses import Family, Loss
from foldstack.training.learners.base import LARGER, BoostingLearner, FitInput, History, StagedModel
from foldstack.training.learners.cost import Cost
from foldstack.training.learners.monotone_trees import monotone_leaves
from foldstack.training.learners.tree_layout import Splits, lay_out, threshold_tests
from foldstack.training.preprocessing.size import FoldSize

# From LightGBM's include/LightGBM/tree.h and meta.h.
_IS_CATEGORICAL, _DEFAULT_LEFT, _HAS_MISSING = 1, 2, 8
_ZERO = float(np.float32(1e-35))
_GAMMA_POWER = 2
_FAIR_CORNER = 0.2  # In deviations of the target. Beyond it, the loss is nearly the absolute one.
# Every tree is walked in every prediction, so their number is bounded.
_MOST_TREES, _FEWEST_ROUNDS = 1500, 60
# In rounds times the learning rate, which is how far boosting has gone.
_USUAL_DISTANCE, _LONG_DISTANCE = 24, 35
_ROWS_FOR_MORE_LEAVES = 200_000


@cache
def _why_unavailable() -> str | None:
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError) as error:
        return (
            f"LightGBM cannot be loaded ({error}). Install the OpenMP library with `apt-get "
            "install libgomp1` or `brew install libomp`."
        )
    return None


@dataclass
class _Boosted(StagedModel):
    booster: Any
    categorical: Mask
    loss: Loss
    history: History
    rounds: int

    def rewind(self, rounds: int) -> None:
        self.rounds = rounds

    def predict(self, features: Matrix) -> Matrix:
        scores = self.booster.predict(
            features, num_iteration=self.rounds, raw_score=True, num_threads=1
        )
        return self.loss.outputs(scores.reshape(len(features), -1))

    def export(self, features: Node) -> Node:
        text = self.booster.model_to_string(num_iteration=self.rounds)
        per_round = self.booster.num_model_per_iteration()
        splits = _read_splits(text)
        linked = features.then(
            "trees",
            **lay_out(splits, _field(text, "leaf_value", float)[:, None]),
            outputs=np.arange(len(splits.per_tree)) % per_round,
            categorical=self.categorical,
            bias=np.zeros(per_round),
            link=self.loss.link,
        )
        return self.loss.finished(linked)


class LightGbm(BoostingLearner):
    """LightGBM's gradient-boosted trees, with native categories and missing values."""

    algorithm = "lightgbm"
    preprocessing = "native"
    cheap_on_few_rows = False  # With many classes, since it grows a tree for each.
    changes = {
        LARGER: {"num_leaves": 3},
        "slower": {"learning_rate": 0.5, "n_estimators": 2},
        "finer": {"max_bin": 4},
        "stricter": {"min_child_samples": 4, "reg_lambda": 5},
        "sparser": {"colsample_bynode": 0.5},
        "smaller": {"num_leaves": 0.4},
        "looser": {"min_child_samples": 0.35, "reg_lambda": 0.1},
        "coarser": {"max_bin": 0.25},
    }

    n_estimators: int = Field(100, ge=1, le=20_000)
    early_stopping: bool = False
    """Stop at the round that does best over all the folds."""
    learning_rate: float = Field(0.1, ge=1e-4, le=1)
    num_leaves: int = Field(31, ge=2, le=4096)
    max_depth: int = Field(-1, ge=-1, le=100)
    min_child_samples: int = Field(20, ge=1, le=10**6)
    min_child_weight: float = Field(1e-3, ge=0, le=1e6)
    min_split_gain: float = Field(0.0, ge=0, le=1e6)
    subsample: float = Field(1.0, ge=0.1, le=1)
    colsample_bytree: float = Field(1.0, ge=0.001, le=1)
    colsample_bynode: float = Field(1.0, ge=0.001, le=1)
    reg_alpha: float = Field(0.0, ge=0, le=1e6)
    reg_lambda: float = Field(0.0, ge=0, le=1e6)
    max_delta_step: float = Field(0.0, ge=0, le=1e6)
    path_smooth: float = Field(0.0, ge=0, le=1e6)
    extra_trees: bool = False
    max_bin: int = Field(255, ge=4, le=4095)
    min_data_per_group: int = Field(100, ge=1, le=10**6)
    cat_smooth: float = Field(10.0, ge=0, le=1e6)
    max_cat_to_onehot: int = Field(4, ge=1, le=64)

    def why_unavailable(self) -> str | None:
        return _why_unavailable()

    def cost(self, size: FoldSize, rows: int, width: int) -> Cost:
        per_tree = 1.2e-4 + (min(rows, 600) + rows) * (width + 8) * 3.5e-9 + size.held_rows * 5e-9
        leaves = min(self.num_leaves, rows / 10)
        per_tree += leaves * (width * min(self.max_bin, rows / 10) * 1.5e-9 + 5e-6)
        usual = min(self.n_estimators, 20 / self.learning_rate)
        return Cost(min(rows, 200_000) * width * 1e-7, per_tree * size.scores, 40, usual)

    def sized_for(self, rows: int, scores: int) -> Self:
        rounds = max(_FEWEST_ROUNDS, min(self.n_estimators, _MOST_TREES // scores))
        rate = round(min(0.2, max(self.learning_rate, _USUAL_DISTANCE / rounds)), 3)
        leaves = self.num_leaves * (2 if rows > _ROWS_FOR_MORE_LEAVES else 1)
        changes = {"n_estimators": rounds, "learning_rate": rate, "num_leaves": leaves}
        return self.model_copy(update=changes)

    def wants_to_grow(self, rounds: int) -> bool:
        return rounds > min(_LONG_DISTANCE / self.learning_rate, 0.9 * self.n_estimators)

    def fit(self, given: FitInput) -> StagedModel:
        if reason := self.why_unavailable():
            raise TrainingFailed(reason)
        import lightgbm

        rows, loss = given.rows, given.rows.task.loss
        params = self.model_dump(exclude={"n_estimators", "early_stopping", "loss"}) | {
            **_objective(loss),
            "random_state": self.seed(given) % 2**31,
            "subsample_freq": int(self.subsample < 1),
            "num_threads": 1,
            # Left to itself, LightGBM times both layouts, and the choice changes the rounding.
            "force_row_wise": rows.matrix.shape[1] < 200,
            "force_col_wise": rows.matrix.shape[1] >= 200,
            "verbosity": -1,
        }
        if given.signs is not None:
            params["monotone_constraints"] = given.signs.tolist()
            params["monotone_constraints_method"] = "intermediate"
            if loss.family == Family.absolute:  # Its `l1` refits the leaves, and so refuses them.
                params |= {"objective": "fair", "fair_c": _FAIR_CORNER, "metric": "l1"}
        categorical = np.flatnonzero(given.categorical).tolist()
        data = lightgbm.Dataset(
            rows.matrix,
            loss.labels(rows.targets),
            weight=rows.weights,
            categorical_feature=categorical,
            params=params,
        )
        booster = lightgbm.Booster(params, data)
        if held := given.validation:
            booster.add_valid(
                data.create_valid(
                    held.matrix, loss.labels(held.targets), weight=held.weights, params=params
                ),
                "held",
            )
        history = self.new_history()
        for round_ in range(1, (given.rounds or self.n_estimators) + 1):
            booster.update()
            if given.validation:
                history.record(round_, booster.eval_valid()[0][2])
                if history.is_over(round_, given.deadline):
                    break
        if given.signs is not None:
            make_monotone(booster, given.signs, given.categorical)
        return _Boosted(booster.free_dataset(), given.categorical, loss, history, round_)


def make_monotone(booster: Any, signs: Integers, categorical: Mask) -> None:
    text = booster.model_to_string()
    splits, values = _read_splits(text), _field(text, "leaf_value", float)
    mended, firsts = (
        monotone_leaves(splits, values, signs, categorical),
        np.cumsum([0, *splits.per_tree + 1]),
    )
    for at in np.flatnonzero(mended != values).tolist():
        tree = int(firsts.searchsorted(at, "right")) - 1
        booster.set_leaf_output(tree, at - int(firsts[tree]), mended[at])


def _objective(loss: Loss) -> dict[str, Any]:
    if loss.family == Family.log_loss:
        return {
            "objective": "multiclass" if loss.scores > 1 else "binary",
            "num_class": loss.scores,
        }
    if loss.family == Family.absolute:
        return {"objective": "l1"}
    if loss.family == Family.squared:
        return {"objective": "l2", "metric": "rmse"}
    if loss.power == _GAMMA_POWER:
        return {"objective": "gamma", "metric": "rmse"}
    return {"objective": "tweedie", "tweedie_variance_power": loss.power, "metric": "rmse"}


def _field(text: str, name: str, dtype: type = np.int64) -> Any:
    """Read one field of the model's text, concatenated over all trees."""
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)


def _read_splits(text: str) -> Splits:
    thresholds, decisions = _field(text, "threshold", float), _field(text, "decision_type")
    # A feature that had no missing values in training reads one as 0.
    missing_right = np.where(decisions & _HAS_MISSING, ~decisions & _DEFAULT_LEFT, thresholds < 0)
    # LightGBM also reads anything as small as _ZERO as 0, which lies right of -_ZERO.
    tests = threshold_tests(np.where(thresholds == -_ZERO, np.nextafter(-_ZERO, -1), thresholds))
    if (by_category := decisions & _IS_CATEGORICAL > 0).any():
        tests[by_category] = ~_left_sets(text) | np.uint64(1 << OTHER_CATEGORY)
    return Splits(
        per_tree=_field(text, "num_leaves") - 1,
        left=_field(text, "left_child"),
        right=_field(text, "right_child"),
        features=_field(text, "split_feature"),
        tests=tests,
        missing_right=missing_right > 0,
    )


def _left_sets(text: str) -> NDArray[np.uint64]:
    """Read the categories that go left at each categorical split, from one or two 32-bit words."""
    lengths = np.diff(_field(text, "cat_boundaries"))
    lengths = lengths[lengths > 0]  # Each tree counts its boundaries from 0 again.
    words = np.append(_field(text, "cat_threshold", np.uint64), np.uint64(0))
    starts = np.cumsum(lengths) - lengths
    return words[starts] | np.where(lengths > 1, words[starts + 1] << np.uint64(32), np.uint64(0))
