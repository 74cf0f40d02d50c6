"""The members that `auto` and `fast` try, most useful first.

They differ in kind more than in tuning, since a stack gains from members that err on different
rows. Only a table's size and its number of classes change their settings.
"""

from typing import Any

from foldstack.contracts.recipes import Estimator, Member

BASELINES = {
    "bagging": Member(
        algorithm="bagging",
        base=Estimator(algorithm="knn"),
        params={"max_samples": 0.5, "max_features": 0.5},
        max_rows=50_000,
    ),
    "random_forest": Member(algorithm="random_forest"),
    "adaboost": Member(algorithm="adaboost"),
}
"""What `/compare` sets recipes against."""

_FAST = ("boosted_trees", "logistic", "network")
_MANY_CLASSES = 10


def members(preset: str, rows: int, scores: int) -> list[Member]:
    chosen = _all_members(rows, scores)
    if preset == "fast":
        chosen = [member for member in chosen if member.name in _FAST]
    if scores >= _MANY_CLASSES:  # LightGBM grows a tree per class in every round.
        chosen.sort(key=lambda member: member.algorithm != "averaged_network")
        chosen.sort(key=lambda member: member.algorithm == "lightgbm")
    return chosen


def _all_members(rows: int, scores: int) -> list[Member]:
    large = rows > 12_000
    # Every tree is walked in every prediction, so their number is bounded.
    rounds = max(60, min(1500 if large else 600, 1500 // scores))
    rate = round(min(0.2, max(0.04 if large else 0.06, 24 / rounds)), 3)

    def member(name: str, algorithm: str, preprocessing: str, **params: Any) -> Member:
        return Member(name=name, algorithm=algorithm, preprocessing=preprocessing, params=params)

    def lightgbm(name: str, preprocessing: str, leaves: int, **params: Any) -> Member:
        shared = {
            "n_estimators": rounds,
            "early_stopping": True,
            "learning_rate": rate,
            "num_leaves": leaves * (4 if rows > 200_000 else 2 if large else 1),
            "max_delta_step": 2,
            "min_data_per_group": 20,
            "cat_smooth": 20,
            "reg_lambda": 1 if large else 0.2,
            "min_child_samples": 5 if large else 3,
        }
        return member(name, "lightgbm", preprocessing, **shared | params)

    def network(name: str, preprocessing: str, **params: Any) -> Member:
        batch_size = 256 if large else 64 if rows > 1500 else 32
        rounds = 200 + rows // 2000
        return member(
            name,
            "averaged_network",
            preprocessing,
            batch_size=batch_size,
            max_iter=rounds,
            **params,
        )

    sampling = {"colsample_bytree": 0.45, "subsample": 1 if large else 0.8}
    boosted = lightgbm("boosted_trees", "native", 8, max_bin=1023 if large else 255, **sampling)
    paired = lightgbm(
        "paired_trees", "engineered", 16, extra_trees=True, colsample_bynode=0.5 if large else 0.3
    )
    whitened = network(
        "whitened_network",
        "robust",
        whitening=0.5,
        dropout=0.2,
        learning_rate=0.006,
        weight_decay=0.3,
    )
    splined = (
        network("network", "splines", hidden_layer_sizes=[64, 64], dropout=0.2)
        if large
        else network(
            "network", "splines", hidden_layer_sizes=[64, 64], dropout=0.3, weight_decay=0.5
        )
    )
    return [
        boosted,
        paired,
        splined if large else whitened,
        member(
            "symmetric_trees",
            "symmetric_boosting",
            "ordinal",
            n_estimators=800,
            learning_rate=0.06,
            max_bin=200 if large else 64,
        ),
        member("focused_kernel", "kernel_logistic", "quantile", focus=1, gamma=3),
        whitened if large else splined,
        member("logistic", "tuned_logistic", "splines", focus=0.5),
        member(
            "whitened_kernel", "kernel_logistic", "robust", kernel="rbf", gamma=0.25, whitening=0.7
        ),
        lightgbm("random_trees", "native", 24, extra_trees=True, colsample_bytree=0.6),
        network("quantile_network", "quantile", whitening=0.6, dropout=0.25),
        lightgbm("deep_paired_trees", "engineered", 20, min_child_samples=20, **sampling),
        lightgbm("ordinal_trees", "ordinal", 8, colsample_bynode=0.2, max_bin=1023, random_state=1),
        network("wide_network", "splines", hidden_layer_sizes=[256, 128], dropout=0.3),
        member("broad_kernel", "kernel_logistic", "quantile", focus=0.5, landmarks=1000),
    ]
