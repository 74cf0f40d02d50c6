"""The folds and the final fit, which the presets that adapt leave open."""

import math
from dataclasses import replace

from foldstack.contracts.recipes import Recipe
from foldstack.labelled.data import TrainingData
from foldstack.preprocessing.size import FoldSize
from foldstack.search.budget import estimate
from foldstack.stacking.recipes import StackSpec, make_member_spec, overlay

_FEW_FOLDS, _MANY_FOLDS = 4, 6
_MANY_ROWS = 20_000
_MANY_OUTPUTS = 4
_LEADING_MEMBERS = 4
# The leading members are cut down to fit, so their usual cost may pass the time left by this much.
_OVERBOOKING = 1.5


def with_scheme(spec: StackSpec, rows: TrainingData, seconds: float, threads: int) -> StackSpec:
    """On a small table the mean of six fold models is the more accurate.

    With many rows one refitted model is as good and answers several times as fast, and with many
    classes that speed is needed.
    """
    chosen = Recipe(folds=_FEW_FOLDS, final_fit="average_folds")
    if spec.recipe.preset == "auto":
        size = FoldSize.of(rows, len(rows), len(rows) // _MANY_FOLDS)
        leading = rows.task.portfolio("auto", size.rows)[:_LEADING_MEMBERS]
        per_fold = sum(estimate(make_member_spec(member), size).usual for member in leading)
        if per_fold * math.ceil(_MANY_FOLDS / threads) < _OVERBOOKING * seconds:
            if len(rows) > _MANY_ROWS or rows.task.outputs > _MANY_OUTPUTS:
                chosen.final_fit = "refit"
            if len(rows) <= _MANY_ROWS:
                chosen.folds = _MANY_FOLDS
    if rows.times is not None:  # The early folds have seen too little to be served.
        chosen.final_fit = "refit"
    return replace(spec, recipe=overlay(chosen, spec.recipe))
