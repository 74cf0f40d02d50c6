"""The spacing of a series' times. Dates are given as days since 1970, and steps are numbered."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Vector
from foldstack.errors import InvalidInput, quoted

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
_FIRST_MONDAY = 4
_LAST_DAY = 31
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# The alias as pandas has it, the word, and the size. The largest of each unit comes first.
_NAMES = {
    "second": [
        ("W", "week", WEEK),
        ("D", "day", DAY),
        ("h", "hour", HOUR),
        ("min", "minute", MINUTE),
        ("s", "second", 1),
    ],
    "month": [("Y", "year", 12), ("Q", "quarter", 3), ("M", "month", 1)],
}
_WRITTEN = re.compile(r"([1-9][0-9]{0,5})? ?([a-z]+?)(?:(?<=[mqy])[se])?(?:-[a-z]{3})?")
_SYNONYMS = {"daily": "day", "t": "min", "b": "day"}


@dataclass(frozen=True)
class Frequency:
    unit: Literal["second", "month", "number"]
    size: float
    phase: float = 0
    """Where within a step the times fall, as a share of it."""
    day: int = 1
    """For months, the day that times are written with. 31 is the last of any month."""
    slots: list[int] = field(default_factory=list)
    """The steps of the week that exist, counted from Monday. It is empty if all do."""

    @classmethod
    def parse(cls, text: str, has_dates: bool) -> "Frequency":
        if not has_dates and re.fullmatch(r"[0-9]{1,15}(\.[0-9]{1,9})?", text) and float(text):
            return cls("number", float(text))
        if has_dates and (match := _WRITTEN.fullmatch(text.strip().lower())):
            count, name = int(match[1] or 1), _SYNONYMS.get(match[2], match[2])
            for unit, names in _NAMES.items():
                for alias, word, size in names:
                    if name in (alias.lower(), word, f"{word}s", f"{word}ly"):
                        slots = list(range(5)) if match[0] == "b" else []
                        return cls(unit, count * size, slots=slots)  # type: ignore[arg-type]
        hint = "such as '15min', 'h', 'D', 'B', 'W', 'M', 'Q' or 'Y'"
        hint = hint if has_dates else "the step between the times, which are plain numbers"
        raise InvalidInput.at(
            "/frequency", f"{quoted(text)} is not a frequency. Set `frequency` to one {hint}."
        )

    @property
    def has_dates(self) -> bool:
        return self.unit != "number"

    @property
    def per_week(self) -> int:
        """The number of steps in a whole week, or 0 if they do not divide it."""
        is_part = self.unit == "second" and self.size < WEEK and not WEEK % self.size
        return int(WEEK // self.size) if is_part else 0

    @property
    def name(self) -> str:
        if not self.has_dates:
            return f"{self.size:.15g}"
        count, alias, _ = self._counted
        return "B" if self.slots == [*range(5)] and alias == "D" else f"{count}{alias}"

    @property
    def spoken(self) -> str:
        if not self.has_dates:
            return f"every step of {self.name}"
        count, _, word = self._counted
        every = f"every {count} {word}s" if count else f"every {word}"
        if not self.slots:
            return every
        days = sorted({slot * 7 // self.per_week for slot in self.slots})
        closed = [name for at, name in enumerate(_WEEKDAYS) if at not in days]
        hours = " of the opening hours" * (len(self.slots) < len(days) * self.per_week // 7)
        return f"{every}{hours}" + (f" but {' and '.join(closed)}" if closed else "")

    @property
    def _counted(self) -> tuple[str, str, str]:
        alias, word, size = next(each for each in _NAMES[self.unit] if not self.size % each[2])
        return f"{self.size // size:.0f}" * (self.size > size), alias, word

    @property
    def cycles(self) -> list[int]:
        """The lengths in steps of the calendar's hour, day, week and year, where they matter."""
        if self.unit == "month":
            lengths = [12 / self.size]
        elif not self.per_week:
            lengths = [52 * WEEK / self.size] * self.has_dates
        else:
            week = len(self.slots) or self.per_week
            day = week / (len({slot * 7 // self.per_week for slot in self.slots}) or 7)
            lengths = [week, 52 * week] if day == 1 else [day, week]
            lengths = [HOUR / self.size] * (self.size < 15 * MINUTE) + lengths
        return sorted({int(each) for each in lengths if each > 1 and not each % 1})

    def positions(self, times: Vector) -> Vector:
        """Return the times in steps, with any fraction, and counting the closed slots too."""
        if self.unit == "month":
            times = np.floor(times).astype("datetime64[D]").astype("datetime64[M]").astype(float)
        elif self.unit == "second":
            days = np.floor(times + 1e-9) if self.size >= DAY and not self.size % DAY else times
            times = np.round((days - _FIRST_MONDAY) * DAY, 3)
        return times / self.size - self.phase

    def phased_by(self, times: Vector) -> "Frequency":
        """Return the frequency with the phase, and the day of the month, that most times have."""
        shares = (replace(self, phase=0).positions(times) % 1).round(9) % 1
        found = replace(self, phase=float(commonest(shares)))
        if self.unit != "month":
            return found
        dates = np.floor(times).astype("datetime64[D]")
        days = (dates - dates.astype("datetime64[M]")).astype(np.int64) + 1
        is_fixed = (days == commonest(days)).mean() > 0.8 or np.median(days) < 28
        return replace(found, day=int(commonest(days)) if is_fixed else _LAST_DAY)

    def steps(self, times: Vector) -> tuple[Integers, Vector, Mask]:
        """Return each time's step, how far off it lies, and whether that step exists."""
        positions = self.positions(times).clip(-1e15, 1e15)
        steps = np.floor(positions + 0.5 + 1e-9).astype(np.int64)
        offsets, exists = positions - steps, np.ones(len(steps), bool)
        if self.slots:
            weeks, slots = np.divmod(steps, self.per_week)
            places = np.searchsorted(self.slots, slots)
            exists = np.take(self.slots, places, mode="clip") == slots
            steps = weeks * len(self.slots) + places
        return steps, offsets, exists

    def times(self, steps: Integers, offsets: Vector | float = 0) -> NDArray[Any]:
        """Return the times of some steps, as datetime64 or as plain numbers."""
        if self.slots:
            weeks, places = np.divmod(steps, len(self.slots))
            steps = weeks * self.per_week + np.take(self.slots, places)
        amounts = (steps + self.phase + offsets) * self.size
        if not self.has_dates:
            amounts = amounts.round(6)
            return amounts if (amounts % 1).any() else amounts.astype(np.int64)
        whole = amounts.round().astype(np.int64)
        if self.unit == "second":
            return (whole + _FIRST_MONDAY * DAY).astype("datetime64[s]")
        months = whole.astype("datetime64[M]")
        last = (months + 1).astype("datetime64[D]") - 1
        dates = np.minimum(months.astype("datetime64[D]") + (self.day - 1), last)
        return dates.astype("datetime64[s]")


def commonest(values: NDArray[Any]) -> Any:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]


def written(times: NDArray[Any]) -> list[Any]:
    """Return times as JSON holds them: numbers, or ISO dates with a clock only if they need one."""
    if times.dtype.kind != "M":
        return times.tolist()
    has_clocks = (times.astype(np.int64) % DAY).any()
    return np.datetime_as_string(times, "s" if has_clocks else "D").tolist()
