"""The output that predicts the size of each row's error, for the tasks that need one."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from foldstack.anonymity import blurred_ends
from foldstack.arrays import Matrix
from foldstack.data.columns.category import UNSEEN_CATEGORY
from foldstack.evaluation.dataset.data import TrainingData, periods_of, sample
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node, Program, flatten, merge, splice
from foldstack.runtime.stack import StackGraphs
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.training.preprocessing.steps import Steps, Transform, selection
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
    """Add the spread. It is learnt from the stack's out-of-fold errors, and then widened."""
    rows, member = fitter.rows, fitter.rows.task.spread_member
    if member is None:
        return upper
    assert upper.combiner.canary_outputs is not None
    # Learning a text's words again would cost as much as a member does.
    columns = [
        at for at in rows.columns_of("number", "category", "datetime") if _is_steady(rows, at)
    ]
    scored = rows.without_columns().take(upper.scored)
    task, errors = rows.task.of_errors(upper.outputs, scored.targets)
    errors_rows = replace(
        scored,
        matrix=np.hstack([upper.outputs, rows.matrix.take(columns, 1)[upper.scored]]),
        kinds=["member_output", *(rows.kinds[at] for at in columns)],
        targets=errors,
        task=task,
    )
    canary = np.hstack([upper.combiner.canary_outputs, fitter.canary.take(columns, 1)])
    folds = covering_folds(errors_rows, SPREAD_FOLDS, fitter.seed) or k_folds(
        replace(errors_rows, groups=None, times=None), SPREAD_FOLDS, fitter.seed
    )
    above = CrossFitter(errors_rows, folds, canary, fitter.seed, False, fitter.pool, True)
    (spread,) = above.fit_all([make_member_spec(member, task)])
    outputs = np.hstack([upper.outputs, spread.out_of_fold])

    values = Program(StackGraphs({m.spec.name: m.graph for m in members}, upper.graph).as_one())
    reach = rows.task.reach(outputs, scored.held_out_truth)
    widening = _widening(rows, values, reach, float(spread.out_of_fold.mean()))
    inputs = [Node() for _ in range(1 + len(members))]
    value = splice(upper.graph, inputs)
    features = [value, selection(len(rows.kinds), columns).after(inputs[0])] if columns else [value]
    both = [value, splice(spread.graph, [merge("join", features)])]
    on_canary = [upper.combiner.canary_outputs, Program(spread.graph)(canary)]
    return replace(
        upper,
        graph=flatten(widening.after(merge("join", [inputs[0], *both])), inputs),
        combiner=replace(
            upper.combiner, canary_outputs=widening(np.hstack([fitter.canary, *on_canary]))
        ),
        outputs=outputs,
    )


def _is_steady(rows: TrainingData, at: int) -> bool:
    """Tell whether a column is alike in all periods. Any other would only tell which one erred."""
    if rows.times is None:
        return True
    some = slice(None, None, 1 + len(rows) // _ROWS_TO_COMPARE)
    ranks = rankdata(np.nan_to_num(rows.matrix[some, at], nan=-np.inf))
    periods = periods_of(rows.times[some], _PERIODS)
    means = np.bincount(periods, ranks) / np.bincount(periods)
    return bool(means[periods].var() <= _MOST_BETWEEN_PERIODS * ranks.var())


def _widening(rows: TrainingData, values: Program, reach: float, usual: float) -> Transform:
    """Widen the spread for what no out-of-fold error shows: new gaps, and values out of range.

    The transform takes the table, the value and the spread, and gives the last two.
    """
    width = len(rows.kinds)
    steps, spread = Steps.over(width + 2), width + 1
    for at, effect in _effects(rows, values).items():
        column, size = rows.matrix[:, at], _ALLOWANCE * effect / reach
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
    steps.emit(width)
    steps.emit(spread)
    return steps.transform()


def _effects(rows: TrainingData, values: Program) -> dict[int, float]:
    """Return how far the value moves, in nine rows of ten, when each column is missing."""
    chosen = rows.take(sample(rows.strata, _MOST_PROBED_ROWS, 0))
    columns = np.array(rows.columns_of("number", "category", "datetime", "text"), int)
    if len(columns) > _MOST_PROBED_COLUMNS:
        cells = np.nan_to_num(chosen.matrix[:, columns])
        agreement = (chosen.targets - chosen.targets.mean()) @ cells / (cells.std(axis=0) + 1e-300)
        columns = columns[np.argsort(-np.abs(agreement), kind="stable")[:_MOST_PROBED_COLUMNS]]
    some = chosen.matrix[sample(chosen.strata, _PROBES // max(len(columns), 1), 0)]
    usual = values(some, texts=rows.texts)

    def effect(at: int) -> float:
        blanked: Matrix = some.copy()
        blanked[:, at] = np.nan
        return float(np.quantile(abs(values(blanked, texts=rows.texts) - usual), DEFAULT_COVERAGE))

    return {at: size for at in columns.tolist() if (size := effect(at))}
