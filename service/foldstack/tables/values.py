"""What one cell means. These rules are stored with a model by number and replayed."""

import json
import math
import re
import unicodedata
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

RULES_VERSION = 1
SECONDS_PER_DAY = 86_400

# Squares and products of larger numbers would overflow the learners' arithmetic.
LARGEST_NUMBER = 1e30

NUMBER_PATTERN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_NUMBER = re.compile(NUMBER_PATTERN)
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
_GAP_MARKERS = frozenset(
    {"?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "missing", "<na>"}
    | {"#n/a", "#name?", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "\\n"}
    | {"inf", "-inf", "infinity", "-infinity"}
)

CLOCK_PATTERN = r"(?:[ T,]+[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?: ?[AaPp][Mm])?)?"
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_PART = r"([0-9]{1,4}|[A-Za-z]{3,9})"
_DATE = re.compile(rf"{_PART}[-/. ]+{_PART}[-/., ]+([0-9]{{1,4}})({CLOCK_PATTERN})")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}


def cell_text(value: Any) -> str:
    """A typed cell, from JSON or a workbook, as the text that a CSV file would hold."""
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


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def canonical(text: str) -> str:
    """The one spelling shared by all spellings of a category or label. Empty if missing."""
    text = tidy(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    if _RESPELLABLE.fullmatch(text):
        digits = format(Decimal(text), "f")
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return text


def is_gap_marker(text: str) -> bool:
    """Whether people write this for "no value". It only counts where a number or date is due."""
    return text.strip().lower() in _GAP_MARKERS


def parse_number(text: str) -> float | None:
    text = text.strip()
    if not text.isascii():
        text = text.translate(_FULL_WIDTH)
    number = float(text) if _NUMBER.fullmatch(text) else _parse_formatted(text)
    return number if number is not None and abs(number) <= LARGEST_NUMBER else None


def _parse_formatted(text: str) -> float | None:
    """A number as a spreadsheet's currency, accounting or percent format shows it."""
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


def parse_moment(text: str, order: str | None = None) -> datetime | None:
    """A date with an optional time. Without `order`, None for one that reads two ways."""
    text = text.strip()
    if _ISO_DATE.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if not (match := _DATE.fullmatch(text)):
        return None
    first, second, third, clock = match.groups()
    if len(first) == 4 and first.isdigit():
        orders = ["ymd"]
    elif first.isalpha() or second.isalpha():
        orders = ["mdy" if first.isalpha() else "dmy"]
    elif order:
        orders = [order]
    else:
        orders = ["dmy", "mdy"] if len(third) == 4 else []
    readings = {
        _moment(dict(zip(each, (first, second, third), strict=True)), clock) for each in orders
    } - {None}
    return readings.pop() if len(readings) == 1 else None


def _moment(parts: dict[str, str], clock: str) -> datetime | None:
    try:
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year += 2000 if year < 69 else 1900  # POSIX's pivot
        elif len(parts["y"]) != 4:
            return None
        hour, minute, second = [*map(int, re.findall("[0-9]+", clock)), 0, 0, 0][:3]
        if clock.lower().endswith("m"):
            hour = hour % 12 + 12 * clock.lower().endswith("pm")
        month = _MONTHS.get(parts["m"].lower()) or int(parts["m"])
        return datetime(year, month, int(parts["d"]), hour, minute, second)
    except ValueError:
        return None


def parse_days(text: str) -> float | None:
    """A date as days since 1970. One without a time zone is taken as UTC."""
    if (moment := parse_moment(text)) is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / SECONDS_PER_DAY
