"""The `features` operator: encoders and scalers, as a table of small steps.

A row's slots begin as its input columns, and each step appends one. `steps` has a line of
(kind, first slot, second slot, table start, table stop) per step and `constants` has its a, b, c.
`outputs` picks the slots that come out.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.runtime.checks import ANY, SOME, Operands, all_below, require
from foldstack.runtime.compiled import (
    INDICES,
    INTEGER,
    MATRIX,
    NUMBER,
    VECTOR,
    filled,
    given,
    kernel,
)


class Step(IntEnum):
    """The kinds of step, on the slots x and y. A missing x gives a missing result unless stated."""

    SCALE = 0
    """(x - a) / b, where a missing x counts as c."""
    EQUALS = 1
    """1 if x is a, else 0."""
    IS_MISSING = 2
    RAMP = 3
    """SCALE, clipped to the range from 0 to 1."""
    LOOKUP = 4
    """table[x]; a if x is outside the table, and b if it is missing."""
    CURVE = 5
    """Linear interpolation between points. The table holds their x values, then their y."""
    SQUASH = 6
    """x / sqrt(1 + (x / a)^2)."""
    LOG = 7
    """log(max(x, a))."""
    SUM = 8
    """a x + b y."""
    PRODUCT = 9
    RATIO = 10
    """x / y, missing where y is 0."""
    DATE_PART = 11
    """The year, month, day of the month, weekday or hour of the date x, for a from 0 to 4."""
    FIND = 12
    """The position of x in the ascending table, or -1."""
    NEAR = 13
    """FIND, which also accepts the nearest value within a relative tolerance of a."""
    CLIP = 14
    """x, clipped to the range from a to b."""
    HYPOT = 15
    """sqrt(x^2 + (b y)^2), where a missing y counts as 0."""
    BETWEEN = 16
    """The table at the fractional position x, interpolated linearly. Its ends hold beyond it."""


READS_TWO_SLOTS = {Step.SUM, Step.PRODUCT, Step.RATIO, Step.HYPOT}


class Features:
    def __init__(self, steps: Integers, constants: Matrix, tables: Vector, outputs: Integers):
        self._arrays = steps, constants, tables, outputs

    def __call__(self, rows: Matrix) -> Matrix:
        return _transform(rows, *self._arrays)


def needed_slots(width: int, steps: Sequence[Sequence[Any]], outputs: ArrayLike) -> Mask:
    """Mark the slots that the outputs depend on. A step begins with its kind and its two slots."""
    needed = np.zeros(width + len(steps), bool)
    needed[np.asarray(outputs)] = True
    for slot, (kind, x, y, *_) in reversed(list(enumerate(steps, width))):
        if needed[slot]:
            needed[x] = needed[y if kind in READS_TWO_SLOTS else x] = True
    return needed


def check_features(operands: Operands) -> int:
    steps = operands.array("steps", np.int64, ANY, 5)
    operands.floats("constants", len(steps), 3)
    tables = operands.floats("tables", ANY)
    kinds, first_slots, second_slots, starts, stops = steps.T
    require(all_below(kinds, len(Step)), "`steps` holds an unknown kind")
    own_slots = operands.width + np.arange(len(steps))
    require(
        all_below(first_slots, own_slots) and all_below(second_slots, own_slots),
        "`steps` must read only slots that are already filled",
    )
    require(
        all_below(stops, len(tables) + 1) and all_below(starts, stops + 1),
        "`steps` holds a range that is not within `tables`",
    )
    curve_lengths = (stops - starts)[kinds == Step.CURVE]
    require(
        ((curve_lengths >= 4) & (curve_lengths % 2 == 0)).all(),
        "a curve needs two or more points, each with an x and a y",
    )
    require(
        ((stops - starts)[kinds == Step.BETWEEN] >= 2).all(), "a table needs two or more values"
    )
    return len(operands.indices("outputs", SOME, below=operands.width + len(steps)))


@kernel(NUMBER, NUMBER)
def _date_part(days: float, part: float) -> float:
    if not abs(days) < 1e8:
        return np.nan
    day = int(np.floor(days))
    if part == 3:
        return (day + 3) % 7  # 1 January 1970 was a Thursday, and Monday is 0.
    if part == 4:
        return np.floor((days - day) * 24 + 1e-7)
    # Years that begin in March put each leap day last. Four centuries have 146,097 days.
    centuries, within = divmod(4 * (day + 719_468) + 3, 146_097)
    years, within = divmod(within | 3, 1461)
    months, within = divmod(5 * (within // 4) + 2, 153)
    if part == 0:
        return 100 * centuries + years + (months >= 10)
    return (months + 2) % 12 + 1 if part == 1 else within // 5 + 1


@kernel(VECTOR, INTEGER, INTEGER, NUMBER)
def last_at_most(tables: Vector, start: int, count: int, x: float) -> int:
    """Search `count` ascending values without a branch. If all are above x, return `start`."""
    while count > 1:
        half = count >> 1
        start += half * (tables[np.uint64(start + half)] <= x)
        count -= half
    return start


@kernel(VECTOR, INTEGER, NUMBER)
def _between(tables: Vector, at: int, share: float) -> float:
    return tables[np.uint64(at)] * (1 - share) + tables[np.uint64(at + 1)] * share


@kernel(VECTOR, INTEGER, INTEGER, NUMBER, NUMBER)
def _position(tables: Vector, start: int, stop: int, x: float, tolerance: float) -> float:
    at = last_at_most(tables, start, stop - start, x)
    if at + 1 < stop and not x - tables[at] < tables[at + 1] - x:
        at += 1
    return float(at - start) if at < stop and abs(tables[at] - x) <= tolerance else -1.0


@kernel(filled("float64", 1), INTEGER, given("int64", 2), MATRIX, VECTOR)
def run_steps(
    slots: Vector, first: int, steps: Integers, constants: Matrix, tables: Vector
) -> None:
    """Fill one row's slots from `first` on."""
    for at in range(len(steps)):
        kind, x = steps[at, 0], slots[np.uint64(steps[at, 1])]
        a, b = constants[at, 0], constants[at, 1]
        if kind == Step.EQUALS:
            slots[np.uint64(first + at)] = x == a
            continue
        start, stop = steps[at, 3], steps[at, 4]
        if kind == Step.SCALE or kind == Step.RAMP:
            value = ((constants[at, 2] if np.isnan(x) else x) - a) / b
            if kind == Step.RAMP:
                value = 0.0 if value < 0 else 1.0 if value > 1 else value
        elif kind == Step.IS_MISSING:
            value = 1.0 if np.isnan(x) else 0.0
        elif kind == Step.LOOKUP:
            value = tables[start + int(x)] if 0 <= x < stop - start else b if np.isnan(x) else a
        elif np.isnan(x):
            value = x
        elif kind == Step.BETWEEN:
            position = min(max(x, 0.0), stop - start - 1)
            below = min(int(position), stop - start - 2)
            value = _between(tables, start + below, position - below)
        elif kind == Step.CURVE:
            points = (stop - start) >> 1
            low = last_at_most(tables, start, points - 1, x)
            left, right = tables[np.uint64(low)], tables[np.uint64(low + 1)]
            value = _between(tables, low + points, min(max((x - left) / (right - left), 0.0), 1.0))
        elif kind == Step.FIND or kind == Step.NEAR:
            value = _position(tables, start, stop, x, a * abs(x) if kind == Step.NEAR else 0.0)
        elif kind == Step.SQUASH:
            value = x / np.sqrt(1 + (x / a) ** 2)
        elif kind == Step.LOG:
            value = np.log(max(x, a))
        elif kind == Step.CLIP:
            value = min(max(x, a), b)
        elif kind == Step.DATE_PART:
            value = _date_part(x, a)
        else:
            y = slots[np.uint64(steps[at, 2])]
            if kind == Step.SUM:
                value = a * x + b * y
            elif kind == Step.PRODUCT:
                value = x * y
            elif kind == Step.HYPOT:
                value = np.sqrt(x**2 + (b * y) ** 2) if abs(y) > 0 else abs(x)
            else:
                value = x / y if y != 0 else np.nan
        slots[np.uint64(first + at)] = (
            np.copysign(LARGEST_NUMBER, value) if abs(value) > LARGEST_NUMBER else value
        )


@kernel(MATRIX, given("int64", 2), MATRIX, VECTOR, INDICES)
def _transform(
    rows: Matrix, steps: Integers, constants: Matrix, tables: Vector, outputs: Integers
) -> Matrix:
    count, width = rows.shape
    result = np.empty((count, len(outputs)))
    slots = np.empty(width + len(steps))
    for row in range(count):
        for at in range(width):
            slots[at] = rows[row, at]
        run_steps(slots, width, steps, constants, tables)
        for at in range(len(outputs)):
            result[row, at] = slots[np.uint64(outputs[at])]
    return result
