"""Categories, each encoded as its position in the list that the model remembers."""

import re
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Vector
from foldstack.columns.base import ROWS_TO_TELL_AN_IDENTIFIER, ColumnKind, Profile
from foldstack.contracts.base import Notice
from foldstack.contracts.models import ModelColumn
from foldstack.errors import listed, quoted
from foldstack.tables.cell_warnings import lookalike_warnings
from foldstack.tables.values import canonical

if TYPE_CHECKING:
    from foldstack.tables.cells import Cells

UNSEEN_CATEGORY = -1.0
_MOST_CATEGORIES = 20_000
_MOST_DISTINCT_SHARE = 0.95
_FEWEST_QUANTITIES = 10
_WITH_A_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s?([^0-9.,\s][^0-9]{0,9})")


class Category(ColumnKind):
    name = broad_kind = "category"
    inputs = ("category",)
    fault = "unseen_category", "was never seen in training"
    unknown = UNSEEN_CATEGORY

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self._categories = column.categories or []
        # No enum: an unseen category is valid, and generators choke on values like <=50K.
        self.hint = f"Such as {listed(self._categories, 8)}."
        self.known_texts = {key: code for code, key in enumerate(self._categories)}

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        return True

    @classmethod
    def why_useless(cls, name: str, cells: "Cells") -> str | None:
        filled, distinct = cells.counts[cells.filled].sum(), cells.filled.sum()
        too_many = distinct > min(_MOST_DISTINCT_SHARE * filled, _MOST_CATEGORIES)
        if too_many and filled >= ROWS_TO_TELL_AN_IDENTIFIER:
            return "it has so many distinct values that it looks like an identifier"
        return None

    @classmethod
    def doubts(cls, name: str, cells: "Cells") -> list[Notice]:
        return _mostly_numbers_warnings(name, cells) or _unit_warnings(name, cells)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        tally = cells.tally()
        missing = len(cells.index) - tally.total()
        column = cls.described(name, missing, len(tally), categories=sorted(tally))
        return Profile(column, lookalike_warnings(name, list(tally)))

    def encode_cell(self, text: str) -> tuple[float] | None:
        return None if (code := self.known_texts.get(canonical(text))) is None else (code,)

    def typical_cell(self, values: Vector) -> str:
        return self._categories[np.bincount(values.astype(int)).argmax()]


def _mostly_numbers_warnings(name: str, cells: "Cells") -> list[Notice]:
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


def _unit_warnings(name: str, cells: "Cells") -> list[Notice]:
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
