"""Numbers, also as spreadsheets show amounts and percentages."""

import re
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.columns.base import ROWS_TO_TELL_AN_IDENTIFIER, Profile, Quantity
from foldstack.contracts.models import ModelColumn
from foldstack.tables.values import parse_number

if TYPE_CHECKING:
    from foldstack.tables.cells import Cells

ROW_NUMBER = "it numbers the rows"
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|no\.?|nr\.?)$|^unnamed: |^column_1$)|[a-z](Id|ID)$"
)
_LARGEST_EXACT_INTEGER = 1e15


class Number(Quantity):
    name = broad_kind = "number"
    inputs = ("number",)
    json_type = "number"
    fault = "not_a_number", "is not a number such as 1234.5"

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self.takes_numbers_as_they_are = not column.percentages
        if column.percentages:
            self.fault = "not_a_percentage", "is not a percentage such as 12% or 0.12"

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.numbers

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        if not super().recognises(cells):
            return False
        zero_padded_codes = cells.matching("^0[0-9]+$").any() and not cells.matching(r"\.").any()
        return not zero_padded_codes

    @classmethod
    def why_useless(cls, name: str, cells: "Cells") -> str | None:
        if not cells.filled.sum() == len(cells.index) >= ROWS_TO_TELL_AN_IDENTIFIER:
            return None
        numbers = cells.numbers[cells.index]
        if numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
            return ROW_NUMBER
        if _IDENTIFIER_NAME.search(name) and (numbers % 1 == 0).all():
            return "its name and its distinct whole numbers look like an identifier"
        return None

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        result, numbers = super().profile(name, cells), cells.numbers
        has_percent_signs = cells.matching("%$")[~np.isnan(numbers)].any()
        result.column.percentages = bool(has_percent_signs and np.nanmax(np.abs(numbers)) <= 1)
        return result

    def encode_cell(self, text: str) -> tuple[float] | None:
        number = parse_number(text)
        if number is None or (self.column.percentages and abs(number) > 1 and "%" not in text):
            return None
        return (number,)

    def encode_cells(self, cells: "Cells") -> tuple[Matrix, Mask]:
        numbers = cells.numbers
        if self.column.percentages:
            numbers = np.where((np.abs(numbers) > 1) & ~cells.matching("%"), np.nan, numbers)
        return numbers[:, None], np.isnan(numbers) & cells.filled

    def typical_cell(self, values: Vector) -> float:
        median = float(values[len(values) // 2])
        return int(median) if median % 1 == 0 and abs(median) < _LARGEST_EXACT_INTEGER else median
