"""Numbers that have one unit beside them throughout a column, such as `12 kg` or `USD 5`."""

import re
from collections import Counter
from typing import TYPE_CHECKING

from foldstack.data.parsing.notation import NumberNotation
from foldstack.data.parsing.values import is_missing_marker, parse_number
from foldstack.errors import quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ColumnReading

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

_AMOUNT = r"[-+\u2212]?(?:[0-9][0-9.,]*(?:\s[0-9]{3}[0-9.,]*)*|\.[0-9]+)"
_UNIT_AFTER = re.compile(rf"(?P<amount>{_AMOUNT})\s*(?P<unit>[^-+:;0-9.,\s][^0-9]{{0,11}}[23]?)")
# Before a number, only a currency is a unit: `Room 12` and `C0012` are names.
_CURRENCIES = (
    "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD|AED"
)
_UNIT_BEFORE = re.compile(
    rf"(?P<unit>{_CURRENCIES}|[A-Z]{{1,2}}\$|Rs\.?|Rp|RM|kr\.?|Fr\.)\s*(?P<amount>{_AMOUNT})"
)
_CODE = re.compile("[0-9]+[A-Z]")
_FEWEST_QUANTITIES = 10
_SAMPLE = 1000


def split(text: str) -> tuple[str, str] | None:
    """Split a cell into its number, as written, and its unit."""
    match = _UNIT_AFTER.fullmatch(text) or _UNIT_BEFORE.fullmatch(text)
    return (match["amount"], match["unit"]) if match else None


def same(one: str, other: str) -> bool:
    """Tell whether two units are the same, as Kg and kgs are, but not mW and MW, or ms and m."""

    def plain(unit: str) -> str:
        unit = unit.removesuffix(".")
        unit = unit.removesuffix("s") if len(unit) > 2 else unit
        return unit if len(unit) <= 3 and unit[0] in "mM" else unit.casefold()

    return one == other or plain(one) == plain(other)


def usual_reading(cells: "Cells") -> ColumnReading | None:
    """Return the unit that most of the column's values have, and their number notation."""
    texts = [text for text in cells.sample(_SAMPLE) if not is_missing_marker(text)]
    parts = list(filter(None, map(split, texts)))
    for unit, count in Counter(unit for _, unit in parts).most_common(1):
        amounts = "\n".join(amount for amount, _ in parts)
        if count <= len(texts) / 2 or re.search("^0[0-9]", amounts, re.MULTILINE):
            break
        comma = re.search(r",(?![0-9]{3}(?![0-9]))|\.[0-9]{3}[.,]|^-?0,", amounts, re.MULTILINE)
        thousands = " " if re.search(r"[^\S\n]", amounts) else "." if comma else ","
        if not comma and thousands == "," and "," not in amounts:
            return ColumnReading(unit=unit)
        return ColumnReading(unit=unit, decimal="," if comma else ".", thousands=thousands)
    return None


def amount_in(reading: ColumnReading, text: str) -> float | None:
    """Return the cell's number, or None if it has no unit or a different one."""
    if not (reading.unit and (parts := split(text)) and same(parts[1], reading.unit)):
        return None
    return parse_number(
        NumberNotation(reading.decimal or ".", reading.thousands).standard(parts[0])
    )


def mixed_unit_warnings(name: str, cells: "Cells") -> list[Notice]:
    texts = cells.sample(_SAMPLE)
    with_unit = [(p[1], text) for text in texts if (p := split(text)) and not _CODE.fullmatch(text)]
    if len(with_unit) <= max(_FEWEST_QUANTITIES, len(texts) / 2):
        return []
    examples = dict(with_unit)
    shown = " and ".join(map(quoted, list(examples.values())[:2]))
    message = (
        f"The column {quoted(name)} is not read as numbers, because it has no single unit: it "
        f"holds cells such as {shown}. To have it read as numbers, give all its cells the same "
        "unit."
    )
    return [Notice(code="numbers_with_unit", message=message, column=name)]
