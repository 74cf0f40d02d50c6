"""Local notations of numbers, dates and missing values, and converting them to standard ones."""

import re
from dataclasses import dataclass
from functools import cached_property

from foldstack.data.parsing.dates import SPAN, ZONE_PATTERN, parse_moment
from foldstack.data.parsing.values import (
    NUMBER_PATTERN,
    SIGN_AFTER,
    SIGN_BEFORE,
    canonical,
    cell_text,
)
from foldstack.schemas.datasets import DateOrder

GROUPING = {",": ",", ".": r"\.", "'": "['\u2019]", " ": "[ \u00a0\u202f\u2009]"}
_DATE_AND_ZONE = re.compile(f"(.*?)((?:{ZONE_PATTERN})?)", re.DOTALL)
_LONGEST_DATE = 80


def number_cell(digits: str) -> str:
    """Return the pattern of a whole cell with such digits and any signs that a number may have."""
    return rf"^\(?(?:{SIGN_BEFORE})?[-+(]?{digits}(?:{SIGN_AFTER})?\)?$"


@dataclass(frozen=True)
class NumberNotation:
    decimal: str
    thousands: str | None = None
    spare_plain_numbers: bool = False
    """Whether to leave 1.234 alone, since a workbook or JSON gave it as a real number."""

    @cached_property
    def pattern(self) -> str:
        whole = "[0-9]+"
        if self.thousands:
            mark = GROUPING[self.thousands]
            # Indian grouping (12,34,567) has pairs before the last three digits.
            pairs = f"(?:{mark}[0-9]{{2}})*" if self.thousands == "," else ""
            whole = f"(?:[1-9][0-9]{{0,2}}{pairs}(?:{mark}[0-9]{{3}})+|[0-9]+)"
        return number_cell(f"{whole}(?:{re.escape(self.decimal)}[0-9]+)?(?:[eE][-+]?[0-9]+)?")

    def standard(self, text: str) -> str:
        if not re.match(self.pattern, text):
            return text
        if self.thousands:
            text = re.sub(GROUPING[self.thousands], "", text)
        return text.replace(self.decimal, ".")

    def written(self, text: str) -> str:
        """Undo `standard` for a cell of digits and marks, which may have been no number at all."""
        if not (parts := re.fullmatch(r"([0-9]+)(?:\.([0-9]+))?", text)):
            return text
        whole = re.sub(r"(?<=.)(?=(?:...)+$)", self.thousands or "", parts[1])
        return whole + (self.decimal + parts[2] if parts[2] else "")


@dataclass(frozen=True)
class DateNotation:
    order: DateOrder

    def standard(self, text: str) -> str:
        parts = _DATE_AND_ZONE.fullmatch(text.strip()) if len(text) <= _LONGEST_DATE else None
        is_a_span = parts and re.search(SPAN, text)
        if not is_a_span and (moment := parse_moment(text, self.order)):
            return cell_text(moment)
        if parts and ":" in parts[1] and (moment := parse_moment(parts[1], self.order)):
            # With a T, a span would pass for a time with an offset.
            start = moment.isoformat(" ", "minutes") if is_a_span else moment.isoformat()
            return start + parts[2]
        return text


Notation = NumberNotation | DateNotation


@dataclass(frozen=True)
class ColumnFormat:
    """A column's missing-value markers and notation, which are undone before it is parsed."""

    missing_values: tuple[str, ...] = ()
    notation: Notation | None = None

    def __bool__(self) -> bool:
        return bool(self.missing_values or self.notation)

    @cached_property
    def missing_numbers(self) -> str | None:
        """The pattern of those markers that are numbers, with any zeros after the point."""
        patterns = [
            re.escape(key).replace(r"\.", "[.,]") + ("0*" if "." in key else "(?:[.,]0+)?")
            for key in map(canonical, self.missing_values)
            if re.fullmatch(NUMBER_PATTERN, key)
        ]
        return f"^(?:{'|'.join(patterns)})$" if patterns else None

    def standard(self, text: str, is_typed: bool = False) -> str:
        """Rewrite a trimmed cell in standard notation. A typed one is in no local notation."""
        if text in self.missing_values:
            return ""
        if self.notation and not is_typed:
            text = self.notation.standard(text)
        return "" if self.missing_numbers and re.match(self.missing_numbers, text) else text
