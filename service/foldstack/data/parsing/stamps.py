"""Dates that are written as plain numbers."""

import numpy as np

from foldstack.arrays import Vector
from foldstack.data.parsing.dates import SECONDS_PER_DAY

SERIAL_OF_1970 = 25_569
_TICKS_PER_SECOND = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
# Each is taken only up to 2039, and most from 1990, so that they do not overlap.
RANGES = {"serial": (10_000.0, 51_000.0), "yyyymm": (1990e2, 2040e2), "yyyymmdd": (1900e4, 2040e4)}
RANGES |= {unit: (6.3e8 * ticks, 2.2e9 * ticks) for unit, ticks in _TICKS_PER_SECOND.items()}


def stamp_of(numbers: Vector, is_surely_a_date: bool = False) -> str | None:
    """Return the way of writing dates that fits these numbers, among which 0 and -1 mean never.

    A spreadsheet's count of days looks like any other number, and so needs more of a reason.
    """
    if not len(numbers := numbers[~np.isnan(numbers) & ~np.isin(numbers, (0, -1))]):
        return None
    for stamp, (low, high) in RANGES.items():
        if (
            (stamp != "serial" or is_surely_a_date)
            and low <= numbers.min()
            and numbers.max() < high
        ):
            return None if np.isnan(stamped_days(numbers, stamp)).any() else stamp
    return None


def stamped_days(numbers: Vector, stamp: str) -> Vector:
    """Return the days since 1970, or NaN for a number that is no such date."""
    low, high = RANGES[stamp]
    is_date = (0.95 * low < numbers) & (numbers < 2 * high)
    if stamp == "serial":
        return np.where(is_date, numbers - SERIAL_OF_1970, np.nan)
    if not stamp.startswith("yyyy"):
        ticks = SECONDS_PER_DAY * _TICKS_PER_SECOND[stamp]
        return np.where(is_date, numbers / ticks, np.nan)
    digits = np.where(is_date, numbers, 0).astype(np.int64)
    months, day = np.divmod(digits, 100) if stamp == "yyyymmdd" else (digits, 1)
    year, month = np.divmod(months, 100)
    first = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = first.astype("datetime64[D]") + (day - 1)
    is_date &= (digits == numbers) & (month >= 1) & (month <= 12)
    return np.where(is_date & (dates.astype("datetime64[M]") == first), dates.astype(float), np.nan)
