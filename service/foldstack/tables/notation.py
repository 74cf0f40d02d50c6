"""Local ways of writing numbers and dates, and how to respell them in the standard way."""

import re
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from foldstack.tables.values import NUMBER_PATTERN, SIGN_AFTER, SIGN_BEFORE, cell_text, parse_moment

_GROUPING = {",": ",", ".": r"\.", "'": "['\u2019]", " ": "[ \u00a0\u202f\u2009]"}


def number_cell(digits: str) -> str:
    """The pattern of a whole cell that holds such digits, with whatever signs a number may have."""
    return rf"^\(?(?:{SIGN_BEFORE})?[-+(]?{digits}(?:{SIGN_AFTER})?\)?$"


class Notation(Protocol):
    def respell(self, column: pa.Array) -> pa.Array: ...


@dataclass(frozen=True)
class NumberNotation:
    decimal: str
    thousands: str | None = None
    spare_plain_numbers: bool = False
    """In a workbook or JSON, 1.234 came as a real number, whatever the text cells around it."""

    @property
    def pattern(self) -> str:
        whole = "[0-9]+"
        if self.thousands:
            mark = _GROUPING[self.thousands]
            # Indian grouping (12,34,567) has pairs before the last three digits.
            pairs = f"(?:{mark}[0-9]{{2}})*" if self.thousands == "," else ""
            whole = f"(?:[1-9][0-9]{{0,2}}{pairs}(?:{mark}[0-9]{{3}})+|[0-9]+)"
        return number_cell(f"{whole}(?:{re.escape(self.decimal)}[0-9]+)?(?:[eE][-+]?[0-9]+)?")

    def respell(self, column: pa.Array) -> pa.Array:
        text = pc.utf8_trim_whitespace(column)
        fits = pc.match_substring_regex(text, self.pattern)
        if self.spare_plain_numbers:
            fits = pc.and_not(fits, pc.match_substring_regex(text, f"^{NUMBER_PATTERN}$"))
        if self.thousands:
            text = pc.replace_substring_regex(text, _GROUPING[self.thousands], "")
        return pc.if_else(fits, pc.replace_substring(text, self.decimal, "."), column)


@dataclass(frozen=True)
class DateNotation:
    order: str

    def respell(self, column: pa.Array) -> pa.Array:
        encoded = pc.dictionary_encode(column)
        standard = [
            cell_text(parse_moment(text, self.order) or text)
            for text in encoded.dictionary.to_pylist()
        ]
        return pa.array(standard, column.type).take(encoded.indices)
