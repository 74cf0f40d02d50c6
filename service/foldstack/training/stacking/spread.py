"""The output that predicts the size of each row's error, for the tasks that need one."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from foldstack.anonymity import blurred_ends
from foldstack.arrays import Matrix, Vector
from foldstack.data.columns.category import UNSEEN_CATEGORY
from foldstack.evaluation.dataset.data import TrainingData, periods_of, sample
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Graph, Node, Program, flatten, merge, splice
from foldstack.runtime.stack import StackGraphs
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.tasks.target import Part
from foldstack.tasks.task import Task
from foldstack.training.preprocessing.steps import Steps, selection
from foldstack.training.stacking.cross_fit import CrossFitter, FittedMember
from foldstack.training.stacking.recipes import make_member_spec
from foldstack.training.stacking.upper_layers import UpperLayers
from foldstack.training.validation.folds import covering_folds, k_folds

SPREAD_FOLDS = 4
MARGIN_OF_A_RANGE = 0.25
"""A number counts as outside the training range from this share of that range beyond it."""
_PROBES, _MOST_PROBED_COLUMNS, _MOST_PROBED_ROWS = 3000, 100, 300
_GAPS_TO_LEARN_FROM = 20
_ROWS_TO_COMPARE, _PERIODS, _MOST_BETWEEN_PERIODS = 5000, 12, 0.1
# The reach differs between the sides and the values, and a sample measures the effects.
_ALLOWANCE = 1.25
# A whole range beyond the training rows, this share of a column's effect is in doubt.
_DOUBT_PER_RANGE = 0.5
# The folds were scored this far ahead on average, as a share of the time that the rows span.
_USUAL_DISTANCE = 0.25


def with_spread(
    upper: UpperLayers, fitter: CrossFitter, members: list[FittedMember]
) -> UpperLayers:
    """Add each amount's spread. It is learnt from the out-of-fold errors, and then widened."""
    rows, on_canary = fitter.rows, upper.combiner.canary_outputs
    if not (heads := [(task, part) for task, part in rows.task.heads if task.spread_member]):
        return upper
    assert on_canary is not None
    # Learning a text's words again would cost as much as a member does.
    columns = [
        at for at in rows.columns_of("number", "category", "datetime") if _is_steady(rows, at)
    ]
    values = Program(StackGraphs({m.spec.name: m.graph for m in members}, upper.graph).as_one())
    effects, width = _effects(rows, values), len(rows.kinds)
    inputs = [Node() for _ in range(1 + len(members))]
    combined = splice(upper.graph, inputs)
    steady = [selection(width, columns).after(inputs[0])] if columns else []
    scored, table = (
        rows.without_columns().take(upper.scored),
        rows.matrix.take(columns, 1)[upper.scored],
    )
    kinds = [rows.kinds[at] for at in columns]
    steps = Steps.over(width + rows.task.outputs + len(heads))
    for at in range(rows.task.outputs):
        steps.emit(width + at)
    nodes, outputs, canaries = [inputs[0], combined], [upper.outputs], [fitter.canary, on_canary]
    for number, (task, part) in enumerate(heads):
        features = np.hstack([part.outputs_of(upper.outputs), table])
        canary = np.hstack([part.outputs_of(on_canary), fitter.canary.take(columns, 1)])
        own = replace(scored, matrix=features, kinds=["member_output", *kinds])
        graph, spreads, reach = _learnt(replace(fitter, canary=canary), own, task, part)
        value = selection(rows.task.outputs, part.outputs[:1]).after(combined)
        nodes.append(splice(graph, [merge("join", [value, *steady])]))
        outputs.append(spreads)
        canaries.append(Program(graph)(canary))
        sizes = {at: _ALLOWANCE * e[part.outputs[0]] / reach for at, e in effects.items()}
        slot = width + rows.task.outputs + number
        steps.emit(_widened(steps, slot, rows, sizes, float(spreads.mean())))
    widening = steps.transform()
    return replace(
        upper,
        graph=flatten(widening.after(merge("join", nodes)), inputs),
        combiner=replace(upper.combiner, canary_outputs=widening(np.hstack(canaries))),
        outputs=np.hstack(outputs),
    )


def _learnt(
    fitter: CrossFitter, scored: TrainingData, head: Task, part: Part
) -> tuple[Graph, Matrix, float]:
    """Return a head's spread as a graph and out of fold, and how many spreads an interval takes.

    The first column of `scored` is the stack's value.
    """
    assert head.spread_member is not None
    rows, known = scored.of_part(head, part)
    task, errors = head.of_errors(rows.matrix[:, :1], rows.targets)
    errors_rows = replace(rows, targets=errors, task=task)
    folds = covering_folds(errors_rows, SPREAD_FOLDS, fitter.seed) or k_folds(
        replace(errors_rows, groups=None, times=None), SPREAD_FOLDS, fitter.seed
    )
    above = CrossFitter(errors_rows, folds, fitter.canary, fitter.seed, False, fitter.pool, True)
    (spread,) = above.fit_all([make_member_spec(head.spread_member, task)])
    spreads, others = np.empty((len(scored), 1)), np.delete(np.arange(len(scored)), known)
    spreads[known], spreads[others] = (
        spread.out_of_fold,
        Program(spread.graph).in_blocks(scored.matrix[others]),
    )
    reach = head.reach(np.hstack([rows.matrix[:, :1], spread.out_of_fold]), rows.held_out_truth)
    return spread.graph, spreads, reach


def _is_steady(rows: TrainingData, at: int) -> bool:
    """Tell whether a column is alike in all periods. Any other would only tell which one erred."""
    if rows.times is None:
        return True
    some = slice(None, None, 1 + len(rows) // _ROWS_TO_COMPARE)
    ranks = rankdata(np.nan_to_num(rows.matrix[some, at], nan=-np.inf))
    periods = periods_of(rows.times[some], _PERIODS)
    means = np.bincount(periods, ranks) / np.bincount(periods)
    return bool(means[periods].var() <= _MOST_BETWEEN_PERIODS * ranks.var())


def _widened(
    steps: Steps, spread: int, rows: TrainingData, sizes: dict[int, float], usual: float
) -> int:
    """Widen a spread for what no out-of-fold error shows: new gaps, and values out of range."""
    for at, size in ((at, size) for at, size in sizes.items() if size):
        column = rows.matrix[:, at]
        low, high = blurred_ends(column)
        if np.isnan(column).sum() < _GAPS_TO_LEARN_FROM:
            spread = steps.add(Step.HYPOT, spread, steps.add(Step.IS_MISSING, at), b=size)
        if rows.kinds[at] == "category" and (column < 0).sum() < _GAPS_TO_LEARN_FROM:
            unseen = steps.add(Step.EQUALS, at, a=UNSEEN_CATEGORY)
            spread = steps.add(Step.HYPOT, spread, unseen, b=size)
        elif rows.kinds[at] == "number" and at != rows.clock and high > low:
            rate = _DOUBT_PER_RANGE * size / (high - low)
            margin = MARGIN_OF_A_RANGE * (high - low)
            beyond = steps.add_excess(at, low - margin, high + margin)
            spread = steps.add(Step.HYPOT, spread, beyond, b=rate)
    first, last = (0, 0) if rows.times is None else blurred_ends(rows.times)
    if rows.clock is not None and (span := last - first):
        ahead = steps.add_excess(rows.clock, first, last + _USUAL_DISTANCE * span)
        spread = steps.add(Step.HYPOT, spread, ahead, b=usual / span)
    return spread


def _effects(rows: TrainingData, values: Program) -> dict[int, Vector]:
    """Return how far each output moves, in nine rows of ten, when each column is missing."""
    chosen = rows.take(sample(rows.strata, _MOST_PROBED_ROWS, 0))
    columns = np.array(rows.columns_of("number", "category", "datetime", "text"), int)
    if len(columns) > _MOST_PROBED_COLUMNS:
        cells = np.nan_to_num(chosen.matrix[:, columns])
        signal = rows.task.signals(chosen.targets, 1)[0]
        agreement = (signal - signal.mean()) @ cells / (cells.std(axis=0) + 1e-300)
        columns = columns[np.argsort(-np.abs(agreement), kind="stable")[:_MOST_PROBED_COLUMNS]]
    some = chosen.matrix[sample(chosen.strata, _PROBES // max(len(columns), 1), 0)]
    usual = values(some, texts=rows.texts)

    def effect(at: int) -> Vector:
        blanked: Matrix = some.copy()
        blanked[:, at] = np.nan
        return np.quantile(abs(values(blanked, texts=rows.texts) - usual), DEFAULT_COVERAGE, axis=0)

    return {at: effect(at) for at in columns.tolist()}
