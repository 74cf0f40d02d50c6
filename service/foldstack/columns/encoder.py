"""Replaying a model's column kinds on JSON rows, with nothing heavier than NumPy.

The encoded table has a column for each input of each used column. A missing value is NaN.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import nan
from typing import Any

import numpy as np

from foldstack.arrays import Mask, Matrix
from foldstack.columns import IGNORED, kind_of
from foldstack.columns.base import ColumnKind, InputKind
from foldstack.contracts.base import Notice, Row, pointer
from foldstack.contracts.models import ModelColumn
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.tables.names import caseless, match_names
from foldstack.tables.values import LARGEST_NUMBER, cell_text

_ABSENT = "absent_key"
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


class Faults:
    """The first fault of each kind in each column, and how many there are."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._found: dict[tuple[str, str], tuple[Fault, int]] = {}

    def add(
        self, code: str, column: str, row: int, fault: Callable[[], Fault], count: int = 1
    ) -> None:
        first, earlier = self._found.get((code, column)) or (fault(), 0)
        if self._strict:
            message = f"rows[{row}]: {first.description}, and `strict` is set."
            raise InvalidInput.at(pointer("rows", row, column), message)
        self._found[code, column] = first, earlier + count

    def warnings(self) -> list[Notice]:
        return [fault.warning(count) for fault, count in self._found.values()]


class Encoder:
    def __init__(self, columns: Iterable[ModelColumn]) -> None:
        self.kinds = [kind_of(column) for column in columns if column.kind != IGNORED]
        self.names = [kind.column.name for kind in self.kinds]
        self.inputs: list[InputKind] = [each for kind in self.kinds for each in kind.inputs]
        self.input_names = [kind.column.name for kind in self.kinds for _ in kind.inputs]
        self._widths = [len(kind.inputs) for kind in self.kinds]
        self._by_name = {name: at for at, name in enumerate(self.names)}
        self._by_caseless: dict[str, list[str]] = {}
        for name in self.names:
            self._by_caseless.setdefault(caseless(name), []).append(name)
        self._short_cuts = [
            (kind.column.name, kind.takes_numbers_as_they_are, kind.known_texts, kind)
            for kind in self.kinds
        ]

    def encode(self, rows: Sequence[Row], strict: bool) -> tuple[Matrix, list[Notice]]:
        faults = Faults(strict)
        return self.encode_block(rows, 0, faults), faults.warnings()

    def encode_block(self, rows: Sequence[Row], first_row: int, faults: Faults) -> Matrix:
        """The work follows the cells that the rows have, not those that they lack."""
        values: list[float] = []
        append, wanted = values.append, self._by_name.keys()
        partial_rows: dict[int, list[int]] = {}
        for position, row in enumerate(rows):
            columns = self._short_cuts
            if not row.keys() >= wanted:
                row = self._respelt(first_row + position, row)
                partial_rows[position] = sorted(map(self._by_name.__getitem__, row))
                columns = [columns[at] for at in partial_rows[position]]
            for name, is_plain, known, kind in columns:
                cell = row[name]
                type_ = type(cell)
                if type_ is str and cell in known:
                    append(known[cell])
                elif is_plain and (type_ is float or type_ is int) and abs(cell) <= LARGEST_NUMBER:
                    append(cell)
                else:
                    values += _read(kind, cell, first_row + position, faults)
        if not partial_rows:
            return np.array(values, np.float64).reshape(len(rows), len(self.inputs))
        present = np.ones((len(rows), len(self.kinds)), bool)
        for position, own in partial_rows.items():
            present[position] = False
            present[position, own] = True
        self._count_absent(rows, first_row, ~present, faults)
        matrix = np.full((len(rows), len(self.inputs)), nan)
        matrix[np.repeat(present, self._widths, axis=1)] = values
        return matrix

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
        """The row's cells under the model's names."""
        if not (spelling := self._spelling(row)):
            raise InvalidInput.at(
                pointer("rows", position),
                f"rows[{position}] has none of the model's columns: {listed(self.names)}.",
            )
        return {name: row[key] for name, key in spelling.items()}

    def _spelling(self, row: Row) -> dict[str, str]:
        if row.keys() <= self._by_name.keys():
            return dict(zip(row, row, strict=True))
        alike = {name for key in row for name in self._by_caseless.get(caseless(key), ())}
        return match_names(sorted(alike, key=self._by_name.__getitem__), row)

    def _count_absent(
        self, rows: Sequence[Row], first_row: int, absent: Mask, faults: Faults
    ) -> None:
        @cache
        def hint(position: int) -> str:
            """One of the row's unused keys may be a misspelling."""
            unused = rows[position].keys() - self._spelling(rows[position]).values()
            return f" (the row's unused keys are {listed(sorted(unused), 4)})" if unused else ""

        def fault(name: str, position: int) -> Fault:
            return Fault(_ABSENT, name, f"The key {quoted(name)} is absent{hint(position)}")

        counts, firsts = absent.sum(axis=0).tolist(), absent.argmax(axis=0).tolist()
        for position, at in sorted((firsts[at], at) for at, count in enumerate(counts) if count):
            name = self.names[at]
            faults.add(
                _ABSENT, name, first_row + position, partial(fault, name, position), counts[at]
            )


def _read(kind: ColumnKind, cell: Any, row: int, faults: Faults) -> tuple[float, ...]:
    if not (text := cell_text(cell).strip()):
        return (nan,) * len(kind.inputs)
    if (values := kind.encode_cell(text)) is None:
        faults.add(kind.fault[0], kind.column.name, row, partial(Fault.of, kind, text))
        return (kind.unknown,) * len(kind.inputs)
    return values
