"""Fitting a search into its time limit: the folds, the final fit, and each member's rows."""

import math
from dataclasses import replace

from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.recipes import Recipe
from foldstack.training.learners.base import JOINT
from foldstack.training.learners.cost import Cost
from foldstack.training.preprocessing.generation import seconds_to_search
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.search.portfolio import portfolio
from foldstack.training.stacking.fold_fit import MemberSpec
from foldstack.training.stacking.recipes import StackSpec, overlay

# Each running fit holds a few copies of its features.
_MOST_FEATURE_CELLS = 20_000_000
_TERMS_PER_CELL = 2
_FEWEST_ROWS = 1000
_FEWEST_ROWS_PER_OUTPUT = 20
_SMALLEST_USEFUL_SAMPLE = 40  # One row in so many.
_SHRINKAGE = 0.8

_FEW_FOLDS, _MANY_FOLDS = 4, 6
_FEW_ROWS, _MANY_ROWS = 4000, 20_000
_MOST_REPEATS, _SHARE_FOR_THE_LEADING = 3, 0.3
_MANY_OUTPUTS = 4
_LEADING_MEMBERS = 4
# The leading members are cut down to fit, so their usual cost may pass the time left by this much.
_OVERBOOKING = 1.5


def estimate(spec: MemberSpec, size: FoldSize) -> Cost:
    """Estimate the cost of fitting one fold, including its preprocessing."""
    rows = min(size.rows, spec.max_rows or size.rows)
    size, searching = size.with_generated(rows) if spec.generates else (size, 0)
    fits = 1 if JOINT[0] in spec.learner.tasks else size.heads
    cost = spec.learner.cost(
        size.of_a_head if fits > 1 else size, rows, size.features(spec.preprocessing)
    )
    cost = replace(cost, fixed=fits * cost.fixed, per_round=fits * cost.per_round)
    return replace(cost, fixed=cost.fixed + searching + size.seconds(spec.preprocessing, rows))


def cut_to_fit(
    spec: MemberSpec, size: FoldSize, seconds: float, must: bool = False
) -> MemberSpec | None:
    """Limit the member's rows to what the time allows. Return None if too few would be left."""
    useful = 0 if must else size.rows // _SMALLEST_USEFUL_SAMPLE
    fewest_rows = min(size.rows, max(_FEWEST_ROWS, _FEWEST_ROWS_PER_OUTPUT * size.outputs, useful))
    cells_per_row = spec.learner.cells_per_row(size.features(spec.preprocessing))
    cells_per_row += spec.learner.takes_sparse * size.terms // _TERMS_PER_CELL
    rows = min(size.rows, max(fewest_rows, _MOST_FEATURE_CELLS // max(cells_per_row, 1)))
    while estimate(replace(spec, max_rows=rows), size).least > seconds:
        if rows == fewest_rows:
            if must:
                break
            return None
        rows = max(fewest_rows, int(rows * _SHRINKAGE))
    spec = replace(spec, max_rows=rows if rows < size.rows else None)
    cost = estimate(spec, size)
    affordable_rounds = max(1.0, (seconds - cost.fixed) / cost.per_round)
    return replace(spec, learner=spec.learner.hurried(affordable_rounds, size))


def with_scheme(
    spec: StackSpec, rows: TrainingData, seconds: float, threads: int, seed: int
) -> StackSpec:
    """Choose the folds and the final fit. On a small table, averaging six folds is most accurate.

    With many rows one refitted model is as good and answers several times as fast, and with many
    classes, or a text to read, that speed is needed.
    """
    if spec.recipe.folds and spec.recipe.final_fit:
        return spec
    chosen = Recipe(folds=_FEW_FOLDS, final_fit="average_folds")
    size = replace(FoldSize.of(rows, len(rows), len(rows) // _MANY_FOLDS, seed), has_generated=True)
    if spec.recipe.preset == "auto":
        leading = portfolio("auto", rows.task, size)[:_LEADING_MEMBERS]
        per_fold = sum(estimate(member, size).usual for member in leading)
        per_fold += seconds_to_search(size.rows, size.quantities)
        if per_fold * math.ceil(_MANY_FOLDS / threads) < _OVERBOOKING * seconds:
            if len(rows) > _MANY_ROWS or rows.task.outputs > _MANY_OUTPUTS:
                chosen.final_fit = "refit"
            if len(rows) <= _MANY_ROWS:
                chosen.folds = _MANY_FOLDS
            if len(rows) <= _FEW_ROWS and rows.times is None and not spec.recipe.folds:
                once = per_fold * math.ceil(_MANY_FOLDS / threads)
                repeats = min(_MOST_REPEATS, int(_SHARE_FOR_THE_LEADING * seconds / once))
                chosen.repeats = repeats if repeats > 1 else None
    # In time order the early folds have seen too little to be served.
    if rows.times is not None or size.terms:
        chosen.final_fit = "refit"
    return replace(spec, recipe=overlay(chosen, spec.recipe))
