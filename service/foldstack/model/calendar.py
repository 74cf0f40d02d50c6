"""Finding the columns that tell when a row is from, since they move on as time passes."""

import re

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.data.columns.time_of_day import TimeOfDay
from foldstack.data.names import words_of
from foldstack.schemas.models import ModelColumn

_MONTHS = frozenset(
    ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
)
_WEEKDAYS = frozenset(("mon", "tue", "wed", "thu", "fri", "sat", "sun"))
_SPELT_OUT = re.compile(r"(r?uary|ch|il|e|y|ust|t|t?ember|ober|(s|nes|rs|ur)?day)?\.?")
_UNITS = {
    "year|yr": (1900, 2100, 15),
    "quarter|qtr|season": (1, 4, 4),
    "month|mnth|mth": (1, 12, 12),
    "week|wk": (1, 53, 53),
    "day|doy": (1, 366, 366),
    "weekday|dow|day ?of ?(the )?week": (0, 7, 7),
    "hour|hr": (0, 24, 24),
}
"""The lowest and highest value of each unit, and how many different ones a record has at most."""
_AFTER_A_UNIT = "( ?of ?(the )?(year|month|day))?( (number|num|no|nr|name|sin|cos))?"
_OF_THE_TIME = re.compile(r"\b(time|hour|at|time of day)$")
_NOT_NOW = re.compile(r"\b(per|a|each|by|last|past|prev(ious)?|next|this|since|birth|born|built)\b")
_FEWEST_ROWS_AT_A_TIME, _STRAY_CHANGES = 20, 0.01


def is_calendar(column: ModelColumn, cuts: Vector, counts: Integers) -> bool:
    """Tell a part of a date by its values, or by a name that its training histogram bears out."""
    if column.reading and column.reading.has_dates:
        return True
    if any(len(names) > 1 and names <= cycle for cycle, names in _cycles(column)):
        return True
    words = words_of(column.name)
    if column.kind == TimeOfDay.name:
        return bool(_OF_THE_TIME.search(words))
    matches = {unit: re.search(rf"\b({unit}){_AFTER_A_UNIT}$", words) for unit in _UNITS}
    starts = {unit: match.start() for unit, match in matches.items() if match}
    if not starts or _NOT_NOW.search(words):
        return False
    lowest, highest, most = _UNITS[unit := min(starts, key=starts.__getitem__)]
    if not starts[unit]:
        return column.distinct <= highest - lowest + 1
    # A count such as `visits_month` has zeros, or more values than a calendar.
    first_cut = cuts[np.flatnonzero(counts[: len(cuts)])[:1]].sum()
    return column.distinct <= most and (column.kind != "number" or lowest <= first_cut <= highest)


def has_a_whole_cycle(column: ModelColumn) -> bool:
    """Tell whether training had every month or weekday, so that no new name is to be expected."""
    return any(names == cycle for cycle, names in _cycles(column))


def _cycles(column: ModelColumn) -> list[tuple[frozenset[str], set[str]]]:
    names = (each.lower() for each in column.categories or [])
    short = {name[:3] if _SPELT_OUT.fullmatch(name[3:]) else name for name in names}
    return [(_MONTHS, short), (_WEEKDAYS, short)]


def following(clocks: Mask, shuffled: Matrix) -> Mask:
    """Mark the columns that have one value at a time, as a season or an interest rate has."""

    def changes(rows: Matrix) -> Matrix:
        return (rows[1:] != rows[:-1]) & ~np.isnan(rows[1:] + rows[:-1])

    found, by_chance = clocks.copy(), changes(shuffled).sum(axis=0)
    for times in np.floor(shuffled[:, clocks]).T:
        order = np.argsort(times, kind="stable")
        at_one_time = np.diff(times[order]) == 0
        if at_one_time.mean() >= 1 - 1 / _FEWEST_ROWS_AT_A_TIME:
            strays = changes(shuffled[order])[at_one_time].sum(axis=0)
            found |= (strays < _STRAY_CHANGES * by_chance) & (by_chance >= _FEWEST_ROWS_AT_A_TIME)
    return found
