"""Times of day, encoded as the hour and as a point on the dial, where 23:59 is next to 00:00."""

import math
import re
from typing import TYPE_CHECKING

from foldstack.arrays import Vector
from foldstack.data.columns.base import Quantity

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

_CLOCK = (
    r"(?i)^([0-9]{1,2})(?::([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?)?"
    "[ \u00a0\u202f]?"
    r"(?:([ap])\.?m\.?)?(?: ?(?:Z|UTC|[-+][0-9]{2}(?::?[0-9]{2})?))?$"
)


class TimeOfDay(Quantity):
    name = "time_of_day"
    inputs = ("number", "number", "number")
    hint = "A time of day, such as 08:15."
    fault = "not_a_time_of_day", "is not a time of day such as 08:15"

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.parsed(cells.matching(_CLOCK), _hours)

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        beyond_a_day = cells.matching("^(?:2[5-9]|[3-9][0-9]|[0-9]{3,}):[0-5][0-9]")
        return not beyond_a_day.any() and super().recognises(cells)

    def encode_cell(self, text: str) -> tuple[float, float, float] | None:
        if (hours := _hours(text)) is None:
            return None
        return hours, math.sin(hours / 24 * math.tau), math.cos(hours / 24 * math.tau)

    def typical_cell(self, values: Vector) -> str:
        return "{:02}:{:02}".format(*divmod(int(values[len(values) // 2] * 60 + 1e-6), 60))


def _hours(text: str) -> float | None:
    """Read the hours that the clock shows, whatever its zone."""
    if not (match := re.fullmatch(_CLOCK, text)):
        return None
    hour, minute, second, half = int(match[1]), match[2], match[3], match[4]
    if hour > 12 if half else minute is None:
        return None
    if half:
        hour = hour % 12 + 12 * (half.lower() == "p")
    hours = hour + int(minute or 0) / 60 + float(second or 0) / 3600
    return hours % 24 if hours <= 24 else None
