"""The base classes of the column kinds, which recognise, describe and encode a column."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from foldstack.anonymity import blurred_in_order
from foldstack.arrays import Mask, Matrix, Texts, Vector
from foldstack.data.columns.known_values import KnownValues
from foldstack.data.parsing.notation import ColumnFormat, DateNotation, Notation, NumberNotation
from foldstack.data.parsing.values import LARGEST_NUMBER, is_missing_marker
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ColumnReading, ModelColumn

if TYPE_CHECKING:  # It needs Arrow, which JSON rows are encoded without.
    from foldstack.data.cells import Cells

InputKind = Literal[
    "number",
    "category",
    "datetime",
    "text_length",
    "text",
    "member_output",
    "unused",
    "increasing",
    "decreasing",
]
"""The meaning of one column of an encoded table.

A text column gives a `text_length`, then perhaps a `category`, and last the `text` itself.
The last four arise only in training. A number under a monotone constraint is `increasing` or
`decreasing`, so that only code which keeps the constraint gets to see it.
"""
Line = Sequence[Any]
"""The numbers that a cell becomes, one for each input. A `text` input has bytes instead."""

COUNTS_AS_UNKNOWN = "it counts as unknown"
ROW_NUMBER = "it numbers the rows, and has not been found to predict the target"
IDENTIFIER = "it looks like an identifier, and has not been found to predict the target"
"""Training still uses such a column if it predicts the target. Stored data holds these texts."""
ROWS_TO_TELL_AN_IDENTIFIER = 20
_DIRTY_SHARE = 0.05
_SHORT_DATE = re.compile("[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}")


@dataclass
class Profile:
    column: ModelColumn
    warnings: list[Notice] = field(default_factory=list)


class CellIssue(NamedTuple):
    """A warning about a cell: its code, what is wrong, and how the cell is treated."""

    code: str
    predicate: str
    outcome: str = COUNTS_AS_UNKNOWN
    is_allowed: bool = False
    """Whether a `strict` request accepts the cell too."""


class Noted(NamedTuple):
    """A cell that could be encoded, but with a warning."""

    line: Line
    issue: CellIssue


class ColumnKind(ABC):
    """The class methods look at a training table. An instance reads cells for one model column."""

    name: ClassVar[str]
    """The column's `kind` in replies and in `column_kinds`."""
    inputs: tuple[InputKind, ...]
    """The meaning of each number that a cell becomes."""
    json_type: ClassVar[Literal["number", "string"]] = "string"

    hint = ""
    """The description of the column in a model's own OpenAPI document."""
    fault: tuple[str, str]
    """The code of the warning for a cell that cannot be read, and what it says of that cell."""
    unknown: float = np.nan
    """The number that an unreadable cell is encoded as."""
    known_texts: Mapping[str, float] = {}
    """A fast path for JSON rows, which maps texts to the one number that each becomes."""
    takes_numbers_as_they_are = False
    """Whether a cell that arrives as a number can skip parsing, if it is within `bounds`."""
    bounds = -LARGEST_NUMBER, LARGEST_NUMBER
    known: KnownValues
    """The categories of a kind that has any."""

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
    def why_doubted(cls, name: str, cells: "Cells") -> str | None:
        """Return `ROW_NUMBER` or `IDENTIFIER` if the column looks like one."""
        return None

    @classmethod
    def kind_warnings(cls, name: str, cells: "Cells") -> list[Notice]:
        """Warn if the column looks as if it was meant as another kind."""
        return []

    @classmethod
    @abstractmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        """Return what a model stores about the column."""

    @abstractmethod
    def encode_cell(self, text: str) -> Line | Noted | None:
        """Encode a trimmed cell that is not empty, or return None if it cannot be read."""

    def read(self, text: str) -> tuple[Line, CellIssue | None]:
        if not text:
            return (np.nan,) * len(self.inputs), None
        if (line := self.encode_cell(text)) is None:
            return (self.unknown,) * len(self.inputs), CellIssue(*self.fault)
        return line if isinstance(line, Noted) else (line, None)

    def has_another_order(self, text: str) -> bool:
        """Tell whether a short date has its day and month in a different order from training."""
        return bool(self.reading.local_time and self.reading.date_order and _SHORT_DATE.match(text))

    def usual_spelling(self, line: Line) -> str | None:
        """Return a standard cell for an encoded line, if the kind also reads looser forms."""
        return None

    def shortcut(self, cells: "Cells") -> tuple[Matrix, Mask]:
        """Encode all distinct values at once, and mark those that must be read one by one."""
        return np.full((len(cells.filled), len(self.inputs)), np.nan), cells.filled

    def typical_cell(self, values: Vector) -> Any:
        """Return a typical cell, given the sorted training values of the first input."""
        raise NotImplementedError

    def example(self, lines: Matrix, texts: Texts) -> Any:
        """Return a cell for the model's example row. Override this or `typical_cell`."""
        known = blurred_in_order(np.sort(lines[~np.isnan(lines[:, 0]), 0]))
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
    """A kind whose cells each parse to one number, apart from a few dirty ones."""

    @classmethod
    @abstractmethod
    def parsed(cls, cells: "Cells") -> Vector:
        """Return each distinct value as a number, or NaN."""

    @classmethod
    def placeholders(cls, cells: "Cells") -> Mask:
        """Mark the distinct values that stand for a missing value."""
        return ~cells.filled

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        return cls.fits(cells, cls.parsed(cells))

    @classmethod
    def fits(cls, cells: "Cells", numbers: Vector) -> bool:
        parsed = ~np.isnan(numbers)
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
    def profile_of(cls, name: str, cells: "Cells", numbers: Vector, **reading: Any) -> Profile:
        is_missing, noun = np.isnan(numbers), cls.name.replace("_", " ")
        if is_missing.all():
            message = f"No cell of the column {quoted(name)} is a {noun}."
            raise InvalidInput.at("/column_kinds", message)
        missing, distinct = (
            int(cells.counts[is_missing].sum()),
            len(np.unique(numbers[~is_missing])),
        )
        result = Profile(cls.described(name, missing, distinct, **reading))
        if (dirty := is_missing & cells.filled).any():
            count = int(cells.counts[dirty].sum())
            message = (
                f"In the column {quoted(name)}, {count} of the cells cannot be read as a {noun}, "
                f"such as {listed(cells.texts(dirty, 3))}. They count as missing values."
            )
            code = f"not_a_{cls.name}"
            result.warnings.append(Notice(code=code, message=message, column=name, count=count))
        return result
