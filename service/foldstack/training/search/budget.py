"""Cutting a member down to the time that it may have."""

from dataclasses import replace

from foldstack.training.learners.cost import Cost
from foldstack.training.preprocessing.size import FoldSize
from foldstack.training.stacking.fold_fit import MemberSpec

# Each running fit holds a few copies of its features.
_MOST_FEATURE_CELLS = 20_000_000
_TERMS_PER_CELL = 2
_FEWEST_ROWS = 1000
_FEWEST_ROWS_PER_OUTPUT = 20
_SMALLEST_USEFUL_SAMPLE = 40  # One row in so many.
_SHRINKAGE = 0.8


def estimate(spec: MemberSpec, size: FoldSize) -> Cost:
    """Of one fold, with its preprocessing."""
    rows = min(size.rows, spec.max_rows or size.rows)
    cost = spec.learner.cost(size, rows, size.features(spec.preprocessing))
    return replace(cost, fixed=cost.fixed + size.seconds(spec.preprocessing, rows))


def cut_to_fit(
    spec: MemberSpec, size: FoldSize, seconds: float, must: bool = False
) -> MemberSpec | None:
    """The member on as many rows as the time allows, or None if too few would be left."""
    useful = 0 if must else size.rows // _SMALLEST_USEFUL_SAMPLE
    fewest_rows = min(size.rows, max(_FEWEST_ROWS, _FEWEST_ROWS_PER_OUTPUT * size.outputs, useful))
    cells_per_row = spec.learner.cells_per_row(size.features(spec.preprocessing))
    cells_per_row += spec.learner.takes_sparse * size.terms // _TERMS_PER_CELL
    rows = min(size.rows, max(fewest_rows, _MOST_FEATURE_CELLS // cells_per_row))
    while estimate(replace(spec, max_rows=rows), size).least > seconds:
        if rows == fewest_rows:
            if must:
                break
            return None
        rows = max(fewest_rows, int(rows * _SHRINKAGE))
    spec = replace(spec, max_rows=rows if rows < size.rows else None)
    cost = estimate(spec, size)
    affordable_rounds = max(1.0, (seconds - cost.fixed) / cost.per_round)
    return replace(spec, learner=spec.learner.hurried(affordable_rounds))
