"""Parsing a single cell. Stored models depend on these rules."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any

from pydantic_core import from_json

# Squares and products of larger numbers would overflow the learners' arithmetic.
LARGEST_NUMBER = 1e30

NUMBER_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_NUMBER = re.compile(NUMBER_PATTERN)
UNIT_SPACE = "\u202f"
"""The space between a typed duration's count and its unit."""
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪"
# What a spreadsheet's currency and percent formats put around a number when it is saved as text.
SIGN_BEFORE = f"[-+]?[{CURRENCY_SIGNS}][ \u00a0\u202f]?"
SIGN_AFTER = f"[ \u00a0\u202f]?[{CURRENCY_SIGNS}%]"
_WITH_A_SIGN = re.compile(f"{SIGN_BEFORE}{NUMBER_PATTERN}|{NUMBER_PATTERN}{SIGN_AFTER}")
_IN_BRACKETS = re.compile(rf"({SIGN_BEFORE})?\(([^-+(].*)\)")  # How accountants write a loss.
_NIL = re.compile(rf"[{CURRENCY_SIGNS}]\s*-|-\s*[{CURRENCY_SIGNS}]")  # And how they write nothing.
# A number with both marks reads one way only, which 1,234 does not.
_BOTH_MARKS = re.compile(
    r"[^0-9.,]*[0-9]{1,3}([.,])(?:[0-9]{3}\1)*[0-9]{3}(?!\1)[.,][0-9]+[^0-9.,]*"
)
_NO_SIGNS = str.maketrans("", "", f"{CURRENCY_SIGNS}% \u00a0\u202f")
# Narrower than a number: 007, +41 and 12E3 are codes, and respelling them would merge codes.
_RESPELLABLE = re.compile(
    r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{1,2})"
)
TRUTH_VALUES = dict.fromkeys(("true", "yes", "y", "t", "1"), 1.0)
TRUTH_VALUES |= dict.fromkeys(("false", "no", "n", "f", "0"), 0.0)
_MISSING_MARKERS = frozenset(
    {"?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "missing", "<na>"}
    | {"#n/a", "#name?", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "\\n"}
    | {"inf", "-inf", "infinity", "-infinity"}
)


def cell_text(value: Any) -> str:
    """Convert a typed cell, from JSON or a workbook, to the text that a CSV file would hold."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def fields_of(name: str, cell: Any) -> Iterator[tuple[str, Any]]:
    """Yield the fields of an object or of its JSON text, under names such as `customer.age`."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        try:
            cell = from_json(cell)
        except ValueError:
            return
    for key, value in cell.items() if isinstance(cell, dict) else ():
        if isinstance(value, dict):
            yield from fields_of(f"{name}.{key}", value)
        else:
            yield f"{name}.{key}", value


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row with the fields of its objects too."""
    nested = (fields_of(key, cell) for key, cell in row.items() if type(cell) is dict)
    return {name: cell for fields in nested for name, cell in fields} | row


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def canonical(text: str) -> str:
    """Return the form that all variants of a category or label share, or "" if it is missing."""
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    if _RESPELLABLE.fullmatch(text):
        digits = format(Decimal(text), "f")
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return text


def is_missing_marker(text: str) -> bool:
    """Tell whether a text means "no value". That only counts where a number or date is due."""
    return text.strip().lower() in _MISSING_MARKERS


def parse_number(text: str) -> float | None:
    text = text.strip()
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    number = float(text) if _NUMBER.fullmatch(text) else _parse_formatted(text)
    return number if number is not None and abs(number) <= LARGEST_NUMBER else None


def _parse_formatted(text: str) -> float | None:
    """Parse a number in a spreadsheet's currency, accounting or percent format."""
    if _NIL.fullmatch(text):
        return 0.0
    if grouped := _BOTH_MARKS.fullmatch(text):
        text = text.replace(grouped[1], "").replace(",", ".")
    if loss := _IN_BRACKETS.fullmatch(text):
        text = "-" + "".join(loss.groups(""))
    digits = text.translate(_NO_SIGNS) if _WITH_A_SIGN.fullmatch(text) else text
    if not _NUMBER.fullmatch(digits):
        return None
    # In decimal arithmetic, so that 12.3% is the very float that 0.123 is.
    return float(Decimal(digits) / 100 if text.endswith("%") else digits)


_FULL_WIDTH = {code + 0xFEE0: code for code in b"0123456789+-."} | {0x2212: ord("-")}
