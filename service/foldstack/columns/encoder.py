"""Replaying a model's column kinds on JSON rows, with nothing heavier than NumPy.

The encoded table has a column for each input of each used column. A missing value is NaN.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from foldstack.arrays import Matrix
from foldstack.columns import IGNORED, kind_of
from foldstack.columns.base import ColumnKind, InputKind
from foldstack.contracts.base import Notice, Row, pointer
from foldstack.contracts.models import ModelColumn
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.tables.names import match_names
from foldstack.tables.values import LARGEST_NUMBER, cell_text

_ROWS_FOR_AN_EXAMPLE = 10_000


@dataclass(frozen=True)
class Fault:
    """A cell that a model cannot use."""

    code: str
    column: str
    description: str

    @classmethod
    def of(cls, kind: ColumnKind, text: str) -> "Fault":
        (code, predicate), name = kind.fault, kind.column.name
        return cls(code, name, f"{quoted(text)} in {quoted(name)} {predicate}")

    def warning(self, count: int) -> Notice:
        others = f" {count} rows are affected." if count > 1 else ""
        message = f"{self.description}, so it counts as unknown.{others}"
        return Notice(code=self.code, message=message, column=self.column, count=count)


class _Absent:
    """Stands in for a key that a row lacks. One of the row's unused keys may be a misspelling."""

    def __init__(self, unused: set[str]) -> None:
        self.hint = f" (the row's unused keys are {listed(sorted(unused), 4)})" if unused else ""


class Encoder:
    def __init__(self, columns: Iterable[ModelColumn]) -> None:
        self.kinds = [kind_of(column) for column in columns if column.kind != IGNORED]
        self.names = [kind.column.name for kind in self.kinds]
        self.inputs: list[InputKind] = [each for kind in self.kinds for each in kind.inputs]
        self.input_names = [kind.column.name for kind in self.kinds for _ in kind.inputs]
        self._short_cuts = [
            (kind.column.name, kind.takes_numbers_as_they_are, kind.known_texts, kind)
            for kind in self.kinds
        ]

    def encode(self, rows: Sequence[Row], strict: bool) -> tuple[Matrix, list[Notice]]:
        encoded: list[float] = []
        append = encoded.append
        faults: dict[tuple[str, str], list[Fault]] = {}
        wanted = set(self.names)
        for position, row in enumerate(rows):
            if not row.keys() >= wanted:
                row = self._respelt(position, row)
            for name, is_plain, known, kind in self._short_cuts:
                cell = row[name]
                type_ = type(cell)
                if type_ is str and cell in known:
                    append(known[cell])
                elif is_plain and (type_ is float or type_ is int) and abs(cell) <= LARGEST_NUMBER:
                    append(cell)
                else:
                    values, fault = _read(kind, cell)
                    encoded += values
                    if fault and strict:
                        raise InvalidInput.at(
                            pointer("rows", position, name),
                            f"rows[{position}]: {fault.description}, and `strict` is set.",
                        )
                    if fault:
                        faults.setdefault((fault.code, name), []).append(fault)
        matrix = np.array(encoded, np.float64).reshape(len(rows), len(self.inputs))
        return matrix, [alike[0].warning(len(alike)) for alike in faults.values()]

    def example_row(self, matrix: Matrix) -> Row:
        """A typical row for an encoded table: each column's median or commonest value."""
        example: Row = {}
        first_input = 0
        for kind in self.kinds:
            values = matrix[:_ROWS_FOR_AN_EXAMPLE, first_input]
            known = np.sort(values[~np.isnan(values)])
            example[kind.column.name] = kind.typical_cell(known) if len(known) else None
            first_input += len(kind.inputs)
        return example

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


def _read(kind: ColumnKind, cell: Any) -> tuple[tuple[float, ...], Fault | None]:
    name, width = kind.column.name, len(kind.inputs)
    if isinstance(cell, _Absent):
        description = f"The key {quoted(name)} is absent{cell.hint}"
        return (nan,) * width, Fault("absent_key", name, description)
    if not (text := cell_text(cell).strip()):
        return (nan,) * width, None
    if (values := kind.encode_cell(text)) is None:
        return (kind.unknown,) * width, Fault.of(kind, text)
    return values, None
