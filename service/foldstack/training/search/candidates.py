"""The members that a portfolio is drawn from. They differ in kind more than in tuning, since a
stack gains from members that err on different rows."""

from typing import Any

from foldstack.schemas.recipes import Member

LARGE_ROWS = 12_000
FIRST = "boosted_trees"
"""It is quick, and its rounds tell whether larger trees will pay."""
GENERATING_FIRST = "generating_trees"
"""It is the first with generated features, and so tells what those are worth."""
JOINT_NETWORK, JOINT_TERMS = "shared_network", "focused_linear"
STRAIGHT_LINE = Member(name="straight_line", algorithm="ridge", preprocessing="standard")
"""It joins the portfolio where some column's effect is straight."""


def candidates(large: bool) -> list[Member]:
    """Return the members for a task to adapt. It keeps a `loss` only for a long-tailed target."""

    def member(algorithm: str, preprocessing: str, **params: Any) -> Member:
        return Member(algorithm=algorithm, preprocessing=preprocessing, params=params)

    def lightgbm(preprocessing: str, leaves: int, **params: Any) -> Member:
        shared = {
            "n_estimators": 1500 if large else 600,
            "early_stopping": True,
            "learning_rate": 0.06,
            "num_leaves": leaves * (2 if large else 1),
            "max_delta_step": 2,
            "min_data_per_group": 20,
            "cat_smooth": 20,
            "reg_lambda": 1 if large else 0.2,
            "min_child_samples": 5 if large else 3,
            "max_bin": 1023 if large else 255,
        }
        return member("lightgbm", preprocessing, **shared | params)

    def symmetric(preprocessing: str, **params: Any) -> Member:
        shared = {"n_estimators": 1000, "learning_rate": 0.08, "max_bin": 200 if large else 64}
        return member("symmetric_boosting", preprocessing, **shared | params)

    def network(preprocessing: str, **params: Any) -> Member:
        shared = {"batch_size": 256 if large else 64, "max_iter": 300}
        return member("averaged_network", preprocessing, **shared | params)

    def curved(**params: Any) -> Member:
        return network("robust", **{"curves": 4, "scaling": 6} | params)

    def muon(batch_size: int, **params: Any) -> Member:
        shared = {"optimizer": "muon", "learning_rate": 0.015, "smoothness": 1, **smooth}
        return curved(batch_size=batch_size * (4 if large else 1), **shared | params)

    def generating(plain: Member) -> Member:
        return plain.model_copy(update={"generate_features": True})

    tail: dict[str, Any] = {"loss": "poisson"}
    sampled: dict[str, Any] = {"colsample_bytree": 0.5, "subsample": 1 if large else 0.8}
    random: dict[str, Any] = {"extra_trees": True, "colsample_bynode": 0.5}
    smooth: dict[str, Any] = {"activation": "smooth_relu"}
    eager: dict[str, Any] = {"dropout": 0, "learning_rate": 0.006}
    chosen = {
        FIRST: (first := lightgbm("native", 8, **sampled, **tail)),
        GENERATING_FIRST: generating(first),
        "grouped_trees": lightgbm("grouped", 12, colsample_bytree=0.4, min_child_samples=10),
        "random_grouped_trees": lightgbm("grouped", 24, **random),
        "symmetric_trees": symmetric("ordinal"),
        "shallow_symmetric_trees": symmetric("ordinal", max_depth=4, learning_rate=0.12, **tail),
        "smooth_network": network("robust", scaling=10, whitening=0.4, **eager, **smooth),
        "deep_curved_network": curved(hidden_layer_sizes=[128, 64, 64], **eager, **tail),
        "muon_network": muon(192, hidden_layer_sizes=[96, 64], weight_decay=0.5),
        "deep_muon_network": muon(256, hidden_layer_sizes=[64, 64, 64], curves=3, **tail),
        "linear": member("tuned_logistic", "splines", focus=0.5),
    }
    if large:
        chosen |= {
            "deep_trees": lightgbm("native", 48, colsample_bytree=0.7, min_child_samples=10),
            "paired_trees": lightgbm("engineered", 16, **random),
            "grouped_symmetric_trees": symmetric("grouped", colsample_bytree=0.5, **tail),
            "paired_symmetric_trees": symmetric("engineered", colsample_bytree=0.5),
            "generating_network": generating(
                muon(256, hidden_layer_sizes=[64, 64], weight_decay=0.2, smoothness=1.5, curves=2)
            ),
        }
    else:
        strict: dict[str, Any] = {"dropout": 0.3, "weight_decay": 0.5}
        chosen |= {
            "network": network("splines", hidden_layer_sizes=[64, 64], **strict),
            "strict_curved_network": curved(
                smoothness=1.5, learning_rate=0.008, **strict, **smooth
            ),
            "quantile_kernel": member(
                "kernel_logistic", "quantile", learn_scales=True, landmarks=600, gamma=2
            ),
            "whitened_kernel": member(
                "kernel_logistic", "robust", kernel="rbf", gamma=0.25, whitening=0.7
            ),
            "focused_kernel": member("kernel_logistic", "quantile", focus=1, gamma=3),
            "forest": member(
                "extra_trees", "ordinal", n_estimators=50, max_features=0.5, max_leaf_nodes=2000
            ),
        }
    return [each.model_copy(update={"name": name}) for name, each in chosen.items()]


def joint_candidates(large: bool, has_terms: bool) -> list[Member]:
    """Return the portfolio for several heads. All but LightGBM fit the heads at once."""
    usual = {member.name: member for member in candidates(False) + candidates(large)}

    def like(original: str, name: str = "", **params: Any) -> Member:
        own = usual[original]
        return own.model_copy(update={"name": name or original, "params": own.params | params})

    strict = {"scaling": 15, "learning_rate": 0.006, "dropout": 0.4, "weight_decay": 1}
    network = like("strict_curved_network", JOINT_NETWORK, **strict)
    forest = like("forest", n_estimators=200, max_features=0.6, max_leaf_nodes=None)
    few = [
        network,
        usual["quantile_kernel"],
        forest,
        *(usual[name] for name in (FIRST, GENERATING_FIRST)),
        like("focused_kernel", gamma=6, focus=0.7, landmarks=800),
        like("network", hidden_layer_sizes=[128], dropout=0.5, weight_decay=1.5),
        usual["linear"],
        network.model_copy(update={"name": "generating_network", "generate_features": True}),
        like("symmetric_trees", max_depth=5, max_bin=16, colsample_bytree=0.4, randomness=3),
        *(usual[name] for name in ("muon_network", "deep_curved_network", "random_grouped_trees")),
    ]
    many = [
        like("deep_curved_network", JOINT_NETWORK, dropout=0.1, weight_decay=0.2),
        *(usual[name] for name in (FIRST, "deep_muon_network", GENERATING_FIRST, "grouped_trees")),
        *(
            usual.get(name)
            for name in ("generating_network", "grouped_symmetric_trees", "deep_trees")
        ),
        *(usual[name] for name in ("muon_network", "linear")),
    ]
    terms = Member(name=JOINT_TERMS, algorithm="tuned_logistic", params={"focus": 1})
    return [terms] * has_terms + list(filter(None, many if large else few))


def monotone_candidates(large: bool) -> list[Member]:
    """Return the portfolio under monotone constraints. Networks and kernels cannot keep them."""
    usual = {member.name: member for member in candidates(large)}
    small = usual[FIRST].params | {
        "num_leaves": 8 if large else 4,
        "colsample_bytree": 1,
        "subsample": 0.8,
    }
    return [
        *(usual[name] for name in (FIRST, "linear", "shallow_symmetric_trees")),
        usual[FIRST].model_copy(update={"name": "small_trees", "params": small}),
        Member(name="plain_linear", algorithm="tuned_logistic", preprocessing="robust"),
        *(usual[name] for name in (GENERATING_FIRST, "symmetric_trees", "random_grouped_trees")),
        *(usual[name] for name in ("deep_trees", "grouped_trees") if name in usual),
    ]
