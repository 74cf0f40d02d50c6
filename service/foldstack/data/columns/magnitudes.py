"""Numbers that are shortened by a letter or a word, as in `$9.0M`, or that end in a minus."""

import re
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Vector
from foldstack.data.parsing.values import CURRENCY_SIGNS

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

_POWERS = {
    spelling: power
    for spellings, power in (
        ("k thousand tsd", 3),
        ("m mm mn mio million", 6),
        ("b bn mrd billion", 9),
        ("t tn trillion", 12),
    )
    for spelling in spellings.split()
}
_SIGN = f"[{CURRENCY_SIGNS}]"
_SHORTENED = (
    rf"(?i)^([-+]?){_SIGN}? ?([-+]?)"
    r"([0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})([.,][0-9]{1,9})?"
    rf" ?({'|'.join(_POWERS)}|-)\.? ?{_SIGN}?$"
)


def in_full(text: str) -> float | None:
    if not (match := re.match(_SHORTENED, text)):
        return None
    before, after, whole, fraction, letters = match.groups("")
    digits = f"{'-' if letters == '-' else before or after}{whole.replace(',', '')}.{fraction[1:]}"
    return float(Decimal(digits).scaleb(_POWERS.get(letters.casefold(), 0)))


def all_in_full(cells: "Cells") -> Vector | None:
    """Return the column's numbers, if some are shortened.

    With no currency, 5m may be metres and 12B a house, so there must be a K, or an M and a B.
    """
    if not (shortened := cells.matching(_SHORTENED)).any():
        return None
    has_k, has_m, has_b, has_words = (
        cells.matching(each)[shortened].any()
        for each in ("[0-9 ][kK]$", "[0-9 ]M$", "[0-9 ]B$", "(?i)(llion|bn|mio|mrd|[.,][0-9]+-$)")
    )
    is_mixed = has_k and (has_m or not np.isnan(cells.numbers).all())
    if not (cells.matching(_SIGN)[shortened].any() or is_mixed or has_words or (has_m and has_b)):
        return None
    return np.where(shortened, cells.parsed(shortened, in_full), cells.numbers)
