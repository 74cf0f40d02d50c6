"""Encoding JSON rows by a model's column kinds, with nothing heavier than NumPy.

The encoded table has a column for each input of each used column. A missing value is NaN.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise
from math import nan
from typing import Any

import numpy as np

from foldstack.arrays import Encoded, Mask
from foldstack.data.columns import IGNORED, kind_of
from foldstack.data.columns.base import COUNTS_AS_UNKNOWN, CellIssue, ColumnKind, InputKind, Line
from foldstack.data.names import as_words, match_names
from foldstack.data.parsing.values import NUMBER_PATTERN, cell_text, fields_of
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice, Row, pointer
from foldstack.schemas.models import ModelColumn
from foldstack.threads import unlocked_cached_property

AS_IN_TRAINING = CellIssue(
    "read_as_in_training",
    "has a point that could be a decimal mark or a thousands separator",
    "the point is read as a thousands separator, as in training",
)
_OTHER_ORDER = CellIssue(
    "other_date_order",
    "has its day and month in a different order from the training data",
    "ambiguous dates in this column may be misread",
)
TextPositions = dict[bytes, int]
_ABSENT = "absent_key"
_EMPTY_OBJECTS: tuple[Any, ...] = (None, "", "{}", {})
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 5000, 40
_ROWS_FOR_AN_EXAMPLE = 10_000


@dataclass(frozen=True)
class Fault:
    """A cell that a model cannot use."""

    code: str
    column: str
    description: str
    outcome: str = COUNTS_AS_UNKNOWN

    @classmethod
    def of(cls, column: str, text: str, issue: CellIssue) -> "Fault":
        description = f"{quoted(text)} in {quoted(column)} {issue.predicate}"
        return cls(issue.code, column, description, issue.outcome)

    def warning(self, count: int) -> Notice:
        others = f" {count} rows are affected." if count > 1 else ""
        message = f"{self.description}, so {self.outcome}.{others}"
        return Notice(code=self.code, message=message, column=self.column, count=count)


class Faults:
    """Collects the first fault of each kind in each column, and counts the rest."""

    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._found: dict[tuple[str, str], tuple[Fault, int]] = {}

    def add(
        self,
        code: str,
        column: str,
        row: int,
        fault: Callable[[], Fault],
        count: int = 1,
        is_allowed: bool = False,
    ) -> None:
        first, earlier = self._found.get((code, column)) or (fault(), 0)
        if self._strict and not is_allowed:
            message = (
                f"The row at index {row} was refused. {first.description}. To get a warning "
                "instead, turn off `strict`."
            )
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
        self.text_inputs = [at for at, each in enumerate(self.inputs) if each == "text"]
        self.widths = [len(kind.inputs) for kind in self.kinds]
        self.first_inputs = [0, *accumulate(self.widths)][:-1]
        self.spans = [slice(*ends) for ends in pairwise([0, *accumulate(self.widths)])]
        self._by_name = {name: at for at, name in enumerate(self.names)}
        self.optional = {kind.column.name for kind in self.kinds if kind.reading.optional}
        self._retypable = {kind.column.name for kind in self.kinds if not kind.reading.exact}
        self._by_words: dict[str, list[str]] = {}
        self._objects: dict[str, set[str]] = {}
        for name in self.names:
            self._by_words.setdefault(as_words(name), []).append(name)
            for dot in re.finditer(r"\.", name) if name in self._retypable else ():
                self._objects.setdefault(name[: dot.start()], set()).add(name)
        self.bounds = np.array([kind.bounds for kind in self.kinds]).T

    @unlocked_cached_property
    def _short_cuts(self) -> list[tuple[Any, ...]]:
        """Most encoders only describe the columns, and so never index their categories."""
        return [
            (name, kind.takes_numbers_as_they_are, *kind.bounds, kind.known_texts or {}, kind)
            for name, kind in zip(self.names, self.kinds, strict=True)
        ]

    def encode(self, rows: Sequence[Row], strict: bool) -> tuple[Encoded, list[Notice]]:
        faults = Faults(strict)
        return self.encode_block(rows, 0, faults), faults.warnings()

    def encode_block(self, rows: Sequence[Row], first_row: int, faults: Faults) -> Encoded:
        """Encode rows in a time that depends on the cells they have, not on those they lack."""
        values: list[float] = []
        texts: TextPositions = {}
        append, wanted = values.append, self._by_name.keys()
        partial_rows: dict[int, list[int]] = {}
        for position, row in enumerate(rows):
            columns = self._short_cuts
            if not row.keys() >= wanted:
                row = self.under_model_names(first_row + position, row)
                partial_rows[position] = sorted(map(self._by_name.__getitem__, row))
                columns = [columns[at] for at in partial_rows[position]]
            for name, is_plain, low, high, known, kind in columns:
                cell = row[name]
                type_ = type(cell)
                if type_ is str and cell in known:
                    append(known[cell])
                elif is_plain and (type_ is float or type_ is int) and low <= cell <= high:
                    append(cell)
                else:
                    values += as_numbers(_read(kind, cell, first_row + position, faults), texts)
        if not partial_rows:
            shape = len(rows), len(self.inputs)
            return Encoded(np.array(values, np.float64).reshape(shape), list(texts))
        present = np.ones((len(rows), len(self.kinds)), bool)
        for position, own in partial_rows.items():
            present[position] = False
            present[position, own] = True
        self._count_absent(rows, first_row, ~present, faults)
        matrix = np.full((len(rows), len(self.inputs)), nan)
        matrix[np.repeat(present, self.widths, axis=1)] = values
        return Encoded(matrix, list(texts))

    def remember(self, name: str, rows: Sequence[Row], encoded: Encoded) -> None:
        """Keep how a column's texts were read, in rows that had no fault, as they will recur."""
        at = self._by_name[name]
        if len(known := self._short_cuts[at][4]) < _MOST_REMEMBERED:
            values = encoded.matrix[:_MOST_REMEMBERED, self.first_inputs[at]].tolist()
            for row, value in zip(rows, values, strict=False):
                if type(cell := row.get(name)) is str and len(cell) <= _LONGEST_REMEMBERED:
                    known[cell] = value

    def place_of(self, name: str | None, *kinds: InputKind) -> int | None:
        """Return where a column stands in the encoded table, if it is an input of such a kind."""
        inputs = enumerate(zip(self.input_names, self.inputs, strict=True))
        return next((at for at, (own, kind) in inputs if own == name and kind in kinds), None)

    def example_row(self, rows: Encoded) -> Row:
        """Return a typical row, with each column's median or most frequent value."""
        matrix = rows.matrix[:_ROWS_FOR_AN_EXAMPLE]
        return {
            kind.column.name: kind.example(matrix[:, span], rows.texts)
            for kind, span in zip(self.kinds, self.spans, strict=True)
        }

    def spelling(self, offered: Collection[str]) -> dict[str, str]:
        """Map each of the model's columns to the offered name that matches it, if any."""
        return match_names(self.names, offered, self._retypable)

    def under_model_names(self, position: int, row: Row) -> Row:
        """Rename the row's keys to the model's column names."""
        row = self._with_fields(row) if self._objects else row
        if not (spelling := self._spelling(row)):
            raise InvalidInput.at(
                pointer("rows", position),
                f"The row at index {position} has none of the model's columns: "
                f"{listed(self.names)}.",
            )
        return {name: row[key] for name, key in spelling.items()}

    def _with_fields(self, row: Row) -> Row:
        """Flatten nested objects. As in a file, a field that an object lacks is missing."""
        fields: Row = {}
        for name in (row.keys() & self._objects.keys()) - self._by_name.keys():
            own = dict(fields_of(name, row[name]))
            if own or row[name] in _EMPTY_OBJECTS:
                lacking = self._objects[name] - self._spelling(own).keys()
                fields |= dict.fromkeys(lacking) | own
        return fields | row

    def _spelling(self, row: Row) -> dict[str, str]:
        """Do what `spelling` does, in a time that depends on the row's width, not the model's."""
        if row.keys() <= self._by_name.keys():
            return dict(zip(row, row, strict=True))
        alike = {name for key in row for name in self._by_words.get(as_words(key), ())}
        wanted = sorted(alike, key=self._by_name.__getitem__)
        return match_names(wanted, row, alike & self._retypable)

    def _count_absent(
        self, rows: Sequence[Row], first_row: int, absent: Mask, faults: Faults
    ) -> None:
        @cache
        def hint(position: int) -> str:
            """List the row's unused keys, since one of them may be a misspelling."""
            unused = rows[position].keys() - self._spelling(rows[position]).values()
            return f" (the row's unused keys are {listed(sorted(unused), 4)})" if unused else ""

        def fault(name: str, position: int) -> Fault:
            return Fault(_ABSENT, name, f"The key {quoted(name)} is absent{hint(position)}")

        counts, firsts = absent.sum(axis=0).tolist(), absent.argmax(axis=0).tolist()
        for position, at in sorted((firsts[at], at) for at, count in enumerate(counts) if count):
            name, row = self.names[at], first_row + position
            describe = partial(fault, name, position)
            faults.add(_ABSENT, name, row, describe, counts[at], name in self.optional)


def as_numbers(line: Line, texts: TextPositions) -> Line:
    """Put a text's position in its place, and add the text to `texts` if it is new."""
    return (*line[:-1], texts.setdefault(line[-1], len(texts))) if type(line[-1]) is bytes else line


def _read(kind: ColumnKind, cell: Any, row: int, faults: Faults) -> Line:
    text = written = cell_text(cell).strip()
    if kind.column_format:
        text = kind.column_format.standard(written, is_typed=type(cell) is not str)
    line, issue = kind.read(text)
    if text and text != written and not issue and reads_two_ways(written):
        issue = AS_IN_TRAINING
    elif text == written and not issue and kind.has_another_order(text):
        issue = _OTHER_ORDER
    if issue:
        name = kind.column.name
        faults.add(
            issue.code, name, row, partial(Fault.of, name, written, issue), 1, issue.is_allowed
        )
    return line


def reads_two_ways(text: str) -> bool:
    """Tell whether a cell in a local notation is a standard number too, as 45.000 is."""
    return bool(re.fullmatch(NUMBER_PATTERN, text))
