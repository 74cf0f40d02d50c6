"""From labelled rows and a blueprint to a stack that is ready to store."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Notice
from foldstack.contracts.recipes import Recipe
from foldstack.errors import InvalidInput
from foldstack.labelled.data import TrainingData, sample
from foldstack.labelled.folds import Fold, holdout, k_folds
from foldstack.runtime.graph import Program
from foldstack.runtime.stored import Canary
from foldstack.search import planner
from foldstack.search.pruning import prune
from foldstack.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.stacking.pool import Pool
from foldstack.stacking.recipes import StackSpec
from foldstack.stacking.upper_layers import UpperLayers, fit_upper_layers
from foldstack.tables.encoding import UNSEEN_CATEGORY
from foldstack.training.thresholds import Goal, tune_decision

Progress = Callable[[float, str], None]

_CANARY_ROWS = 12
_ROWS_FOR_INFLUENCE = 2000


@dataclass
class Assignment:
    rows: TrainingData
    stack_spec: StackSpec
    seed: int
    goal: Goal
    deadline: float = math.inf
    """When the stack must be in hand, by `time.monotonic`. Only `auto` and `fast` heed it."""
    ready: Sequence[FittedMember] = ()
    """Members fitted earlier on these rows and folds, which need no fitting again."""
    added_rows: TrainingData | None = None
    """Rows that no member has seen, for the combiner alone."""


@dataclass
class TrainedStack:
    stored: dict[str, Any]
    recipe: Recipe
    canary: Canary
    out_of_fold: dict[str, Matrix]
    """Each member's probabilities for the assignment's own rows."""
    weights: dict[str, float]
    scored: TrainingData
    """The rows that the following were predicted for, by fits that had not seen them."""
    probabilities: Matrix
    choices: Integers
    member_probabilities: list[Matrix]
    warnings: list[Notice] = field(default_factory=list)


def train_stack(assignment: Assignment, pool: Pool, progress: Progress) -> TrainedStack:
    rows, stack_spec = assignment.rows, assignment.stack_spec
    stack_spec = planner.with_scheme(stack_spec, rows, assignment.deadline, pool.width)
    fitter = CrossFitter(
        rows,
        member_folds(stack_spec.recipe, rows, assignment.seed),
        canary_rows(rows),
        assignment.seed,
        stack_spec.recipe.final_fit == "refit",
        pool,
    )
    warnings: list[Notice] = []
    if stack_spec.members is None:
        portfolio = planner.Planner(stack_spec, fitter, assignment.deadline)
        portfolio.run(progress)
        members, warnings = portfolio.members, portfolio.warnings
    else:
        ready = {each.spec.name: each for each in assignment.ready}
        new = [spec for spec in stack_spec.members if spec.name not in ready]
        progress(0, "fitting members")
        fitted = fitter.fit_all(new, lambda share: progress(0.95 * share, "fitting members"))
        ready |= {each.spec.name: each for each in fitted}
        members = [ready[spec.name] for spec in stack_spec.members]

    progress(0.95, "fitting the combiner")
    if assignment.added_rows is not None:
        fitter, members = _with_rows_added(fitter, members, assignment.added_rows)
    upper = fit_upper_layers(stack_spec, fitter, members)
    if stack_spec.members is None:
        members, upper = prune(stack_spec, fitter, members, upper)

    scored = replace(fitter.rows, matrix=fitter.rows.matrix[:, :0]).take(upper.scored)
    decision, choices = tune_decision(assignment.goal, upper.probabilities, scored, assignment.seed)
    assert upper.combiner.canary_probabilities is not None
    return TrainedStack(
        stored={
            "members": [{"name": each.spec.name, "graph": each.graph} for each in members],
            "head": upper.graph,
            "decision": decision,
        },
        recipe=stack_spec.resolved([m.spec for m in members], upper.layers, upper.combiner.spec),
        canary=Canary(
            rows=np.where(np.isnan(fitter.canary), None, fitter.canary).tolist(),  # type: ignore[call-overload]
            probabilities=upper.combiner.canary_probabilities.tolist(),
        ),
        out_of_fold={each.spec.name: each.out_of_fold[: len(rows)] for each in members},
        weights=_member_weights(fitter, members, upper),
        scored=scored,
        probabilities=upper.probabilities,
        choices=choices,
        member_probabilities=[each.out_of_fold[upper.scored] for each in members],
        warnings=warnings,
    )


def member_folds(recipe: Recipe, rows: TrainingData, seed: int) -> list[Fold]:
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


def canary_rows(rows: TrainingData) -> Matrix:
    """Some training rows, one with every value missing and one with unseen categories."""
    canary = rows.matrix[np.linspace(0, len(rows) - 1, _CANARY_ROWS).astype(int)]
    canary[-1] = np.nan
    canary[-2, rows.columns_of("category")] = UNSEEN_CATEGORY
    return canary


def _with_rows_added(
    fitter: CrossFitter, members: list[FittedMember], added: TrainingData
) -> tuple[CrossFitter, list[FittedMember]]:
    extended = [
        replace(m, out_of_fold=np.vstack([m.out_of_fold, Program(m.graph).in_blocks(added.matrix)]))
        for m in members
    ]
    return replace(fitter, rows=fitter.rows.followed_by(added)), extended


def _member_weights(
    fitter: CrossFitter, members: list[FittedMember], upper: UpperLayers
) -> dict[str, float]:
    """The combiner's own weights, or else how far the answer moves when a member falls silent."""
    weights = None if upper.layers else upper.combiner.weights
    if weights is None:
        chosen = upper.scored[sample(fitter.rows.labels[upper.scored], _ROWS_FOR_INFLUENCE, 0)]
        program, table = Program(upper.graph), fitter.rows.matrix[chosen]
        outputs = [each.out_of_fold[chosen] for each in members]
        answer = program(table, *outputs)
        weights = np.empty(len(members))
        for at, output in enumerate(outputs):
            silent = np.zeros_like(output) + output.mean(axis=0)
            changed = program(table, *outputs[:at], silent, *outputs[at + 1 :])
            weights[at] = np.abs(changed - answer).mean()
    shares = weights / (weights.sum() or 1)
    return {each.spec.name: float(share) for each, share in zip(members, shares, strict=True)}
