"""What a kind of column is: how it is recognised, what a model remembers, and how it is encoded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from foldstack.arrays import Mask, Matrix, Texts, Vector
from foldstack.data.parsing.notation import ColumnFormat, DateNotation, Notation, NumberNotation
from foldstack.data.parsing.values import is_missing_marker
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ColumnReading, ModelColumn

if TYPE_CHECKING:  # It needs Arrow, which JSON rows are encoded without.
    from foldstack.data.cells import Cells

InputKind = Literal["number", "category", "datetime", "text_length", "text", "member_output"]
"""The meaning of one column of an encoded table.

A text column gives a `text_length`, then perhaps a `category`, and last the `text` itself.
"""
Line = Sequence[Any]
"""The numbers that a cell becomes, one for each input. A `text` input has bytes instead."""

COUNTS_AS_UNKNOWN = "it counts as unknown"
ROWS_TO_TELL_AN_IDENTIFIER = 20
_DIRTY_SHARE = 0.05


@dataclass
class Profile:
    column: ModelColumn
    warnings: list[Notice] = field(default_factory=list)


class CellIssue(NamedTuple):
    """The code of a warning about a cell, what it says of that cell, and what comes of it."""

    code: str
    predicate: str
    outcome: str = COUNTS_AS_UNKNOWN


class Noted(NamedTuple):
    """A cell that is read, though not without a warning."""

    line: Line
    issue: CellIssue


class ColumnKind(ABC):
    """The class methods look at a training table. An instance reads cells for one model column."""

    name: ClassVar[str]
    """The column's `kind` in replies and in `column_kinds`."""
    inputs: tuple[InputKind, ...]
    """One for each number that a cell becomes."""
    json_type: ClassVar[Literal["number", "string"]] = "string"

    hint = ""
    """What to send, for a model's own OpenAPI document."""
    fault: tuple[str, str]
    """The code of the warning for a cell that cannot be read, and what it says of that cell."""
    unknown: float = np.nan
    """What such a cell is encoded as."""
    known_texts: Mapping[str, float] = {}
    """A short cut for JSON rows: texts with the one number that each becomes."""
    takes_numbers_as_they_are = False
    """A cell that arrives as a number needs no reading."""

    def __init__(self, column: ModelColumn) -> None:
        self.column = column

        self.reading = reading = column.reading or ColumnReading()
        notation: Notation | None = None
        if reading.decimal:
            notation = NumberNotation(reading.decimal, reading.thousands)
        elif reading.date_order:
            notation = DateNotation(reading.date_order)
        self.column_format = ColumnFormat(tuple(reading.missing_values), notation)

    @classmethod
    @abstractmethod
    def recognises(cls, cells: "Cells") -> bool: ...

    @classmethod
    def why_useless(cls, name: str, cells: "Cells") -> str | None:
        """A reason, particular to this kind, to ignore a column that the request did not name."""
        return None

    @classmethod
    def kind_warnings(cls, name: str, cells: "Cells") -> list[Notice]:
        """Signs that the column was meant as another kind."""
        return []

    @classmethod
    @abstractmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        """What a model remembers of the column."""

    @abstractmethod
    def encode_cell(self, text: str) -> Line | Noted | None:
        """The numbers for a trimmed cell that is not empty. None if it cannot be read."""

    def read(self, text: str) -> tuple[Line, CellIssue | None]:
        if not text:
            return (np.nan,) * len(self.inputs), None
        if (line := self.encode_cell(text)) is None:
            return (self.unknown,) * len(self.inputs), CellIssue(*self.fault)
        return line if isinstance(line, Noted) else (line, None)

    def usual_spelling(self, line: Line) -> str | None:
        """A cell that gives the line, for kinds that read more spellings than they recognise."""
        return None

    def shortcut(self, cells: "Cells") -> tuple[Matrix, Mask]:
        """Encode the distinct cells all at once, and say which must be read one by one."""
        return np.full((len(cells.filled), len(self.inputs)), np.nan), cells.filled

    def typical_cell(self, values: Vector) -> Any:
        """Return a typical cell, given the sorted training values of the first input."""
        raise NotImplementedError

    def example(self, lines: Matrix, texts: Texts) -> Any:
        """A cell for the model's example row. Override this or `typical_cell`."""
        known = np.sort(lines[~np.isnan(lines[:, 0]), 0])
        return self.typical_cell(known) if len(known) else None

    @classmethod
    def described(cls, name: str, missing: int, distinct: int, **rest: Any) -> ModelColumn:
        """Describe a column. `rest` may hold fields of the column or of its reading."""
        reading = {key: rest.pop(key) for key in ColumnReading.model_fields if key in rest}
        return ModelColumn(
            name=name,
            kind=cls.name,
            missing=missing,
            distinct=distinct,
            reading=ColumnReading(**reading),
            **rest,
        )


class Quantity(ColumnKind):
    """A kind whose cells each parse to one amount, apart from a few dirty ones."""

    @classmethod
    @abstractmethod
    def parsed(cls, cells: "Cells") -> Vector:
        """The amount of each distinct cell, or NaN."""

    @classmethod
    def placeholders(cls, cells: "Cells") -> Mask:
        """Further cells that stand for no value."""
        return ~cells.filled

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        return cls.fits(cells, cls.parsed(cells))

    @classmethod
    def fits(cls, cells: "Cells", amounts: Vector) -> bool:
        parsed = ~np.isnan(amounts)
        if not (clean := cells.counts[parsed].sum()):
            return False
        other = cells.filled & ~parsed & ~cls.placeholders(cells)
        if other.sum() > _DIRTY_SHARE * clean + 50:
            return False
        dirty = cells.counts[other][[not is_missing_marker(text) for text in cells.texts(other)]]
        # Among 0, 1 and 2, a recurring "3+" is a level and no typing error.
        if parsed.sum() <= 10 and dirty.max(initial=0) >= 5:
            return False
        return bool(dirty.sum() <= max(_DIRTY_SHARE * clean, min(2, clean // 4)))

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        return cls.profile_of(name, cells, cls.parsed(cells))

    @classmethod
    def profile_of(cls, name: str, cells: "Cells", amounts: Vector, **reading: Any) -> Profile:
        gaps, noun = np.isnan(amounts), cls.name.replace("_", " ")
        if gaps.all():
            message = f"No cell of the column {quoted(name)} is a {noun}."
            raise InvalidInput.at("/column_kinds", message)
        missing, distinct = int(cells.counts[gaps].sum()), len(np.unique(amounts[~gaps]))
        result = Profile(cls.described(name, missing, distinct, **reading))
        if (dirty := gaps & cells.filled).any():
            count = int(cells.counts[dirty].sum())
            message = (
                f"In the column {quoted(name)}, {count} of the cells are not a {noun} and count as "
                f"missing, such as {listed(cells.texts(dirty, 3))}."
            )
            code = f"not_a_{cls.name}"
            result.warnings.append(Notice(code=code, message=message, column=name, count=count))
        return result
