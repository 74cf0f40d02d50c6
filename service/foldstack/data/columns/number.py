"""Numbers, including currency amounts, percentages and numbers with a unit."""

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.data.columns import units
from foldstack.data.columns.base import (
    ROWS_TO_TELL_AN_IDENTIFIER,
    CellIssue,
    Line,
    Noted,
    Profile,
    Quantity,
)
from foldstack.data.parsing.values import (
    CURRENCY_SIGNS,
    TRUTH_VALUES,
    UNIT_SPACE,
    cell_text,
    parse_number,
)
from foldstack.errors import quoted
from foldstack.schemas.models import ColumnReading, ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

ROW_NUMBER = "it numbers the rows"
IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|no\.?|nr\.?)$|^unnamed: |^column_1$)|[a-z](Id|ID)$"
)
_LARGEST_EXACT_INTEGER = 1e15
_MOST_LEVELS_WITH_A_UNIT = 5
_TYPED_DURATION = re.compile(f"(-?[0-9]{{1,19}}){UNIT_SPACE}[mun]?s")
_OTHER_SIGN = CellIssue(
    "other_sign", "has another sign than the amounts in training", "it is read as it stands"
)
_OUTSIDE_RANGE = CellIssue(
    "outside_range", "lies outside the training range", "the answer is less sure", is_allowed=True
)


class Number(Quantity):
    name = "number"
    inputs = ("number",)
    json_type = "number"
    fault = "not_a_number", "is not a number such as 1234.5"

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self.takes_numbers_as_they_are = not (
            column.percentages or self.column_format.missing_numbers
        )
        if self.reading.lowest is not None and self.reading.highest is not None:
            self.bounds = self.reading.lowest, self.reading.highest
        if column.percentages:
            self.fault = "not_a_percentage", "is not a percentage such as 12% or 0.12"
        elif self.reading.unit:
            self.fault = "not_a_number", f"is not a number in {quoted(self.reading.unit)}"
        own = self.reading.currency or ("%" if column.percentages else self.reading.unit)
        others = f"{CURRENCY_SIGNS}%".replace(own or "", "")
        self._other_sign = f"[{others}]" if own and not self.reading.exact else None

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.numbers

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        if not super().recognises(cells):
            enough = cells.filled.sum() > _MOST_LEVELS_WITH_A_UNIT
            return bool(enough and (found := _with_unit(cells)) and cls.fits(cells, found[1]))
        zero_padded_codes = cells.matching("^0[0-9]+$").any() and not cells.matching(r"\.").any()
        return not zero_padded_codes

    @classmethod
    def why_useless(cls, name: str, cells: "Cells") -> str | None:
        if not cells.filled.sum() == len(cells.index) >= ROWS_TO_TELL_AN_IDENTIFIER:
            return None
        numbers = cells.numbers[cells.index]
        if numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
            return ROW_NUMBER
        if IDENTIFIER_NAME.search(name) and (numbers % 1 == 0).all():
            return "its name and its distinct whole numbers look like an identifier"
        return None

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        if found := _with_unit(cells):
            return cls.profile_of(name, cells, found[1], **dict(found[0]))
        numbers = cells.numbers
        known = ~np.isnan(numbers)
        is_flag = bool(np.isin(numbers[known], (0, 1)).all())
        signs = [sign for sign in CURRENCY_SIGNS if cells.matching(f"[{sign}]")[known].any()]
        currency = signs[0] if len(signs) == 1 else None
        result = cls.profile_of(name, cells, numbers, is_flag=is_flag, currency=currency)
        has_percent_signs = cells.matching("%$")[known].any()
        result.column.percentages = bool(has_percent_signs and np.nanmax(np.abs(numbers)) <= 1)
        return result

    def encode_cell(self, text: str) -> Line | Noted | None:
        if (number := parse_number(text)) is None:
            number = self._other_spelling(text)
        if number is None or (self.column.percentages and abs(number) > 1 and "%" not in text):
            return None
        if self._other_sign and re.search(
            self._other_sign, text.replace(self.reading.unit or "", "")
        ):
            return Noted((number,), _OTHER_SIGN)
        if self.reading.lowest is not None and not self.bounds[0] <= number <= self.bounds[1]:
            return Noted((number,), _OUTSIDE_RANGE)
        return (number,)

    def _other_spelling(self, text: str) -> float | None:
        if self.reading.exact:  # It learnt a typed duration as its bare count.
            return float(match[1]) if (match := _TYPED_DURATION.fullmatch(text)) else None
        if self.reading.is_flag:
            return TRUTH_VALUES.get(text.lower())
        return units.amount_in(self.reading, text)

    def shortcut(self, cells: "Cells") -> tuple[Matrix, Mask]:
        numbers = cells.numbers
        unread = (numbers < self.bounds[0]) | (numbers > self.bounds[1])
        unread |= np.abs(numbers) > 1 if self.column.percentages else False
        unread |= cells.matching(self._other_sign) if self._other_sign else False
        return numbers[:, None].copy(), cells.filled & (np.isnan(numbers) | unread)

    def usual_spelling(self, line: Line) -> str:
        return (
            "" if np.isnan(line[0]) else f"{cell_text(line[0])} {self.reading.unit or ''}".strip()
        )

    def typical_cell(self, values: Vector) -> float:
        median = float(values[len(values) // 2])
        return int(median) if median % 1 == 0 and abs(median) < _LARGEST_EXACT_INTEGER else median


def _with_unit(cells: "Cells") -> tuple[ColumnReading, Vector] | None:
    """Return how to read the values, and their numbers, if most of them share a unit."""
    bare = ~np.isnan(cells.numbers)
    if 2 * bare.sum() > cells.filled.sum() or not (reading := units.usual_reading(cells)):
        return None
    amounts = cells.parsed(cells.filled & ~bare, partial(units.amount_in, reading))
    return reading, np.where(bare, cells.numbers, amounts)
