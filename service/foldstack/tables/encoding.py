"""Replaying a model's column kinds on JSON rows, with nothing heavier than NumPy.

The result has a column per used column: a number as it is, a date as days since 1970, a category
as its position in the stored list. A missing value is NaN and an unseen category is -1.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.contracts.base import Notice, Row, pointer
from foldstack.contracts.models import ModelColumn
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.tables.names import match_names
from foldstack.tables.values import LARGEST_NUMBER, canonical, cell_text, parse_days, parse_number

UNSEEN_CATEGORY = -1.0
_FAULTS = {
    "number": ("not_a_number", "is not a number such as 1234.5"),
    "percentage": ("not_a_percentage", "is not a percentage such as 12% or 0.12"),
    "datetime": ("not_a_datetime", "is not a date that reads one way only"),
    "category": ("unseen_category", "was never seen in training"),
}


@dataclass(frozen=True)
class Fault:
    """A cell that a model cannot use."""

    code: str
    column: str
    description: str

    @classmethod
    def of(cls, column: ModelColumn, text: str) -> "Fault":
        code, predicate = _FAULTS["percentage" if column.percentages else column.kind]
        return cls(code, column.name, f"{quoted(text)} in {quoted(column.name)} {predicate}")

    def warning(self, count: int) -> Notice:
        others = f" {count} rows are affected." if count > 1 else ""
        message = f"{self.description}, so it counts as unknown.{others}"
        return Notice(code=self.code, message=message, column=self.column, count=count)


class _Absent:
    """Stands in for a key that a row lacks. One of the row's unused keys may be a misspelling."""

    def __init__(self, unused: set[str]) -> None:
        self.hint = f" (the row's unused keys are {listed(sorted(unused), 4)})" if unused else ""


class RowEncoder:
    def __init__(self, columns: Iterable[ModelColumn]) -> None:
        self.columns = [column for column in columns if column.kind != "ignored"]
        self.names = [column.name for column in self.columns]
        self.codes = [
            {key: code for code, key in enumerate(column.categories or ())}
            for column in self.columns
        ]
        self._plan = [
            (column.name, column.kind == "number" and not column.percentages, codes, column)
            for column, codes in zip(self.columns, self.codes, strict=True)
        ]

    def encode(self, rows: Sequence[Row], strict: bool) -> tuple[NDArray[np.float64], list[Notice]]:
        encoded: list[float] = []
        append = encoded.append
        faults: dict[tuple[str, str], list[Fault]] = {}
        wanted = set(self.names)
        for position, row in enumerate(rows):
            if not row.keys() >= wanted:
                row = self._respelt(position, row)
            for name, is_plain, codes, column in self._plan:
                cell = row[name]
                kind = type(cell)
                if kind is str and cell in codes:
                    append(codes[cell])
                elif is_plain and (kind is float or kind is int) and abs(cell) <= LARGEST_NUMBER:
                    append(cell)
                else:
                    value, fault = _read(column, codes, cell)
                    append(value)
                    if fault and strict:
                        raise InvalidInput.at(
                            pointer("rows", position, name),
                            f"rows[{position}]: {fault.description}, and `strict` is set.",
                        )
                    if fault:
                        faults.setdefault((fault.code, name), []).append(fault)
        matrix = np.array(encoded, np.float64).reshape(len(rows), len(self.names))
        return matrix, [alike[0].warning(len(alike)) for alike in faults.values()]

    def _respelt(self, position: int, row: Row) -> Row:
        spelling = match_names(self.names, row)
        if not spelling:
            raise InvalidInput.at(
                pointer("rows", position),
                f"rows[{position}] has none of the model's columns: {listed(self.names)}.",
            )
        if len(spelling) == len(self.names):
            return {name: row[key] for name, key in spelling.items()}
        absent = _Absent(row.keys() - spelling.values())
        return {name: row[spelling[name]] if name in spelling else absent for name in self.names}


def _read(column: ModelColumn, codes: dict[str, int], cell: Any) -> tuple[float, Fault | None]:
    if isinstance(cell, _Absent):
        description = f"The key {quoted(column.name)} is absent{cell.hint}"
        return nan, Fault("absent_key", column.name, description)
    if not (text := cell_text(cell).strip()):
        return nan, None
    value: float | None
    if column.kind == "category":
        value, unknown = codes.get(canonical(text)), UNSEEN_CATEGORY
    else:
        value, unknown = (parse_number if column.kind == "number" else parse_days)(text), nan
        if column.percentages and value and abs(value) > 1 and "%" not in text:
            value = None
    return (unknown, Fault.of(column, text)) if value is None else (value, None)
