"""What a kind of column is: how it is recognised, what a model remembers, and how it is encoded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from foldstack.arrays import Mask, Matrix, Vector
from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import BroadKind
from foldstack.contracts.models import ModelColumn
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.tables.values import is_gap_marker

if TYPE_CHECKING:  # It needs Arrow, which JSON rows are encoded without.
    from foldstack.tables.cells import Cells

InputKind = Literal["number", "category", "datetime", "member_output"]
"""What one column of an encoded table is to the preprocessing."""

ROWS_TO_TELL_AN_IDENTIFIER = 20
_DIRTY_SHARE = 0.05


@dataclass
class Profile:
    column: ModelColumn
    warnings: list[Notice] = field(default_factory=list)


class ColumnKind(ABC):
    """The class methods look at a training table. An instance reads cells for one model column."""

    name: ClassVar[str]
    """As `column_kinds` takes it."""
    broad_kind: ClassVar[BroadKind]
    """The column's `kind` in replies. If the name is another, it stands in `holds`."""
    inputs: ClassVar[tuple[InputKind, ...]]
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
    """Another short cut: a JSON number needs no reading."""

    def __init__(self, column: ModelColumn) -> None:
        self.column = column

    @classmethod
    @abstractmethod
    def recognises(cls, cells: "Cells") -> bool: ...

    @classmethod
    def why_useless(cls, name: str, cells: "Cells") -> str | None:
        """A reason, particular to this kind, to ignore a column that the request did not name."""
        return None

    @classmethod
    def doubts(cls, name: str, cells: "Cells") -> list[Notice]:
        """Signs that the column was meant as another kind."""
        return []

    @classmethod
    @abstractmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        """What a model remembers of the column."""

    @abstractmethod
    def encode_cell(self, text: str) -> tuple[float, ...] | None:
        """The numbers for a trimmed cell that is not empty. None if it cannot be read."""

    def encode_cells(self, cells: "Cells") -> tuple[Matrix, Mask]:
        """A line for each distinct cell, and which cannot be read. Override it only for speed."""
        missing, unknown = ((value,) * len(self.inputs) for value in (np.nan, self.unknown))
        texts = cells.distinct.to_pylist()
        lines = [self.encode_cell(text) if text else missing for text in texts]
        unreadable = np.array([line is None for line in lines])
        return np.array([line or unknown for line in lines], np.float64), unreadable

    @abstractmethod
    def typical_cell(self, values: Vector) -> Any:
        """A cell for the model's example row, from the first input's sorted training values."""

    @classmethod
    def described(cls, name: str, missing: int, distinct: int, **rest: Any) -> ModelColumn:
        holds = None if cls.name == cls.broad_kind else cls.name
        return ModelColumn(
            name=name, kind=cls.broad_kind, holds=holds, missing=missing, distinct=distinct, **rest
        )


class Quantity(ColumnKind):
    """A kind whose cells each parse to one amount, apart from a few dirty ones."""

    @classmethod
    @abstractmethod
    def parsed(cls, cells: "Cells") -> Vector:
        """The amount of each distinct cell, or NaN."""

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        parsed = ~np.isnan(cls.parsed(cells))
        clean, other = cells.counts[parsed].sum(), cells.filled & ~parsed
        if other.sum() > _DIRTY_SHARE * clean + 50:
            return False
        dirty = cells.counts[other][[not is_gap_marker(text) for text in cells.texts(other)]]
        # Among 0, 1 and 2, a recurring "3+" is a level and no typing error.
        if parsed.sum() <= 10 and dirty.max(initial=0) >= 5:
            return False
        return bool(clean and dirty.sum() <= max(_DIRTY_SHARE * clean, min(2, clean // 4)))

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        parsed, noun = cls.parsed(cells), cls.name.replace("_", " ")
        gaps = np.isnan(parsed)
        if gaps.all():
            message = f"No cell of the column {quoted(name)} is a {noun}."
            raise InvalidInput.at("/column_kinds", message)
        missing, distinct = int(cells.counts[gaps].sum()), len(np.unique(parsed[~gaps]))
        result = Profile(cls.described(name, missing, distinct))
        if (dirty := gaps & cells.filled).any():
            count = int(cells.counts[dirty].sum())
            message = (
                f"In the column {quoted(name)}, {count} of the cells are not a {noun} and count as "
                f"missing, such as {listed(cells.texts(dirty, 3))}."
            )
            code = f"not_a_{cls.name}"
            result.warnings.append(Notice(code=code, message=message, column=name, count=count))
        return result
