"""From labelled rows and a blueprint to a stack that is ready to store."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.contracts.recipes import Recipe
from foldstack.errors import InvalidInput
from foldstack.runtime.compiled import Integers, Matrix
from foldstack.runtime.graph import Program
from foldstack.runtime.stored import Canary
from foldstack.stacking import planner
from foldstack.stacking.cross_fit import Fitted, Level
from foldstack.stacking.folds import Fold, holdout, k_folds
from foldstack.stacking.head import Head, fit_head
from foldstack.stacking.objective import Goal, tune_decision
from foldstack.stacking.pool import Pool
from foldstack.stacking.recipes import Blueprint
from foldstack.stacking.rows import Rows, sample
from foldstack.stacking.selection import prune
from foldstack.tables.encoding import UNSEEN_CATEGORY

Progress = Callable[[float, str], None]

_CANARY_ROWS = 12
_ROWS_FOR_INFLUENCE = 2000


@dataclass
class Assignment:
    rows: Rows
    blueprint: Blueprint
    seed: int
    goal: Goal
    deadline: float = math.inf
    """When the stack must be in hand, by `time.monotonic`. Only `auto` and `fast` heed it."""
    ready: Sequence[Fitted] = ()
    """Members fitted earlier on these rows and folds, which need no fitting again."""
    added_rows: Rows | None = None
    """Rows that no member has seen, for the combiner alone."""


@dataclass
class TrainedStack:
    stored: dict[str, Any]
    recipe: Recipe
    canary: Canary
    out_of_fold: dict[str, Matrix]
    """Each member's probabilities for the assignment's own rows."""
    weights: dict[str, float]
    scored: Rows
    """The rows that the following were predicted for, by fits that had not seen them."""
    probabilities: Matrix
    choices: Integers
    member_probabilities: list[Matrix]
    warnings: list[Notice] = field(default_factory=list)


def train_stack(assignment: Assignment, pool: Pool, progress: Progress) -> TrainedStack:
    rows, blueprint = assignment.rows, assignment.blueprint
    blueprint = planner.with_scheme(blueprint, rows, assignment.deadline, pool.width)
    level = Level(
        rows,
        member_folds(blueprint.recipe, rows, assignment.seed),
        canary_rows(rows),
        assignment.seed,
        blueprint.recipe.final_fit == "refit",
        pool,
    )
    warnings: list[Notice] = []
    if blueprint.members is None:
        portfolio = planner.Planner(blueprint, level, assignment.deadline)
        portfolio.run(progress)
        members, warnings = portfolio.members, portfolio.warnings
    else:
        ready = {each.plan.name: each for each in assignment.ready}
        new = [plan for plan in blueprint.members if plan.name not in ready]
        progress(0, "fitting members")
        fitted = level.fit_all(new, lambda share: progress(0.95 * share, "fitting members"))
        ready |= {each.plan.name: each for each in fitted}
        members = [ready[plan.name] for plan in blueprint.members]

    progress(0.95, "fitting the combiner")
    if assignment.added_rows is not None:
        level, members = _with_rows_added(level, members, assignment.added_rows)
    head = fit_head(blueprint, level, members)
    if blueprint.members is None:
        members, head = prune(blueprint, level, members, head)

    scored = replace(level.rows, matrix=level.rows.matrix[:, :0]).take(head.scored)
    decision, choices = tune_decision(assignment.goal, head.probabilities, scored, assignment.seed)
    assert head.combiner.canary_probabilities is not None
    return TrainedStack(
        stored={
            "members": [{"name": each.plan.name, "graph": each.graph} for each in members],
            "head": head.graph,
            "decision": decision,
        },
        recipe=blueprint.resolved([m.plan for m in members], head.layers, head.combiner.plan),
        canary=Canary(
            rows=np.where(np.isnan(level.canary), None, level.canary).tolist(),  # type: ignore[call-overload]
            probabilities=head.combiner.canary_probabilities.tolist(),
        ),
        out_of_fold={each.plan.name: each.out_of_fold[: len(rows)] for each in members},
        weights=_member_weights(level, members, head),
        scored=scored,
        probabilities=head.probabilities,
        choices=choices,
        member_probabilities=[each.out_of_fold[head.scored] for each in members],
        warnings=warnings,
    )


def member_folds(recipe: Recipe, rows: Rows, seed: int) -> list[Fold]:
    if recipe.scheme == "holdout":
        folds = holdout(rows, recipe.holdout_share or 0, seed)
    else:
        folds = k_folds(rows, recipe.folds or 0, seed)
    if not folds:
        raise InvalidInput(
            "The rows cannot be split into a part to fit on and a part to score. That takes "
            "several groups in `group_column`, and several distinct times in `time_column`."
        )
    return folds


def canary_rows(rows: Rows) -> Matrix:
    """Some training rows, one with every value missing and one with unseen categories."""
    canary = rows.matrix[np.linspace(0, len(rows) - 1, _CANARY_ROWS).astype(int)]
    canary[-1] = np.nan
    canary[-2, rows.columns_of("category")] = UNSEEN_CATEGORY
    return canary


def _with_rows_added(
    level: Level, members: list[Fitted], added: Rows
) -> tuple[Level, list[Fitted]]:
    extended = [
        replace(m, out_of_fold=np.vstack([m.out_of_fold, Program(m.graph).in_blocks(added.matrix)]))
        for m in members
    ]
    return replace(level, rows=level.rows.followed_by(added)), extended


def _member_weights(level: Level, members: list[Fitted], head: Head) -> dict[str, float]:
    """The combiner's own weights, or else how far the answer moves when a member falls silent."""
    weights = None if head.layers else head.combiner.weights
    if weights is None:
        chosen = head.scored[sample(level.rows.labels[head.scored], _ROWS_FOR_INFLUENCE, 0)]
        program, table = Program(head.graph), level.rows.matrix[chosen]
        outputs = [each.out_of_fold[chosen] for each in members]
        answer = program(table, *outputs)
        weights = np.empty(len(members))
        for at, output in enumerate(outputs):
            silent = np.zeros_like(output) + output.mean(axis=0)
            changed = program(table, *outputs[:at], silent, *outputs[at + 1 :])
            weights[at] = np.abs(changed - answer).mean()
    shares = weights / (weights.sum() or 1)
    return {each.plan.name: float(share) for each, share in zip(members, shares, strict=True)}
