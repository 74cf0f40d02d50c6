"""Deciding each column's kind, or that the column should be ignored."""

from foldstack.data.cells import Cells
from foldstack.data.columns import IGNORED, KINDS
from foldstack.data.columns.base import ColumnKind, Profile
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.number import Number
from foldstack.data.columns.text import Text
from foldstack.data.parsing.notation import NumberNotation
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ModelColumn

_FEWEST_FILLED_CELLS = 5

_MOST_VARIANTS_OF_A_CONSTANT = 9


def profile(name: str, cells: Cells, asked: str | None = None) -> Profile:
    """Describe a column, deciding its kind unless one is asked for."""
    if asked == IGNORED:
        return ignored(name, cells, "you chose to ignore it")
    if asked is None:
        kind = kind_for(name, cells)
        reason = (
            cells.metadata.why_no_feature
            or _why_uninformative(cells)
            or kind.why_doubted(name, cells)
        )
    elif asked in KINDS:
        kind, reason = KINDS[asked], None
    else:
        message = f"{quoted(asked)} is not a kind of column. {suggest(asked, [*KINDS, IGNORED])}"
        raise InvalidInput.at("/column_kinds", message)
    if reason:
        result = ignored(name, cells, reason)
        message = f"The column {quoted(name)} is ignored: {reason}."
        if result.column.distinct > 1:
            message += " To use it, give it a kind in `column_kinds`."
        result.warnings.append(Notice(code="ignored_column", message=message, column=name))
    else:
        result = kind.profile(name, cells)
        _remember_the_table(result.column, cells)
    if not cells.metadata.why_no_feature:
        result.warnings += kind.kind_warnings(name, cells)
    return result


def kind_for(name: str, cells: Cells) -> type[ColumnKind]:
    kind = KINDS.get(cells.metadata.declared_kind or "") or next(
        kind for kind in KINDS.values() if kind.recognises(cells)
    )
    return Datetime if kind is Number and Datetime.is_written_as_numbers(name, cells) else kind


def _remember_the_table(column: ModelColumn, cells: Cells) -> None:
    reading, notation = column.reading, cells.metadata.column_format.notation
    assert reading is not None
    reading.missing_values = list(cells.metadata.column_format.missing_values)
    if isinstance(notation, NumberNotation):
        reading.decimal, reading.thousands = notation.decimal, notation.thousands
    elif notation:
        reading.date_order = notation.order


def as_what_it_holds(name: str, cells: Cells) -> Profile:
    """Describe a column that looks like an identifier as the number or the text that it is."""
    return profile(name, cells, Number.name if Number.recognises(cells) else Text.name)


def ignored(name: str, cells: Cells, reason: str) -> Profile:
    missing, distinct = int(cells.counts[~cells.filled].sum()), int(cells.filled.sum())
    return Profile(
        ModelColumn(name=name, kind=IGNORED, missing=missing, distinct=distinct, reason=reason)
    )


def _why_uninformative(cells: Cells) -> str | None:
    rows, filled = len(cells.index), int(cells.counts[cells.filled].sum())
    if not filled:
        return "it is empty"
    if filled < min(_FEWEST_FILLED_CELLS, rows / 100):
        return "it is nearly empty"
    few_variants = cells.filled.sum() <= _MOST_VARIANTS_OF_A_CONSTANT
    if filled == rows and few_variants and len(set(cells.keys)) == 1:
        return "it is constant"
    return None
