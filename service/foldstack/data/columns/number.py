"""Numbers, including currency amounts, percentages and numbers with a unit."""

import re
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.data.columns import magnitudes, units
from foldstack.data.columns.base import (
    IDENTIFIER,
    ROW_NUMBER,
    ROWS_TO_TELL_AN_IDENTIFIER,
    CellIssue,
    InputKind,
    Line,
    Noted,
    Profile,
    Quantity,
)
from foldstack.data.columns.category import UNSEEN_CATEGORY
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

IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|no\.?|nr\.?)$|^unnamed: |^column_1$)|[a-z](Id|ID)$"
)
_LARGEST_EXACT_INTEGER = 1e15
_MOST_LEVELS_WITH_A_UNIT = 5
_TYPED_DURATION = re.compile(f"(-?[0-9]{{1,19}}){UNIT_SPACE}[mun]?s")
_OTHER_SIGN = CellIssue(
    "other_sign",
    "has a different currency or percent sign from the training data",
    "the number is used without conversion",
)
_OUTSIDE_RANGE = CellIssue(
    "outside_range",
    "lies outside the training range",
    "the prediction is less reliable",
    is_allowed=True,
)


class Number(Quantity):
    """A number, also encoded as a category if single values have effects of their own."""

    name = "number"
    inputs: tuple[InputKind, ...] = ("number",)
    json_type = "number"
    fault = "not_a_number", "is not a number such as 1234.5"

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self._levels = {float(each): at for at, each in enumerate(column.categories or [])}
        if self._levels:
            self.inputs = ("number", "category")
        self.takes_numbers_as_they_are = not (
            column.percentages or self.column_format.missing_numbers or self._levels
        )
        if self.reading.lowest is not None and self.reading.highest is not None:
            self.bounds = self.reading.lowest, self.reading.highest
        if column.percentages:
            self.fault = "not_a_percentage", "is not a percentage such as 12% or 0.12"
        elif self.reading.unit:
            self.fault = "not_a_number", f"is not a number in {quoted(self.reading.unit)}"
        elif self.reading.currency:
            self.fault = "not_a_number", f"is not a number in {quoted(self.reading.currency)}"
        own = self.reading.currency or ("%" if column.percentages else self.reading.unit)
        others = f"{CURRENCY_SIGNS}%".replace(own or "", "")
        self._other_sign = f"[{others}]" if own and not self.reading.exact else None

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.numbers

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        if (in_full := magnitudes.all_in_full(cells)) is not None and cls.fits(cells, in_full):
            return True
        if not super().recognises(cells):
            enough = cells.filled.sum() > _MOST_LEVELS_WITH_A_UNIT
            return bool(enough and (found := _with_unit(cells)) and cls.fits(cells, found[1]))
        zero_padded_codes = cells.matching("^0[0-9]+$").any() and not cells.matching(r"\.").any()
        return not zero_padded_codes

    @classmethod
    def why_doubted(cls, name: str, cells: "Cells") -> str | None:
        if not cells.filled.sum() == len(cells.index) >= ROWS_TO_TELL_AN_IDENTIFIER:
            return None
        numbers = cells.numbers[cells.index]
        is_named = IDENTIFIER_NAME.search(name) and (numbers % 1 == 0).all()
        if (is_named or numbers[0] in (0, 1)) and (np.diff(numbers) == 1).all():
            return ROW_NUMBER
        return IDENTIFIER if is_named else None

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        in_full = magnitudes.all_in_full(cells)
        if in_full is None and (found := _with_unit(cells)):
            return cls.profile_of(name, cells, found[1], **dict(found[0]) | {"own_sign_only": True})
        numbers = cells.numbers if in_full is None else in_full
        numbers = truths if (truths := as_truths(cells)) is not None else numbers
        known = ~np.isnan(numbers)
        is_flag = bool(np.isin(numbers[known], (0, 1)).all())
        signs = [sign for sign in CURRENCY_SIGNS if cells.matching(f"[{sign}]")[known].any()]
        currency = signs[0] if len(signs) == 1 else None
        reading = {"is_flag": is_flag, "currency": currency, "own_sign_only": True}
        is_shortened = bool(signs) or in_full is not None
        result = cls.profile_of(name, cells, numbers, magnitudes=is_shortened, **reading)
        has_percent_signs = cells.matching("%$")[known].any()
        result.column.percentages = bool(has_percent_signs and np.nanmax(np.abs(numbers)) <= 1)
        return result

    def encode_cell(self, text: str) -> Line | Noted | None:
        if (number := parse_number(text)) is None:
            number = self._other_spelling(text)
        if number is None or (self.column.percentages and abs(number) > 1 and "%" not in text):
            return None
        line = (number, self._levels.get(number, UNSEEN_CATEGORY)) if self._levels else (number,)
        if self._other_sign and re.search(
            self._other_sign, text.replace(self.reading.unit or "", "")
        ):
            return None if self.reading.own_sign_only else Noted(line, _OTHER_SIGN)
        if self.reading.lowest is not None and not self.bounds[0] <= number <= self.bounds[1]:
            return Noted(line, _OUTSIDE_RANGE)
        return line

    def _other_spelling(self, text: str) -> float | None:
        if self.reading.exact:  # It learnt a typed duration as its bare count.
            return float(match[1]) if (match := _TYPED_DURATION.fullmatch(text)) else None
        if self.reading.is_flag:
            return TRUTH_VALUES.get(text.lower())
        if self.reading.magnitudes:
            return magnitudes.in_full(text)
        return units.amount_in(self.reading, text)

    def shortcut(self, cells: "Cells") -> tuple[Matrix, Mask]:
        numbers = cells.numbers
        unread = (numbers < self.bounds[0]) | (numbers > self.bounds[1])
        unread |= np.abs(numbers) > 1 if self.column.percentages else False
        unread |= cells.matching(self._other_sign) if self._other_sign else False
        lines = numbers[:, None].copy()
        if self._levels:
            codes = [self._levels.get(each, UNSEEN_CATEGORY) for each in numbers.tolist()]
            lines = np.column_stack([numbers, np.where(np.isnan(numbers), np.nan, codes)])
        return lines, cells.filled & (np.isnan(numbers) | unread)

    def usual_spelling(self, line: Line) -> str:
        return (
            "" if np.isnan(line[0]) else f"{cell_text(line[0])} {self.reading.unit or ''}".strip()
        )

    def typical_cell(self, values: Vector) -> float:
        median = float(f"{values[len(values) // 2]:.15g}")
        return int(median) if median % 1 == 0 and abs(median) < _LARGEST_EXACT_INTEGER else median


def as_truths(cells: "Cells") -> Vector | None:
    """Return each distinct value as 0 or 1, if all of them are words such as no and yes."""
    if cells.filled.sum() > len(TRUTH_VALUES):
        return None
    truths = cells.parsed(cells.filled, lambda text: TRUTH_VALUES.get(text.lower()))
    return None if np.isnan(truths[cells.filled]).any() else truths


def _with_unit(cells: "Cells") -> tuple[ColumnReading, Vector] | None:
    """Return how to read the values, and their numbers, if most of them share a unit."""
    bare = ~np.isnan(cells.numbers)
    if 2 * bare.sum() > cells.filled.sum() or not (reading := units.usual_reading(cells)):
        return None
    amounts = cells.parsed(cells.filled & ~bare, partial(units.amount_in, reading))
    return reading, np.where(bare, cells.numbers, amounts)
