"""Categories, each encoded as its position in the list that the model remembers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Matrix, Texts
from foldstack.data.columns.base import (
    IDENTIFIER,
    ROWS_TO_TELL_AN_IDENTIFIER,
    CellIssue,
    ColumnKind,
    Line,
    Noted,
    Profile,
)
from foldstack.data.columns.known_values import KnownValues, common_values
from foldstack.data.columns.units import mixed_unit_warnings
from foldstack.data.parsing.dates import parse_exported_days
from foldstack.data.parsing.values import TRUTH_VALUES, canonical
from foldstack.errors import listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

UNSEEN_CATEGORY = -1.0
MOST_CATEGORIES = 20_000
_MOST_DISTINCT_SHARE = 0.95
_FEWEST_QUANTITIES = 10
_ZERO_PADDED = re.compile("^0+(?=[0-9]+$)")
_PADDED_OTHERWISE = CellIssue(
    "leading_zeros",
    "differs from a known category only by leading zeros",
    "it is read as that category",
)
_RARE_OR_NEW = CellIssue(
    "unseen_category", "was never seen in training, or was too rare to learn from", is_allowed=True
)
_NEW_GROUP = CellIssue(
    "new_group",
    "is a group that was not in the training data",
    "the prediction uses only the other columns",
    is_allowed=True,
)


class Category(ColumnKind):
    name = "category"
    inputs = ("category",)
    fault = "unseen_category", "was never seen in training"
    unknown = UNSEEN_CATEGORY

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self._categories = column.categories or []
        self.known = KnownValues(column, str, self._as_date, folded, unpadded)
        # The model has then learnt what rare values mean, and cannot tell them from new ones.
        self._had_rare_values = column.distinct > len(self._categories)

    @cached_property
    def hint(self) -> str:  # type: ignore[override]
        # No enum: an unseen category is valid, and generators choke on values like <=50K.
        return f"Such as {listed(self.known.shown, 8)}."

    @cached_property
    def known_texts(self) -> Mapping[str, float]:  # type: ignore[override]
        return {key: code for code, key in enumerate(self._categories)}

    @classmethod
    def plain(cls, name: str) -> "Category":
        """Return a kind for a column that is only to be read as labels."""
        return cls(cls.described(name, 0, 0))

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        return True

    @classmethod
    def why_doubted(cls, name: str, cells: "Cells") -> str | None:
        filled, distinct = cells.counts[cells.filled].sum(), cells.filled.sum()
        is_distinct = distinct > _MOST_DISTINCT_SHARE * filled
        return IDENTIFIER if is_distinct and filled >= ROWS_TO_TELL_AN_IDENTIFIER else None

    @classmethod
    def kind_warnings(cls, name: str, cells: "Cells") -> list[Notice]:
        return _mostly_numbers_warnings(name, cells) or mixed_unit_warnings(name, cells)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        tally = cells.tally()
        missing = len(cells.index) - tally.total()
        has_dates = not np.isnan(cells.days[cells.filled]).any()
        dates = {"has_dates": has_dates, "local_time": has_dates}
        common = common_values(tally, len(cells.index), MOST_CATEGORIES)
        column = cls.described(name, missing, len(tally), **dates, **common)
        return Profile(column, lookalike_warnings(name, list(tally)))

    def encode_cell(self, text: str) -> Line | Noted | None:
        key, known = canonical(text), self.known
        if (code := self.known_texts.get(key)) is None and self.reading.salt:
            code = known.find(key, str)
        if code is not None:
            return (code,)
        if self.reading.exact:
            return None
        if self.reading.has_dates and (code := known.find(text, self._as_date)) is not None:
            return (code,)
        if (code := known.find(text, folded)) is None:
            code = self._by_truth.get(TRUTH_VALUES.get(key := folded(text)))
        if code is not None:
            return (code,)
        if key.isdigit() and (code := known.find(key, unpadded)) is not None:
            return Noted((code,), _PADDED_OTHERWISE)
        if self.reading.is_key:
            return Noted((UNSEEN_CATEGORY,), _NEW_GROUP)
        return Noted((UNSEEN_CATEGORY,), _RARE_OR_NEW) if self._had_rare_values else None

    def _as_date(self, text: str) -> str | None:
        if not self.reading.has_dates:
            return None
        days = parse_exported_days(text, self.reading.local_time)
        return None if days is None else repr(days)

    @cached_property
    def _by_truth(self) -> dict[float | None, int]:
        """The code of each truth value, if the column has one word for yes and one for no."""
        truths = [TRUTH_VALUES.get(each.lower()) for each in self._categories]
        is_a_flag = len(truths) == 2 and set(truths) == {0, 1}
        return {truth: at for at, truth in enumerate(truths)} if is_a_flag else {}

    def usual_spelling(self, line: Line) -> str | None:
        return None if line[0] == UNSEEN_CATEGORY else self._categories[int(line[0])]

    def example(self, lines: Matrix, texts: Texts) -> str | None:
        codes = lines[lines[:, 0] >= 0, 0].astype(int)
        return self._categories[np.bincount(codes).argmax()] if len(codes) else None


def look_of(key: str) -> str:
    """Return what values share if they differ only in case, width or a final full stop."""
    return unicodedata.normalize("NFKC", key).casefold().removesuffix(".")


def lookalike_warnings(name: str, keys: list[str]) -> list[Notice]:
    counts = Counter(map(look_of, keys))
    twins = sorted((key for key in keys if counts[look_of(key)] > 1), key=look_of)
    if not twins:
        return []
    message = (
        f"The column {quoted(name)} has values that differ only in letter case, character width or "
        f"a final full stop: {listed(twins, 6)}. They are treated as different values. If they "
        "mean the same, spell them the same way."
    )
    return [Notice(code="lookalike_values", message=message, column=name, count=len(twins))]


def folded(text: str) -> str:
    return canonical(" ".join(unicodedata.normalize("NFKC", text).casefold().split()))


def unpadded(text: str) -> str | None:
    return _ZERO_PADDED.sub("", text) if text.isdigit() else None


def _mostly_numbers_warnings(name: str, cells: "Cells") -> list[Notice]:
    numeric = ~np.isnan(cells.numbers)
    if numeric.sum() <= max(_FEWEST_QUANTITIES, cells.filled.sum() / 2):
        return []
    odd = cells.texts(cells.filled & ~numeric, 3) or cells.texts(cells.matching("^0[0-9]"), 3)
    if not odd:
        return []
    message = (
        f"The column {quoted(name)} is mostly numbers, but is treated as categories because of "
        f"cells such as {listed(odd)}. To read it as numbers, make it a `number` in `column_kinds`."
    )
    return [Notice(code="numbers_as_categories", message=message, column=name)]
