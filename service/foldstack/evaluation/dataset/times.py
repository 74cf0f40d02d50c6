"""Reading when each row happened."""

import re

import numpy as np

from foldstack.arrays import Vector
from foldstack.data.cells import Cells
from foldstack.data.names import words_of
from foldstack.data.parsing.stamps import stamp_of, stamped_days
from foldstack.data.table import Table

_YEAR = re.compile(r"\b(year|yr)\b")
_PARTS_OF_A_YEAR = {"month": 12, "mnth": 12, "week": 53, "quarter": 4}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def times_of(table: Table, name: str) -> Vector:
    """Return each row's date or number, or NaN. A year gets the fraction that its month gives."""
    cells = table.cells(name)
    numbers = cells.numbers
    if stamp := stamp_of(numbers):
        numbers = np.fmin(cells.days, stamped_days(numbers, stamp))
    times = min(numbers, cells.days, key=lambda values: np.isnan(values).sum())[cells.index]
    if part := part_of_the_year(table, name):
        times = times + np.nan_to_num(_counts(table.cells(part[0])) - 1) / part[1]
    return times


def part_of_the_year(table: Table, name: str) -> tuple[str, int] | None:
    """Find a column such as `order_month` beside `order_year`, and how many make a year."""
    if not _YEAR.search(words := words_of(name)):
        return None
    names = {words_of(each): each for each in table.names}
    for part, count in _PARTS_OF_A_YEAR.items():
        if other := names.get(_YEAR.sub(part, words)):
            return other, count
    return None


def _counts(cells: Cells) -> Vector:
    def month(text: str) -> float | None:
        return _MONTHS.index(start) + 1 if (start := text[:3].lower()) in _MONTHS else None

    named = cells.parsed(cells.filled & np.isnan(cells.numbers), month)
    return np.fmin(cells.numbers, named)[cells.index]
