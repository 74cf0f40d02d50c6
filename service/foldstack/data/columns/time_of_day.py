"""Times of day, encoded as the hour and as a point on the dial, where 23:59 is next to 00:00."""

import math
import re
from typing import TYPE_CHECKING

from foldstack.arrays import Vector
from foldstack.data.columns.base import Profile, Quantity
from foldstack.data.parsing.dates import SPAN
from foldstack.schemas.models import ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

# A spreadsheet keeps a time past midnight on the first days of its calendar.
_FIRST_DAYS = "(?:1899-12-3[01]|190[04]-01-0[0-3])"
_CLOCK = (
    rf"(?i)^(?:{_FIRST_DAYS}[ T])?"
    r"([0-9]{1,2})(?::([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?)?"
    "[ \u00a0\u202f]?"
    r"(?:([ap])\.?m\.?)?(?: ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?))?$"
)


class TimeOfDay(Quantity):
    name = "time_of_day"
    inputs = ("number", "number", "number")
    hint = "A time of day, such as 08:15."
    fault = "not_a_time_of_day", "is not a time of day such as 08:15"

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self._no_time = SPAN if self.reading.local_time else f"^{_FIRST_DAYS}"

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.parsed(
            cells.matching(f"{_CLOCK}|^{_FIRST_DAYS}$") & ~cells.matching(SPAN), _hours
        )

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        beyond_a_day = cells.matching("^(?:2[5-9]|[3-9][0-9]|[0-9]{3,}):[0-5][0-9]")
        has_clocks = cells.matching(_CLOCK).any()
        return bool(has_clocks) and not beyond_a_day.any() and super().recognises(cells)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        return cls.profile_of(name, cells, cls.parsed(cells), local_time=True)

    def encode_cell(self, text: str) -> tuple[float, float, float] | None:
        if (hours := _hours(text)) is None or re.search(self._no_time, text):
            return None
        return hours, math.sin(hours / 24 * math.tau), math.cos(hours / 24 * math.tau)

    def typical_cell(self, values: Vector) -> str:
        return "{:02}:{:02}".format(*divmod(int(values[len(values) // 2] * 60 + 1e-6), 60))


def _hours(text: str) -> float | None:
    """Read the hours that the clock shows, whatever its zone."""
    if not (match := re.fullmatch(_CLOCK, text)):
        return 0.0 if re.fullmatch(_FIRST_DAYS, text) else None
    hour, minute, second, half = int(match[1]), match[2], match[3], match[4]
    if hour > 12 if half else minute is None:
        return None
    if half:
        hour = hour % 12 + 12 * (half.lower() == "p")
    hours = hour + int(minute or 0) / 60 + float(second or 0) / 3600
    return hours % 24 if hours <= 24 else None
