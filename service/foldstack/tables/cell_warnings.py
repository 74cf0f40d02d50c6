"""Warnings about a column whose cells may not mean what they are taken to mean."""

import unicodedata
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.errors import listed, quoted
from foldstack.tables.values import CURRENCY_SIGNS

if TYPE_CHECKING:
    from foldstack.tables.cells import Cells


def lookalike_warnings(name: str, keys: list[str]) -> list[Notice]:
    def folded(key: str) -> str:
        return unicodedata.normalize("NFKC", key).casefold().removesuffix(".")

    spellings = Counter(map(folded, keys))
    twins = sorted((key for key in keys if spellings[folded(key)] > 1), key=folded)
    if not twins:
        return []
    message = (
        f"The column {quoted(name)} has values that differ only in letter case, width or a final "
        f"full stop, and are kept apart: {listed(twins, 6)}."
    )
    return [Notice(code="lookalike_values", message=message, column=name, count=len(twins))]


def sign_warnings(name: str, cells: "Cells") -> list[Notice]:
    """Say where a currency or percent sign changes a number, or is all that tells two apart."""
    numeric = ~np.isnan(cells.numbers)
    examples = {
        sign: text
        for sign in f"{CURRENCY_SIGNS}%"
        for text in cells.texts(numeric & cells.matching(f"[{sign}]"), 1)
    }
    warnings = []
    if percentage := examples.pop("%", None):
        message = (
            f"The column {quoted(name)} has percentages such as {quoted(percentage)}. They are "
            "read as a spreadsheet holds them, so that 12% is 0.12."
        )
        warnings.append(Notice(code="percentages", message=message, column=name))
    if len(examples) > 1:
        message = (
            f"The column {quoted(name)} mixes currencies: {listed(examples.values())}. The amounts "
            "are read as they stand, and not converted."
        )
        warnings.append(Notice(code="mixed_currencies", message=message, column=name))
    return warnings
