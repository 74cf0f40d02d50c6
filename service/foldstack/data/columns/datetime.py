"""Dates with an optional time, encoded as days since 1970."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.data.columns.base import CellIssue, Line, Noted, Profile, Quantity
from foldstack.data.names import words_of
from foldstack.data.parsing.dates import (
    NO_DATE,
    PIVOT_YEAR,
    SECONDS_PER_DAY,
    ZONED,
    parse_days,
    parse_exported_days,
)
from foldstack.data.parsing.stamps import SERIAL_OF_1970, stamp_of, stamped_days
from foldstack.data.parsing.values import parse_number
from foldstack.errors import quoted
from foldstack.schemas.base import Notice

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

DAYS_PER_YEAR = 365.2425
_NEARBY_YEARS = 10
_FIRST_DAYS = 100
_OF_A_DATE = re.compile(r"\b(date|dob|birthday|at)$|^(date\b|day$)")
_OF_A_MOMENT = re.compile(
    r"date|time|epoch|created|updated|modified|login|birth|\b(ts|dt|seen|start|end|day|month)\b"
)
_OFFSET, _UTC = r":.*[-+][0-9]{2}(?::?[0-9]{2})?$", r":.*(?:Z|UTC|GMT|\+00(?::?00)?)$"
_IN_UTC = CellIssue(
    "utc_time",
    "is in UTC while the training data had local times",
    "its hour is read as local time without conversion",
)


class Datetime(Quantity):
    name = "datetime"
    inputs = ("datetime",)
    hint = "An ISO 8601 date."
    fault = "not_a_datetime", "is not a date or is an ambiguous one"

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.days

    @classmethod
    def placeholders(cls, cells: "Cells") -> Mask:
        return np.isnan(cells.days) if cells.is_typed else cells.matching(NO_DATE)

    @classmethod
    def is_written_as_numbers(cls, name: str, cells: "Cells") -> bool:
        """Tell whether numbers are dates, as both the column's name and their size then say."""
        is_a_date = bool(_OF_A_DATE.search(words := words_of(name)))
        return bool(
            (is_a_date or _OF_A_MOMENT.search(words)) and stamp_of(cells.numbers, is_a_date)
        )

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        stamp = stamp_of(cells.numbers, is_surely_a_date=True)
        stamp = stamp if np.isnan(cells.numbers).sum() <= np.isnan(cells.days).sum() else None
        days = _days(cells, cells.days, stamp)
        has_zones = bool(cells.zone or cells.matching(_OFFSET).any()) and not in_utc(cells).any()
        result = cls.profile_of(
            name, cells, days, stamp=stamp, local_time=True, has_zones=has_zones
        )
        reading = result.column.reading
        assert reading is not None
        days = days[~np.isnan(days)]
        if cells.metadata.has_short_years:
            reading.latest_year = _latest_year(_years(days))
        days = _in_their_century(days, reading.latest_year)
        years = _years(np.array([days.min(), days.max()]))
        reading.first_year, reading.last_year = int(years.min()), int(years.max())
        if cells.metadata.has_short_years:
            message = (
                f"The column {quoted(name)} has two-digit years, which are read as "
                f"{years.min():.0f} to {years.max():.0f}. If that is wrong, write the years with "
                "four digits."
            )
            result.warnings.append(Notice(code="two_digit_years", message=message, column=name))
        return result

    def encode_cell(self, text: str) -> Line | Noted | None:
        if self.reading.exact:
            return None if (days := parse_days(text)) is None else (days,)
        if re.match(NO_DATE, text):
            return (np.nan,)
        if self.reading.stamp and (number := parse_number(text)) is not None:
            days = stamped_days(np.array([number]), self.reading.stamp)[0]
            return (days,) if number in (0, -1) or not np.isnan(days) else self._from_a_count(text)
        if (days := parse_exported_days(text, self.reading.local_time)) is None:
            return self._from_a_count(text)
        if latest_year := self.reading.latest_year:
            days = _in_their_century(np.array([days]), latest_year)[0]
        is_doubtful = self.reading.has_zones and re.search(_UTC, text)
        return Noted((days,), _IN_UTC) if is_doubtful else (days,)

    def shortcut(self, cells: "Cells") -> tuple[Matrix, Mask]:
        if self.reading.exact:
            return super().shortcut(cells)
        days = cells.days if self.reading.local_time else cells.utc_days
        days = _in_their_century(_days(cells, days, self.reading.stamp), self.reading.latest_year)
        unread = np.isnan(days) | (self.reading.has_zones and in_utc(cells))
        return days[:, None].copy(), cells.filled & unread

    def _from_a_count(self, text: str) -> tuple[float] | None:
        """Read an Excel serial, Unix time or YYYYMMDD, if only one is near the training years."""
        first, last = self.reading.first_year, self.reading.last_year
        if (count := parse_number(text)) is None or first is None or last is None:
            return None
        # A count of seconds or finer, read in too fine a unit, always lands in early 1970.
        ticks = [count / 1000**power / SECONDS_PER_DAY for power in range(4)]
        readings = [count - SERIAL_OF_1970, *(days for days in ticks if abs(days) > _FIRST_DAYS)]
        if re.fullmatch("[0-9]{8}", text):
            readings.append(parse_days(f"{text[:4]}-{text[4:6]}-{text[6:]}") or np.nan)
        low, high = first - _NEARBY_YEARS, last + 1 + _NEARBY_YEARS
        near = [days for days in readings if low <= 1970 + days / DAYS_PER_YEAR <= high]
        return (near[0],) if len(near) == 1 else None

    def usual_spelling(self, line: Line) -> str:
        if np.isnan(line[0]):
            return ""
        moment = np.datetime64(round(line[0] * SECONDS_PER_DAY * 1000), "ms")
        return str(moment).removesuffix(".000").removesuffix("T00:00:00")

    def typical_cell(self, values: Vector) -> str:
        return self.usual_spelling([values[len(values) // 2]])


def in_utc(cells: "Cells") -> Mask:
    if cells.zone:
        return cells.filled & (cells.zone.removeprefix("Etc/") in ("UTC", "+00:00"))
    return cells.matching(_UTC)


def is_zoned(cells: "Cells") -> bool:
    return bool(cells.zone or cells.matching(ZONED).any())


def _days(cells: "Cells", days: Vector, stamp: str | None) -> Vector:
    return np.fmin(days, stamped_days(cells.numbers, stamp)) if stamp else days


def _years(days: Vector) -> Vector:
    return np.floor(days).astype("datetime64[D]").astype("datetime64[Y]").astype(float) + 1970


def _latest_year(years: Vector) -> int | None:
    """Return the last year that two digits stand for, or None for the default of 2068.

    Years from now to 2068 are taken as future up to the widest jump among them, and as past after
    it.
    """
    now = min(datetime.now(UTC).year, PIVOT_YEAR - 1)
    ahead = np.unique([now, *years[(years > now) & (years < PIVOT_YEAR)], PIVOT_YEAR])
    widest = int(np.diff(ahead).argmax())
    return None if widest == len(ahead) - 2 else int(ahead[widest : widest + 2].mean())


def _in_their_century(days: Vector, latest_year: int | None) -> Vector:
    if latest_year is None:
        return days
    years = _years(np.nan_to_num(days))
    # The leap day of 2000 makes each of these centuries as long.
    return np.where((years > latest_year) & (years < PIVOT_YEAR), days - 36_525, days)
