"""From labelled rows and a checked recipe to a stack and its decision."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Notice
from foldstack.contracts.jobs import LearningRequest
from foldstack.contracts.recipes import Recipe
from foldstack.errors import InvalidInput
from foldstack.labelled.data import TrainingData, sample
from foldstack.labelled.folds import Fold, holdout, k_folds
from foldstack.predictor.canary import CANARY_ROWS, Canary, with_awkward_rows
from foldstack.predictor.decisions import Decision
from foldstack.runtime.graph import Program
from foldstack.runtime.stack import StackGraphs
from foldstack.search.planner import Planner
from foldstack.search.pruning import prune
from foldstack.search.scheme import with_scheme
from foldstack.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.stacking.recipes import StackSpec
from foldstack.stacking.upper_layers import UpperLayers, fit_upper_layers
from foldstack.training.context import Context

_ROWS_FOR_INFLUENCE = 2000
_DECISION_FOLDS = 5
_SHARE_OF_THE_MEMBERS = 0.95


@dataclass
class FittedStack:
    graphs: StackGraphs
    decision: Decision
    recipe: Recipe
    canary: Canary
    out_of_fold: dict[str, Matrix]
    """Each member's outputs for the rows that it was cross-fitted on."""
    weights: dict[str, float]
    scored: TrainingData
    """The rows that the following were predicted for, by fits that had not seen them."""
    outputs: Matrix
    choices: Integers
    member_outputs: dict[str, Matrix]
    warnings: list[Notice]


def fit_stack(
    rows: TrainingData,
    spec: StackSpec,
    request: LearningRequest,
    context: Context,
    deadline: float = math.inf,
    ready: Sequence[FittedMember] = (),
    added_rows: TrainingData | None = None,
) -> FittedStack:
    """Only the presets that adapt heed the deadline.

    `ready` members were fitted earlier on these rows and folds. No member has seen `added_rows`,
    which are for the upper layers alone.
    """
    seed, pool = request.seed or 0, context.pool
    spec = with_scheme(spec, rows, deadline - time.monotonic(), pool.width)
    folds, refit = member_folds(spec.recipe, rows, seed), spec.recipe.final_fit == "refit"
    fitter = CrossFitter(rows, folds, canary_rows(rows), seed, refit, pool)
    members, warnings = _members(
        spec, fitter, context.part(0, _SHARE_OF_THE_MEMBERS), deadline, ready
    )

    context.progress(_SHARE_OF_THE_MEMBERS, "fitting the combiner")
    if added_rows is not None:
        fitter, members = _with_rows_added(fitter, members, added_rows)
    upper = fit_upper_layers(spec, fitter, members)
    if spec.members is None:
        members, upper = prune(spec, fitter, members, upper)
    scored = fitter.rows.without_columns().take(upper.scored)
    decision, choices = rows.task.fit_decision(
        request.metric or rows.task.default_metric,
        upper.outputs,
        scored.targets,
        lambda: k_folds(scored, _DECISION_FOLDS, seed),
    )
    assert upper.combiner.canary_outputs is not None
    return FittedStack(
        graphs=StackGraphs({each.spec.name: each.graph for each in members}, upper.graph),
        decision=decision,
        recipe=spec.resolved([m.spec for m in members], upper.layers, upper.combiner.spec),
        canary=Canary.of(fitter.canary, upper.combiner.canary_outputs),
        out_of_fold={each.spec.name: each.out_of_fold[: len(rows)] for each in members},
        weights=_member_weights(fitter, members, upper),
        scored=scored,
        outputs=upper.outputs,
        choices=choices,
        member_outputs={each.spec.name: each.out_of_fold[upper.scored] for each in members},
        warnings=warnings,
    )


def _members(
    spec: StackSpec,
    fitter: CrossFitter,
    context: Context,
    deadline: float,
    ready: Sequence[FittedMember],
) -> tuple[list[FittedMember], list[Notice]]:
    if spec.members is None:
        planner = Planner(spec, fitter, deadline)
        planner.run(context.progress)
        return planner.members, planner.warnings
    by_name = {each.spec.name: each for each in ready}
    new = [member for member in spec.members if member.name not in by_name]
    context.progress(0, "fitting members")
    fitted = fitter.fit_all(new, lambda share: context.progress(share, "fitting members"))
    by_name |= {each.spec.name: each for each in fitted}
    return [by_name[member.name] for member in spec.members], []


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
    some = rows.matrix[np.linspace(0, len(rows) - 1, CANARY_ROWS).astype(int)]
    return with_awkward_rows(some, rows.columns_of("category"))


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
    weights = None if upper.layers else upper.combiner.member_weights
    if weights is None:
        chosen = upper.scored[sample(fitter.rows.strata[upper.scored], _ROWS_FOR_INFLUENCE, 0)]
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
