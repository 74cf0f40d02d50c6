"""A second stack for the rows of a known group, or of the period that the table covers.

Whether rows to come will be of known groups cannot be read from the table, but each row shows it.
So the first stack is validated for new rows, the second for known ones, and a gate picks one.
"""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldstack.anonymity import blurred_ends
from foldstack.arrays import Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.model.canary import Canary
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Graph, Node, Program, flatten, splice
from foldstack.schemas.base import Notice
from foldstack.training.context import Context
from foldstack.training.preprocessing.steps import Steps
from foldstack.training.stack import FittedStack, fit_stack, member_folds
from foldstack.training.stacking.cross_fit import FittedMember
from foldstack.training.stacking.recipes import StackSpec
from foldstack.training.validation.folds import k_folds, of_known_groups, with_periods

_FEWEST_KNOWN_ROWS, _FOLDS = 50, 4
# The share of the time that goes to the stack for new rows.
_SHARE_FOR_LATER_ROWS, _SHARE_FOR_NEW_GROUPS = 0.65, 0.35


def fit_stacks(
    rows: TrainingData,
    spec: StackSpec,
    seed: int,
    context: Context,
    deadline: float,
    ready: Sequence[FittedMember],
    all_rows: TrainingData,
    serves_its_period: bool,
) -> FittedStack:
    """Do what `fit_stack` does, and add the stack for known rows where the table has such rows."""
    known_rows = _as_known(rows, serves_its_period)
    share = _SHARE_FOR_LATER_ROWS if rows.key is None else _SHARE_FOR_NEW_GROUPS
    if known_rows is None:
        share = 1
    halfway = deadline * share + time.monotonic() * (1 - share)
    new = fit_stack(
        rows.without_key(),
        spec,
        seed,
        replace(context.part(0, share), is_awaited=known_rows is not None),
        halfway,
        ready,
        all_rows.without_key(),
    )
    new.rows, new.recipe.known_members = replace(all_rows, periods=new.rows.periods), None
    if known_rows is None:
        return new
    # The resolved recipe has one set of folds and one final fit for both.
    own = replace(spec, members=spec.known_members or spec.members, recipe=new.recipe)
    known = fit_stack(known_rows, own, seed, context.part(share, 1), deadline)
    graph, gate, scales = known.graphs.as_one(), _gate(rows), _scales(new, known)
    if (scales != 1).any():
        graph = flatten(splice(graph, [table := Node()]).dense(np.diag(scales)), [table])
    outputs = np.full_like(new.outputs, np.nan)
    outputs[: len(rows)] = known.outputs * scales
    canary = new.canary.encoded
    is_known = Program(gate)(canary.matrix) > 0
    on_canary = np.where(
        is_known, Program(graph)(canary.matrix, texts=canary.texts), new.canary.outputs
    )
    return replace(
        new,
        graphs=replace(new.graphs, known=graph, gate=gate),
        recipe=new.recipe.model_copy(update={"known_members": known.recipe.members}),
        canary=Canary.of(canary, on_canary),
        warnings=_merged(known.warnings + new.warnings),
        known_outputs=outputs,
    )


def _merged(warnings: list[Notice]) -> list[Notice]:
    """Keep the last warning of each code, but one for each member that was dropped."""
    keyed = {w.message if w.code == "member_dropped" else w.code: w for w in warnings}
    return list(keyed.values())


def known_part(fitted: FittedStack, seed: int) -> FittedStack:
    """Return the second stack's out-of-fold outputs, with the rows as it is scored on them."""
    assert fitted.known_outputs is not None
    rows = replace(fitted.rows, times=None)
    if fitted.rows.key is not None:
        split = _with_groups_split(fitted.rows)
        periods = with_periods(split, member_folds(fitted.recipe, split, seed)).periods
        rows = replace(fitted.rows, periods=periods)
    return replace(fitted, rows=rows, outputs=fitted.known_outputs)


def share_of_known_groups(rows: TrainingData) -> float:
    """Return the share of the held-out rows whose group was fitted on, if groups may be split."""
    rows = _with_groups_split(rows)
    folds = k_folds(rows, _FOLDS, 0)
    known = sum(len(fold.held) for fold in of_known_groups(rows, folds))
    return known / max(sum(len(fold.held) for fold in folds), 1)


def _with_groups_split(rows: TrainingData) -> TrainingData:
    return replace(rows, groups=rows.copies, entities=None)


def _as_known(rows: TrainingData, serves_its_period: bool) -> TrainingData | None:
    if rows.key is not None:
        has_enough = share_of_known_groups(rows) * len(rows) >= 2 * _FEWEST_KNOWN_ROWS
        return _with_groups_split(rows) if has_enough else None
    if serves_its_period and rows.clock is not None and rows.entities is None:
        return replace(rows, times=None, clock=None)
    return None


def _gate(rows: TrainingData) -> Graph:
    steps = Steps.over(len(rows.kinds))
    if rows.key is not None:
        codes = rows.matrix[:, rows.key]
        seen = np.bincount(codes[codes >= 0].astype(np.int64)) > 0
        steps.emit(steps.add(Step.LOOKUP, rows.key, a=0, b=0, table=seen.astype(np.float64)))
    else:
        assert rows.clock is not None
        # The last moment is left to the other stack, since more of its rows may be yet to come.
        _, last = blurred_ends(rows.matrix[:, rows.clock])
        steps.emit(steps.add(Step.SCALE, rows.clock, a=last, b=-1, c=last))
    return steps.transform().graph


def _scales(new: FittedStack, known: FittedStack) -> Vector:
    """Return a factor for each known output, such that the same intervals suit both stacks."""
    scales = np.ones(new.outputs.shape[1])
    for task, part in ((task, part) for task, part in new.rows.task.heads if task.spread_member):
        of_new, of_known = (
            task.reach(each.outputs[each.scored], each.scored_rows.held_out_truth)
            for each in (new.of_part(task, part), known.of_part(task, part))
        )
        scales[part.outputs[-1]] = of_known / of_new
    return scales
