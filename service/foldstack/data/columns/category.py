"""Categories, each encoded as its position in the list that the model remembers."""

import re
import unicodedata
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from foldstack.arrays import Vector
from foldstack.data.columns.base import (
    ROWS_TO_TELL_AN_IDENTIFIER,
    CellIssue,
    ColumnKind,
    Line,
    Noted,
    Profile,
)
from foldstack.data.columns.units import mixed_unit_warnings
from foldstack.data.parsing.dates import parse_exported_days
from foldstack.data.parsing.values import TRUTH_VALUES, canonical
from foldstack.errors import listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

T = TypeVar("T")

UNSEEN_CATEGORY = -1.0
MOST_CATEGORIES = 20_000
_MOST_DISTINCT_SHARE = 0.95
_FEWEST_QUANTITIES = 10
_ZERO_PADDED = re.compile("^0+(?=[0-9]+$)")
_PADDED_OTHERWISE = CellIssue(
    "leading_zeros",
    "differs from a known category only by leading zeros",
    "it is taken for that one",
)
_NEW_GROUP = CellIssue(
    "new_group", "is new to the model", "the other columns alone give the answer", is_allowed=True
)


class Category(ColumnKind):
    name = "category"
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
        too_many = distinct > min(_MOST_DISTINCT_SHARE * filled, MOST_CATEGORIES)
        if too_many and filled >= ROWS_TO_TELL_AN_IDENTIFIER:
            return "it has so many distinct values that it looks like an identifier"
        return None

    @classmethod
    def kind_warnings(cls, name: str, cells: "Cells") -> list[Notice]:
        return _mostly_numbers_warnings(name, cells) or mixed_unit_warnings(name, cells)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        tally = cells.tally()
        missing = len(cells.index) - tally.total()
        has_dates = not np.isnan(cells.days[cells.filled]).any()
        column = cls.described(
            name, missing, len(tally), categories=sorted(tally), has_dates=has_dates
        )
        return Profile(column, lookalike_warnings(name, list(tally)))

    def encode_cell(self, text: str) -> Line | Noted | None:
        if (code := self.known_texts.get(canonical(text))) is not None:
            return (code,)
        if self.reading.exact:
            return None
        if (
            self.reading.has_dates
            and (code := self._by_date.get(parse_exported_days(text))) is not None
        ):
            return (code,)
        key = folded(text)
        if (code := self._alike.get(key, self._by_truth.get(TRUTH_VALUES.get(key)))) is not None:
            return (code,)
        if key.isdigit() and (code := self._unpadded.get(_ZERO_PADDED.sub("", key))) is not None:
            return Noted((code,), _PADDED_OTHERWISE)
        return Noted((UNSEEN_CATEGORY,), _NEW_GROUP) if self.reading.is_key else None

    @cached_property
    def _alike(self) -> dict[str, int]:
        return _codes_of_the_unique(list(map(folded, self._categories)))

    @cached_property
    def _by_date(self) -> dict[float | None, int]:
        codes = _codes_of_the_unique(list(map(parse_exported_days, self._categories)))
        return {days: code for days, code in codes.items() if days is not None}

    @cached_property
    def _unpadded(self) -> dict[str, int]:
        return _codes_of_the_unique([_ZERO_PADDED.sub("", each) for each in self._categories])

    @cached_property
    def _by_truth(self) -> dict[float | None, int]:
        """The code of each truth value, if the column has one word for yes and one for no."""
        truths = [TRUTH_VALUES.get(each.lower()) for each in self._categories]
        return {} if None in truths or len(truths) != 2 else _codes_of_the_unique(truths)

    def usual_spelling(self, line: Line) -> str | None:
        return None if line[0] == UNSEEN_CATEGORY else self._categories[int(line[0])]

    def typical_cell(self, values: Vector) -> str:
        return self._categories[np.bincount(values.astype(int)).argmax()]


def lookalike_warnings(name: str, keys: list[str]) -> list[Notice]:
    def plain(key: str) -> str:
        return unicodedata.normalize("NFKC", key).casefold().removesuffix(".")

    counts = Counter(map(plain, keys))
    twins = sorted((key for key in keys if counts[plain(key)] > 1), key=plain)
    if not twins:
        return []
    message = (
        f"The column {quoted(name)} has values that differ only in letter case, width or a final "
        f"full stop, and are kept apart: {listed(twins, 6)}."
    )
    return [Notice(code="lookalike_values", message=message, column=name, count=len(twins))]


def folded(text: str) -> str:
    return canonical(" ".join(unicodedata.normalize("NFKC", text).casefold().split()))


def _codes_of_the_unique(keys: list[T]) -> dict[T, int]:
    counts = Counter(keys)
    return {key: code for code, key in enumerate(keys) if counts[key] == 1}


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
