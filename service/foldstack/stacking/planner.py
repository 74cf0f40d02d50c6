"""The presets that adapt: fitting a portfolio, in order, for as long as the deadline allows."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from foldstack.contracts.base import Notice
from foldstack.contracts.recipes import Member, Recipe
from foldstack.errors import TrainingFailed
from foldstack.stacking.cross_fit import Fitted, Level
from foldstack.stacking.head import Head, fit_head
from foldstack.stacking.recipes import Blueprint, overlay, plan_member
from foldstack.stacking.rows import Rows

_BOOSTING = {"n_estimators": 2000, "early_stopping": True}
_FAST = [
    Member(algorithm="logistic_regression", preprocessing="robust", max_rows=50_000),
    Member(algorithm="lightgbm", params=_BOOSTING | {"num_leaves": 16}),
]
_AUTO = [*_FAST, Member(algorithm="averaged_network")]


def with_scheme(blueprint: Blueprint, rows: Rows, deadline: float, width: int) -> Blueprint:
    chosen = Recipe(folds=5, final_fit="average_folds" if rows.times is None else "refit")
    return replace(blueprint, recipe=overlay(chosen, blueprint.recipe))


def fit_portfolio(
    blueprint: Blueprint, level: Level, deadline: float, progress: Callable[[float, str], None]
) -> tuple[list[Fitted], list[Notice]]:
    portfolio = _FAST if blueprint.recipe.preset == "fast" else _AUTO
    turns = math.ceil(len(level.folds) / level.pool.width)
    members, warnings = [], []
    for number, member in enumerate(portfolio):
        progress(0.95 * number / len(portfolio), f"fitting {member.algorithm}")
        seconds = 0.7 * (deadline - time.monotonic()) / (len(portfolio) - number) / turns
        (result,) = level.fit([plan_member(member)], seconds_per_task=seconds)
        if isinstance(result, TrainingFailed):
            warnings.append(Notice(code="member_dropped", message=str(result)))
        else:
            members.append(result)
    if not members:
        raise TrainingFailed(warnings[0].message)
    return members, warnings


def prune(
    blueprint: Blueprint, level: Level, members: list[Fitted], head: Head
) -> tuple[list[Fitted], Head]:
    weights = head.combiner.weights
    if weights is None or head.layers or weights.all() or not weights.any():
        return members, head
    kept = [member for member, weight in zip(members, weights, strict=True) if weight]
    # The pruning saw every row, so the score from before it is the honest one.
    return kept, replace(fit_head(blueprint, level, kept), probabilities=head.probabilities)
