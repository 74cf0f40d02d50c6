import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldstack.arrays import Matrix
from foldstack.errors import TrainingFailed
from foldstack.learners.base import FitInput, History, SeededLearner
from foldstack.learners.tree_layout import Splits, lay_out, threshold_tests
from foldstack.runtime.graph import Node
from foldstack.runtime.tree_sweep import OTHER_CATEGORY

# From LightGBM's include/LightGBM/tree.h and meta.h.
_IS_CATEGORICAL, _DEFAULT_LEFT, _HAS_MISSING = 1, 2, 8
_ZERO = float(np.float32(1e-35))


@cache
def why_unavailable() -> str | None:
    try:
        import lightgbm  # noqa: F401
    except (ImportError, OSError) as error:
        return (
            f"LightGBM cannot be loaded ({error}). Install the OpenMP library: "
            "`apt-get install libgomp1` or `brew install libomp`."
        )
    return None


@dataclass
class _Boosted:
    booster: Any
    categorical: NDArray[np.bool_]
    history: History
    rounds: int

    def rewind(self, rounds: int) -> None:
        self.rounds = rounds

    def predict_proba(self, features: Matrix) -> Matrix:
        scores = self.booster.predict(features, num_iteration=self.rounds, num_threads=1)
        return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


class LightGbm(SeededLearner):
    """LightGBM's gradient-boosted trees, with native categories and missing values."""

    algorithm = "lightgbm"
    preprocessing = "native"
    routes_gaps = True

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

    @property
    def stops_early(self) -> bool:
        return self.early_stopping

    def fit(self, given: FitInput) -> Any:
        if reason := why_unavailable():
            raise TrainingFailed(reason)
        import lightgbm

        rows = given.rows
        params = self.model_dump(exclude={"n_estimators", "early_stopping"}) | {
            "objective": "binary" if rows.classes == 2 else "multiclass",
            "num_class": 1 if rows.classes == 2 else rows.classes,
            "random_state": self.seed(given) % 2**31,
            "subsample_freq": int(self.subsample < 1),
            "num_threads": 1,
            # Left to itself, LightGBM times both layouts, and the choice changes the rounding.
            "force_row_wise": rows.matrix.shape[1] < 200,
            "force_col_wise": rows.matrix.shape[1] >= 200,
            "verbosity": -1,
        }
        categorical = np.flatnonzero(given.categorical).tolist()
        data = lightgbm.Dataset(
            rows.matrix, rows.labels, categorical_feature=categorical, params=params
        )
        booster = lightgbm.Booster(params, data)
        if given.validation:
            booster.add_valid(data.create_valid(*given.validation, params=params), "held")
        history = History(patience=max(10, round(1.5 / self.learning_rate)))
        for round_ in range(1, (given.rounds or self.n_estimators) + 1):
            booster.update()
            if given.validation:
                history.record(round_, booster.eval_valid()[0][2])
                if history.is_over(round_, given.deadline):
                    break
        return _Boosted(booster.free_dataset(), given.categorical, history, round_)

    def export(self, estimator: Any, features: Node) -> Node:
        text = estimator.booster.model_to_string(num_iteration=estimator.rounds)
        per_round = estimator.booster.num_model_per_iteration()
        splits = _read_splits(text)
        return features.then(
            "trees",
            **lay_out(splits, _field(text, "leaf_value", float)[:, None]),
            outputs=np.arange(len(splits.per_tree)) % per_round,
            categorical=estimator.categorical,
            bias=np.zeros(per_round),
            link="logistic" if per_round == 1 else "softmax",
        )


def _field(text: str, name: str, dtype: type = np.int64) -> Any:
    """One line of the model's text, for all trees in a row."""
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)


def _read_splits(text: str) -> Splits:
    thresholds, decisions = _field(text, "threshold", float), _field(text, "decision_type")
    # A feature that had no gaps in training reads a missing value as 0.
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
    """The categories that go left at each category split, from one or two 32-bit words."""
    lengths = np.diff(_field(text, "cat_boundaries"))
    lengths = lengths[lengths > 0]  # Each tree counts its boundaries from 0 again.
    words = np.append(_field(text, "cat_threshold", np.uint64), np.uint64(0))
    starts = np.cumsum(lengths) - lengths
    return words[starts] | np.where(lengths > 1, words[starts + 1] << np.uint64(32), np.uint64(0))
