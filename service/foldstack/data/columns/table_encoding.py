"""Replaying a model's column kinds on whole columns. The result is that of `encoder`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.data.cells import Cells
from foldstack.data.columns.base import CellIssue, ColumnKind
from foldstack.data.columns.encoder import AS_IN_TRAINING, Encoder, Fault, reads_two_ways
from foldstack.data.parsing.notation import ColumnFormat, Notation, NumberNotation
from foldstack.data.searching import has_match
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, UnreadableFile, listed, quoted
from foldstack.schemas.base import Notice


@dataclass
class FaultyCells:
    """The cells of one column that draw one complaint."""

    column: str
    issue: CellIssue
    rows: Integers
    cells: Cells

    def fault_in(self, row: int) -> Fault:
        text = self.cells.distinct[self.cells.index[row]].as_py()
        return Fault.of(self.column, text, self.issue)

    def messages(self) -> Iterator[tuple[int, str]]:
        """Each row with its own warning, which is worded once for each spelling."""
        _, firsts, own = np.unique(self.cells.index[self.rows], True, True)
        worded = [self.fault_in(row).warning(1).message for row in self.rows[firsts].tolist()]
        return zip(self.rows.tolist(), map(worded.__getitem__, own.tolist()), strict=True)

    def warning(self) -> Notice:
        return self.fault_in(self.rows[0]).warning(len(self.rows))


def as_in_training(encoder: Encoder, table: Table) -> tuple[Table, list[str | None]]:
    """The table as the model reads it, and its name for each of the model's columns."""
    spelling = encoder.spelling(table.names)
    absent = [name for name in encoder.names if name not in spelling]
    if needed := [name for name in absent if not (spelling and name in encoder.optional)]:
        raise InvalidInput(
            f"The table lacks columns that the model needs: {listed(needed)}. "
            f"It has {listed(table.names)}."
        )
    found = {spelling[k.column.name]: k for k in encoder.kinds if k.column.name in spelling}
    settled = {name: how for name, k in found.items() if (how := _notation(table, name, k))}
    # Training's markers held for all its columns, the target too.
    markers = dict.fromkeys(
        each for kind in encoder.kinds for each in kind.column_format.missing_values
    )
    column_format = {}
    for name in table.names if markers else settled:
        own = table.pending_formats.get(name, ColumnFormat())
        all_markers = tuple(dict.fromkeys([*own.missing_values, *markers]))
        column_format[name] = ColumnFormat(all_markers, settled.get(name, own.notation))
    view = table.with_formats(column_format)
    view.warnings = [w for w in table.warnings if not (_is_a_guess(w) and w.column in settled)]
    # Training gets by on a guess that is applied to all its rows alike. Here a guess that differs
    # from training's would give wrong answers that look right.
    for warning in filter(_is_a_guess, view.warnings):
        if warning.column in found:
            raise UnreadableFile(warning.message)
    view.warnings += _column_warnings(table, found, settled, absent)
    return view, [spelling.get(name) for name in encoder.names]


def _is_a_guess(warning: Notice) -> bool:
    return warning.code.startswith("ambiguous_")


def _notation(table: Table, name: str, kind: ColumnKind) -> Notation | None:
    """Training's, if the column leaves its own open and can still be read that way."""
    metadata, notation = table.metadata[name], kind.column_format.notation
    if not (notation and metadata.two_way_cell):
        return None
    if notation.standard(metadata.two_way_cell) == metadata.two_way_cell:
        return None
    if (
        metadata.column_format.notation and name not in table.pending_formats
    ):  # A data set, respelt already.
        return (
            notation
            if _alike(notation, metadata.column_format.notation, metadata.two_way_cell)
            else None
        )
    if isinstance(notation, NumberNotation) and table.read_as.format != "csv":
        # No real number is spelt with a zero at the end of its fraction, so those came as text.
        are_text = has_match(table, name, r"\.[0-9]*0$")
        return replace(notation, spare_plain_numbers=not are_text)
    return notation


def _alike(one: Notation, other: Notation, cell: str) -> bool:
    return one.standard(cell) == other.standard(cell)


def _column_warnings(
    table: Table, found: dict[str, ColumnKind], settled: dict[str, Notation], absent: list[str]
) -> Iterator[Notice]:
    for name in absent:
        message = f"The table lacks the column {quoted(name)}, which counts as missing."
        yield Notice(code="absent_column", message=message)
    for name, kind in found.items():
        metadata, notation = table.metadata[name], settled.get(name)
        if metadata.is_empty and not kind.column.missing and not kind.is_format_1:
            message = (
                f"The column {quoted(name)} is wholly empty. In training it was always filled."
            )
            yield Notice(code="empty_column", message=message, column=name)
        if isinstance(notation, NumberNotation) and reads_two_ways(
            cell := metadata.two_way_cell or ""
        ):
            issue = AS_IN_TRAINING
            if notation.spare_plain_numbers:
                issue = issue._replace(outcome="it is taken as a fraction, unlike in training")
            yield Fault.of(name, cell, issue).warning(1)


def encode_columns(
    encoder: Encoder, columns: Iterable[Cells], row_count: int
) -> tuple[Matrix, list[FaultyCells]]:
    """`columns` gives the cells of each of the encoder's columns in turn."""
    matrix, faults = np.empty((row_count, len(encoder.inputs))), []
    for kind, cells, start in zip(encoder.kinds, columns, encoder.first_inputs, strict=True):
        faults += _encode(kind, cells, matrix[:, start:])
    return matrix, faults


def encode_named(
    encoder: Encoder, table: Table, names: Sequence[str | None]
) -> tuple[Matrix, list[Notice]]:
    """`names` has the table's name for each of the encoder's columns that it has."""
    matrix = np.full((table.row_count, len(encoder.inputs)), np.nan)
    places = zip(names, encoder.kinds, encoder.first_inputs, strict=True)
    present = {name: (kind, start) for name, kind, start in places if name is not None}

    def encode(table: Table, name: str) -> list[Notice]:
        kind, start = present[name]
        return [each.warning() for each in _encode(kind, table.cells(name), matrix[:, start:])]

    return matrix, list(chain.from_iterable(table.for_each(encode, list(present))))


def encode_table(encoder: Encoder, table: Table) -> tuple[Table, Matrix, list[Notice]]:
    """With the table as the model reads it."""
    table, names = as_in_training(encoder, table)
    return table, *encode_named(encoder, table, names)


def _encode(kind: ColumnKind, cells: Cells, destination: Matrix) -> list[FaultyCells]:
    """Into the first columns of the destination."""
    lines, unread = kind.shortcut(cells)
    issues: dict[CellIssue, list[int]] = {}
    for at, text in zip(np.flatnonzero(unread).tolist(), cells.texts(unread), strict=True):
        lines[at], issue = kind.read(text)
        if issue:
            issues.setdefault(issue, []).append(at)
    destination[:, : len(kind.inputs)] = lines.take(cells.index, axis=0)
    rows_of = (np.flatnonzero(np.isin(cells.index, own)) for own in issues.values())
    return [
        FaultyCells(kind.column.name, issue, rows, cells)
        for issue, rows in zip(issues, rows_of, strict=True)
    ]
