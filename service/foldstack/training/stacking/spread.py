"""A last level, which learns from the stack's errors out of fold how far off each row may be."""

from dataclasses import replace

import numpy as np

from foldstack.runtime.graph import Node, Program, flatten, merge, splice
from foldstack.training.preprocessing.steps import selection
from foldstack.training.stacking.cross_fit import CrossFitter
from foldstack.training.stacking.recipes import make_member_spec
from foldstack.training.stacking.upper_layers import UpperLayers
from foldstack.training.validation.folds import k_folds

FOLDS = 4


def with_spread(upper: UpperLayers, fitter: CrossFitter, member_count: int) -> UpperLayers:
    """The same, with the spread as a further output if the task needs one."""
    rows, member = fitter.rows, fitter.rows.task.spread_member
    if member is None:
        return upper
    assert upper.combiner.canary_outputs is not None
    # Learning a text's words again would cost as much as a member does.
    columns = rows.columns_of("number", "category", "datetime")
    task, errors = rows.task.of_errors(upper.outputs, rows.targets[upper.scored])
    errors_rows = replace(
        rows.without_columns().take(upper.scored),
        matrix=np.hstack([upper.outputs, rows.matrix.take(columns, 1)[upper.scored]]),
        kinds=["member_output", *(rows.kinds[at] for at in columns)],
        targets=errors,
        task=task,
        times=None,  # Folds in time order would leave the earliest errors with no spread.
    )
    canary = np.hstack([upper.combiner.canary_outputs, fitter.canary.take(columns, 1)])
    folds = k_folds(errors_rows, FOLDS, fitter.seed) or k_folds(
        replace(errors_rows, groups=None), FOLDS, fitter.seed
    )
    above = CrossFitter(errors_rows, folds, canary, fitter.seed, False, fitter.pool, True)
    (spread,) = above.fit_all([make_member_spec(member, task)])

    inputs = [Node() for _ in range(1 + member_count)]
    value = splice(upper.graph, inputs)
    features = [value, selection(len(rows.kinds), columns).after(inputs[0])] if columns else [value]
    both = merge("join", [value, splice(spread.graph, [merge("join", features)])])
    on_canary = np.hstack([upper.combiner.canary_outputs, Program(spread.graph)(canary)])
    return replace(
        upper,
        graph=flatten(both, inputs),
        combiner=replace(upper.combiner, canary_outputs=on_canary),
        outputs=np.hstack([upper.outputs, spread.out_of_fold]),
    )
