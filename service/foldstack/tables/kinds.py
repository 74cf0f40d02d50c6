"""Deciding, once, whether a column holds numbers, categories or dates, or is of no use."""

import re
from dataclasses import dataclass, field

import numpy as np

from foldstack.arrays import Mask, Vector
from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import ColumnKind
from foldstack.contracts.models import ModelColumn
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.tables import cell_warnings
from foldstack.tables.cells import Cells
from foldstack.tables.values import is_gap_marker

_DIRTY_SHARE = 0.05
_MOST_CATEGORIES = 20_000
_ROWS_TO_TELL_AN_IDENTIFIER = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|index|no\.?|nr\.?)$|^unnamed: |^column_1$)|[a-z](Id|ID)$"
)
ROW_NUMBER = "it numbers the rows"


@dataclass
class Profile:
    column: ModelColumn
    warnings: list[Notice] = field(default_factory=list)


def profile(name: str, cells: Cells, kind: ColumnKind | None = None) -> Profile:
    """Describe a column, deciding its kind unless one is given."""
    if kind == "ignored":
        return ignored(name, cells, "the request says so")
    if kind is None:
        kind = _kind_of(cells)
        if reason := _why_useless(name, cells, kind):
            result = ignored(name, cells, reason)
            message = f"The column {quoted(name)} is ignored: {reason}."
            if result.column.distinct > 1:
                message += " To use it, give it a kind in `column_kinds`."
            result.warnings.append(Notice(code="ignored_column", message=message, column=name))
            if kind == "category":
                result.warnings += cell_warnings.text_warnings(name, cells)
            return result
    return _categories(name, cells) if kind == "category" else _quantities(name, cells, kind)


def ignored(name: str, cells: Cells, reason: str) -> Profile:
    missing, distinct = int(cells.counts[~cells.filled].sum()), int(cells.filled.sum())
    return Profile(
        ModelColumn(name=name, kind="ignored", missing=missing, distinct=distinct, reason=reason)
    )


def _kind_of(cells: Cells) -> ColumnKind:
    if _mostly(cells, ~np.isnan(cells.numbers)):
        zero_padded_codes = cells.matching("^0[0-9]+$").any() and not cells.matching(r"\.").any()
        return "category" if zero_padded_codes else "number"
    return "datetime" if _mostly(cells, ~np.isnan(cells.days)) else "category"


def _mostly(cells: Cells, parsed: Mask) -> bool:
    """Whether all but a few dirty cells were parsed."""
    clean = cells.counts[parsed].sum()
    other = cells.filled & ~parsed
    if other.sum() > _DIRTY_SHARE * clean + 50:
        return False
    dirty = cells.counts[other][[not is_gap_marker(text) for text in cells.texts(other)]]
    # Among 0, 1 and 2, a recurring "3+" is a level and no typing error.
    if parsed.sum() <= 10 and dirty.max(initial=0) >= 5:
        return False
    return bool(clean and dirty.sum() <= max(_DIRTY_SHARE * clean, min(2, clean // 4)))


def _why_useless(name: str, cells: Cells, kind: ColumnKind) -> str | None:
    rows, filled = len(cells.index), int(cells.counts[cells.filled].sum())
    distinct = int(cells.filled.sum())
    if not filled:
        return "it is empty"
    if filled < min(5, rows / 100):
        return "it is nearly empty"
    if filled == rows and distinct < 10 and len(set(cells.keys)) == 1:
        return "it is constant"
    if filled < _ROWS_TO_TELL_AN_IDENTIFIER:
        return None
    if kind == "category" and (distinct > 0.95 * filled or distinct > _MOST_CATEGORIES):
        return "it has so many distinct values that it looks like an identifier"
    if kind == "number" and distinct == rows:
        numbers = cells.numbers[cells.index]
        if numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
            return ROW_NUMBER
        if _IDENTIFIER_NAME.search(name) and (numbers % 1 == 0).all():
            return "its name and its distinct whole numbers look like an identifier"
    return None


def _categories(name: str, cells: Cells) -> Profile:
    tally = cells.tally()
    column = ModelColumn(
        name=name,
        kind="category",
        missing=len(cells.index) - tally.total(),
        distinct=len(tally),
        categories=sorted(tally),
    )
    warnings = cell_warnings.lookalike_warnings(name, list(tally)) + cell_warnings.text_warnings(
        name, cells
    )
    return Profile(column, warnings)


def _quantities(name: str, cells: Cells, kind: ColumnKind) -> Profile:
    parsed: Vector = cells.numbers if kind == "number" else cells.days
    gaps = np.isnan(parsed)
    if gaps.all():
        raise InvalidInput.at("/column_kinds", f"No cell of the column {quoted(name)} is a {kind}.")
    missing, distinct = int(cells.counts[gaps].sum()), len(np.unique(parsed[~gaps]))
    result = Profile(ModelColumn(name=name, kind=kind, missing=missing, distinct=distinct))
    result.column.percentages = bool(
        kind == "number" and cells.matching("%$")[~gaps].any() and np.nanmax(np.abs(parsed)) <= 1
    )
    if (dirty := gaps & cells.filled).any():
        count = int(cells.counts[dirty].sum())
        message = (
            f"In the column {quoted(name)}, {count} of the cells are not a {kind} and count as "
            f"missing, such as {listed(cells.texts(dirty, 3))}."
        )
        result.warnings.append(
            Notice(code=f"not_a_{kind}", message=message, column=name, count=count)
        )
    return result
