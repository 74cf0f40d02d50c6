"""Lengths of time, encoded as seconds."""

import re
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.data.columns.base import CellIssue, Line, Noted, Profile, Quantity
from foldstack.data.parsing.dates import SECONDS_PER_DAY

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

_YEAR = Fraction("365.25") * SECONDS_PER_DAY
_SECONDS = {
    spelling: Fraction(seconds)
    for spellings, seconds in (
        ("y yr yrs year years", _YEAR),
        ("mo mon mons month months", _YEAR / 12),
        ("w wk wks week weeks", 7 * SECONDS_PER_DAY),
        ("d day days", SECONDS_PER_DAY),
        ("h hr hrs hour hours", 3600),
        ("m min mins minute minutes", 60),
        ("s sec secs second seconds", 1),
        ("ms", Fraction(1, 10**3)),
        ("us µs", Fraction(1, 10**6)),
        ("ns", Fraction(1, 10**9)),
    )
    for spelling in spellings.split()
}
_COUNT, _SPACE = r"[0-9]{1,20}(?:\.[0-9]{1,12})?", "[ \u00a0\u202f]"
_PART = f"({_COUNT}){_SPACE}?({'|'.join(sorted(_SECONDS, key=len, reverse=True))})"
_CLOCK = r"([0-9]{1,6}):([0-5][0-9])(?::([0-5][0-9]))?(\.[0-9]{1,12})?"
_DURATION = (
    rf"(?i)^(?:-?P?|P-)(?:T?{_PART}(?:,? |,? and )?){{0,7}}(?:\+?(?:[0-9]{{1,6}}\.)?{_CLOCK})?$"
)
_SHORT_CLOCK = "^-?[0-9]+:[0-9]{2}$"
_READS_TWO_WAYS = CellIssue(
    "short_clock",
    "could mean hours:minutes or minutes:seconds",
    "it is read as minutes and seconds",
)


class Duration(Quantity):
    name = "duration"
    inputs = ("number",)
    hint = "A duration, such as 1:30:00, 90 min or PT1H30M."
    fault = "not_a_duration", "is not a duration such as 1:30:00 or 90 min"

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        if cells.seconds is not None:
            return cells.seconds
        return cells.parsed(cells.matching(_DURATION) & cells.filled, _seconds)

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        """Reject codes such as 3D, 5M and 2W, which name units of time only by chance."""
        codes = cells.matching("^[0-9]+[A-Z]$")
        return not codes.any() and super().recognises(cells)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        has_short_clocks = bool(cells.matching(_SHORT_CLOCK).any())
        return cls.profile_of(name, cells, cls.parsed(cells), has_short_clocks=has_short_clocks)

    def encode_cell(self, text: str) -> Line | Noted | None:
        if (seconds := _seconds(text)) is None:
            return None
        is_doubtful = not self.reading.has_short_clocks and re.match(_SHORT_CLOCK, text)
        return Noted((seconds,), _READS_TWO_WAYS) if is_doubtful else (seconds,)

    def shortcut(self, cells: "Cells") -> tuple[Matrix, Mask]:
        if cells.seconds is None:
            return super().shortcut(cells)
        return cells.seconds[:, None], np.zeros(len(cells.seconds), bool)

    def typical_cell(self, values: Vector) -> str:
        return f"{values[len(values) // 2]:f}".rstrip("0").removesuffix(".") + " s"


def _seconds(text: str) -> float | None:
    """Parse a duration with exact arithmetic, so that every unit gives the same float."""
    if not re.fullmatch(_DURATION, text := text.lower()) or not re.search("[0-9]", text):
        return None
    if "p" in text:  # In ISO 8601, an M before the T is a month.
        text = re.sub(r"^([^t]*[0-9])m", r"\1mo", text)
    amounts = [Fraction(count) * _SECONDS.get(unit, 0) for count, unit in re.findall(_PART, text)]
    clock = Fraction(0)
    if match := re.search(rf"(?:([0-9]+)\.)?{_CLOCK}$", text):
        days, *places, fraction = match.groups()
        for place in filter(None, places):  # Two places are minutes and seconds.
            clock = 60 * clock + int(place)
        clock += Fraction(fraction or 0) + int(days or 0) * SECONDS_PER_DAY
    if text.startswith("p-"):  # From pandas, whose sign is that of the days alone.
        return float(sum(amounts[1:]) - amounts[0]) if amounts else None
    if not text.startswith("-"):
        return float(sum(amounts) + clock)
    # Python and pandas write minus an hour as -1 day and 23 hours.
    return float(clock - sum(amounts) if amounts else -clock)
