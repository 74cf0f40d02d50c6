"""The folds and the final fit, which the presets that adapt leave open."""

import math
from dataclasses import replace

from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.recipes import Recipe
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.search.budget import estimate
from foldstack.training.search.portfolio import portfolio
from foldstack.training.stacking.recipes import StackSpec, overlay

_FEW_FOLDS, _MANY_FOLDS = 4, 6
_MANY_ROWS = 20_000
_MANY_OUTPUTS = 4
_LEADING_MEMBERS = 4
# The leading members are cut down to fit, so their usual cost may pass the time left by this much.
_OVERBOOKING = 1.5


def with_scheme(
    spec: StackSpec, rows: TrainingData, seconds: float, threads: int, seed: int
) -> StackSpec:
    """On a small table the mean of six fold models is the more accurate.

    With many rows one refitted model is as good and answers several times as fast, and with many
    classes, or a text to read, that speed is needed.
    """
    if spec.recipe.folds and spec.recipe.final_fit:
        return spec
    chosen = Recipe(folds=_FEW_FOLDS, final_fit="average_folds")
    size = FoldSize.of(rows, len(rows), len(rows) // _MANY_FOLDS, seed)
    if spec.recipe.preset == "auto":
        leading = portfolio("auto", rows.task, size)[:_LEADING_MEMBERS]
        per_fold = sum(estimate(member, size).usual for member in leading)
        if per_fold * math.ceil(_MANY_FOLDS / threads) < _OVERBOOKING * seconds:
            if len(rows) > _MANY_ROWS or rows.task.outputs > _MANY_OUTPUTS:
                chosen.final_fit = "refit"
            if len(rows) <= _MANY_ROWS:
                chosen.folds = _MANY_FOLDS
    # In time order the early folds have seen too little to be served.
    if rows.times is not None or size.terms:
        chosen.final_fit = "refit"
    return replace(spec, recipe=overlay(chosen, spec.recipe))
