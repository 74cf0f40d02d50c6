"""How a member answers beyond the rows that it was fitted on.

It sees the clock, and each column with a straight effect, clipped to the training range. The line
is then added for the rest of the way. So trees follow a trend, and networks make none up.
Where the level has shifted, the member learns the targets as they would be at the latest level.
"""

from dataclasses import dataclass, replace

import numpy as np

from foldstack.anonymity import blurred
from foldstack.arrays import Integers, Matrix
from foldstack.data.columns.base import InputKind
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node, merge
from foldstack.training.preprocessing.steps import Steps, Transform
from foldstack.training.preprocessing.trends import clocks_of, trends_of
from foldstack.training.validation.folds import Fold

_MONTH, _MONTH_DAY, _WEEKDAY, _HOUR = 1, 2, 3, 4
# Until a part of the date has come round again, it only tells the periods apart.
_DAYS_FOR_A_PART = {_MONTH: 400, _MONTH_DAY: 90, _WEEKDAY: 10, _HOUR: 1.5}
_MOST_CELLS = 2_000_000
_MOST_FLOORED, _LEAST_SHARE = 0.02, 0.01


@dataclass(frozen=True)
class Extrapolation:
    clip: Transform
    """It gives the table's columns, and then the parts of the clock's date."""
    kinds: list[InputKind]
    lines: Transform | None
    """It gives what each line adds to a row's value."""
    has_a_trend: bool
    """Whether one of the lines is that of the clock."""

    @classmethod
    def for_each(cls, rows: TrainingData, folds: list[Fold]) -> list["Extrapolation | None"]:
        """Fit one for each fold, and one for all the rows that has no trend which no fold tried."""
        fitted = [cls.of(rows, fold.fit, True) for fold in folds]
        was_tried = any(each and each.has_a_trend for each in fitted)
        return [*fitted, cls.of(rows, np.arange(len(rows)), was_tried)]

    @classmethod
    def of(cls, rows: TrainingData, chosen: Integers, may_trend: bool) -> "Extrapolation | None":
        """Fit on the chosen rows. Return None if they have no clock and no straight effect."""
        if rows.clock is None and not rows.task.follows_trends:
            return None
        some = rows.take(chosen[:: 1 + len(chosen) * len(rows.kinds) // _MOST_CELLS])
        clipping, adding = Steps(some.matrix), Steps.over(len(rows.kinds))
        parts = _date_parts(clipping, some)
        # Months that do not repeat would take a shift of the level for a season.
        cycles = (_WEEKDAY, _HOUR, _MONTH) if rows.is_seasonal else (_WEEKDAY, _HOUR)
        seasons = [clipping.values(slot) for part, slot in parts.items() if part in cycles]
        clocks = clocks_of(some)
        slopes, latest_share, levels = trends_of(
            some, np.nan_to_num(np.reshape(seasons, (-1, len(some))).T)
        )
        slopes = {at: slope for at, slope in slopes.items() if may_trend or at != rows.clock}
        for at, direction in rows.monotone.items():
            if (slopes.get(at, 0) > 0) != (direction == "increasing"):
                slopes.pop(at, None)
        if rows.clock is None and not slopes:
            return None
        for at in range(len(rows.kinds)):
            if at not in clocks and at not in slopes:
                clipping.emit(at)
                continue
            values = rows.matrix[chosen, at]
            values = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
            # Later rows get the level of the latest rows together. The very last is mostly luck.
            low, high = np.quantile(blurred(values), [0, 1 - latest_share * (at in clocks)])
            clipping.emit(clipping.add(Step.CLIP, at, a=low, b=high))
            if slope := slopes.get(at):
                beyond = adding.add_excess(at, low, high)
                adding.emit(adding.add(Step.SCALE, beyond, b=1 / slope, c=0))
        has_lines = any(slopes.values())
        if levels is not None and rows.clock is not None and _can_be_taken_off(levels, some):
            has_lines = True
            level = adding.add(Step.CURVE, rows.clock, table=levels.ravel())
            adding.emit(adding.add(Step.SCALE, level, c=0))
        added: list[tuple[int, InputKind]] = [(slot, "number") for slot in parts.values()]
        added += [(parts[part], "category") for part in cycles if part in parts and part != _HOUR]
        if _MONTH in parts and _MONTH_DAY in parts:  # Holidays come on the same day of the year.
            added.append((clipping.add(Step.SUM, parts[_MONTH], parts[_MONTH_DAY], a=31), "number"))
        for slot, _ in added:
            clipping.emit(slot)
        kinds = rows.kinds if rows.clock is None else rows.with_kinds({rows.clock: "number"}).kinds
        lines = adding.transform() if has_lines else None
        return cls(
            clipping.transform(), kinds + [kind for _, kind in added], lines, rows.clock in slopes
        )

    def clipped(self, rows: TrainingData) -> TrainingData:
        """Return the rows as the learner sees them, with the lines taken off their targets."""
        targets = rows.targets
        if self.lines:  # Some losses take no negative target, and some no zero.
            floor = _LEAST_SHARE * targets.min() if targets.min() >= 0 else -np.inf
            targets = np.maximum(targets - self.added(rows.matrix)[:, 0], floor)
        return replace(rows, matrix=self.clip(rows.matrix), kinds=self.kinds, targets=targets)

    def added(self, matrix: Matrix) -> Matrix:
        return self.lines(matrix).sum(axis=1, keepdims=True) if self.lines else np.zeros((1, 1))

    def with_lines(self, outputs: Node, table: Node) -> Node:
        if not self.lines:
            return outputs
        terms = merge("join", [outputs, self.lines.after(table)])
        return terms.dense(np.ones((1 + len(self.lines.categorical), 1)))


def _can_be_taken_off(levels: Matrix, rows: TrainingData) -> bool:
    """Tell whether the levels leave a target that is never negative so, in nearly all rows."""
    left = rows.targets - np.interp(rows.matrix[:, rows.clock], *levels)
    return bool(rows.targets.min() < 0 or (left < 0).mean() < _MOST_FLOORED)


def _date_parts(steps: Steps, rows: TrainingData) -> dict[int, int]:
    if rows.clock is None or rows.kinds[rows.clock] != "datetime":
        return {}
    days = np.fmax.reduce(times := rows.matrix[:, rows.clock]) - np.fmin.reduce(times)
    parts = (part for part, needed in _DAYS_FOR_A_PART.items() if days >= needed)
    slots = {part: steps.add(Step.DATE_PART, rows.clock, a=part) for part in parts}
    return {part: slot for part, slot in slots.items() if np.nanstd(steps.values(slot))}
