"""Warnings about a column whose cells may not mean what they are taken to mean."""

import re
import unicodedata
from collections import Counter

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.errors import listed, quoted
from foldstack.tables.cells import Cells
from foldstack.tables.values import CURRENCY_SIGNS

_FEWEST_QUANTITIES = 10
_WITH_A_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s?([^0-9.,\s][^0-9]{0,9})")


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


def text_warnings(name: str, cells: Cells) -> list[Notice]:
    """For a column that counts as text, though it may have been meant as numbers."""
    return _mostly_numbers_warnings(name, cells) or _unit_warnings(name, cells)


def _mostly_numbers_warnings(name: str, cells: Cells) -> list[Notice]:
    numeric = ~np.isnan(cells.numbers)
    if numeric.sum() <= max(_FEWEST_QUANTITIES, cells.filled.sum() / 2):
        return []
    odd = cells.texts(cells.filled & ~numeric, 3) or cells.texts(cells.matching("^0[0-9]"), 3)
    if not odd:
        return []
    message = (
        f"The column {quoted(name)} is mostly numbers, but counts as text because "
        f"of cells such as {listed(odd)}. `column_kinds` can make it a number."
    )
    return [Notice(code="numbers_as_categories", message=message, column=name)]


def _unit_warnings(name: str, cells: Cells) -> list[Notice]:
    texts = cells.texts(cells.filled, 1000)
    matches = list(filter(None, map(_WITH_A_UNIT.fullmatch, texts)))
    for unit, count in Counter(match[1] for match in matches).most_common(1):
        if count > max(_FEWEST_QUANTITIES, len(texts) / 2):
            example = next(match[0] for match in matches if match[1] == unit)
            message = (
                f"The column {quoted(name)} holds text such as {quoted(example)}. To have it read "
                f"as numbers, take {quoted(unit)} out of the cells."
            )
            return [Notice(code="numbers_with_unit", message=message, column=name)]
    return []


def sign_warnings(name: str, cells: Cells) -> list[Notice]:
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
