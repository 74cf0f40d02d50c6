"""Encoding whole columns by a model's column kinds, with the same result as `encoder`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pyarrow as pa

from foldstack.arrays import Encoded, Integers, Matrix
from foldstack.data.cells import Cells
from foldstack.data.columns.base import CellIssue, ColumnKind
from foldstack.data.columns.encoder import (
    AS_IN_TRAINING,
    Encoder,
    Fault,
    TextPositions,
    as_numbers,
    reads_two_ways,
)
from foldstack.data.parsing.notation import ColumnFormat, Notation, NumberNotation
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, UnreadableFile, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.warnings import GUESS, has, having

_PLAIN_TYPES = (pa.float64(), pa.int64(), pa.int32())


@dataclass
class FaultyCells:
    """The cells of one column that have the same issue."""

    column: str
    issue: CellIssue
    rows: Integers
    cells: Cells

    def fault_in(self, row: int) -> Fault:
        text = self.cells.distinct[self.cells.index[row]].as_py()
        return Fault.of(self.column, text, self.issue)

    def messages(self) -> Iterator[tuple[int, str]]:
        """Yield each row with its warning, which is worded once for each distinct value."""
        _, firsts, own = np.unique(self.cells.index[self.rows], True, True)
        worded = [self.fault_in(row).warning(1).message for row in self.rows[firsts].tolist()]
        return zip(self.rows.tolist(), map(worded.__getitem__, own.tolist()), strict=True)

    def warning(self) -> Notice:
        return self.fault_in(self.rows[0]).warning(len(self.rows))


def as_in_training(encoder: Encoder, table: Table) -> tuple[Table, list[str | None]]:
    """Return the table as the model reads it, and its name for each of the model's columns."""
    spelling = encoder.spelling(table.names)
    absent = [name for name in encoder.names if name not in spelling]
    if needed := [name for name in absent if not (spelling and name in encoder.optional)]:
        raise InvalidInput(
            f"The table lacks columns that the model needs: {listed(needed)}. "
            f"It has {listed(table.names)}."
        )
    found = {spelling[k.column.name]: k for k in encoder.kinds if k.column.name in spelling}
    settled = {name: how for name, k in found.items() if (how := _notation(table, name, k))}
    # Where another column shows that the file has another order than training's, that one holds.
    order, guessed = table.read_as.date_order, {w.column for w in having(GUESS, table.warnings)}
    if order and order not in {kind.reading.date_order for kind in encoder.kinds}:
        for name in (name for name, kind in found.items() if kind.reading.local_time):
            if name not in guessed:
                settled.pop(name, None)
    # Training's markers held for all its columns, the target too.
    markers = dict.fromkeys(
        each for kind in encoder.kinds for each in kind.column_format.missing_values
    )
    column_format = {}
    for name in table.names if markers else settled:
        if table.metadata[name].is_computed:
            continue
        own = table.pending_formats.get(name, ColumnFormat())
        all_markers = tuple(dict.fromkeys([*own.missing_values, *markers]))
        column_format[name] = ColumnFormat(all_markers, settled.get(name, own.notation))
    view = table.with_formats(column_format)
    view.warnings = [w for w in table.warnings if not (has(w.code, GUESS) and w.column in settled)]
    # Training gets by on a guess that is applied to all its rows alike. Here a guess that differs
    # from training's would give wrong answers that look right.
    for warning in having(GUESS, view.warnings):
        if warning.column in found:
            raise UnreadableFile(warning.message)
    view.warnings += _column_warnings(table, found, settled, absent)
    return view, [spelling.get(name) for name in encoder.names]


def _notation(table: Table, name: str, kind: ColumnKind) -> Notation | None:
    """Return training's notation, if the column is ambiguous and can still be read that way."""
    metadata, notation = table.metadata[name], kind.column_format.notation
    if not (notation and metadata.two_way_cell):
        return None
    if notation.standard(metadata.two_way_cell) == metadata.two_way_cell:
        return None
    if (applied := metadata.column_format.notation) and name not in table.pending_formats:
        cell = metadata.two_way_cell  # It is a data set, and was normalised when it was stored.
        return notation if notation.standard(cell) == applied.standard(cell) else None
    if isinstance(notation, NumberNotation) and table.read_as.format != "csv":
        # No real number is spelt with a zero at the end of its fraction, so those came as text.
        are_text = table.has_match(name, r"\.[0-9]*0$")
        return replace(notation, spare_plain_numbers=not are_text)
    return notation


def _column_warnings(
    table: Table, found: dict[str, ColumnKind], settled: dict[str, Notation], absent: list[str]
) -> Iterator[Notice]:
    for name in absent:
        message = f"The table lacks the column {quoted(name)}, so its values count as missing."
        yield Notice(code="absent_column", message=message)
    for name, kind in found.items():
        metadata, notation = table.metadata[name], settled.get(name)
        if metadata.is_empty and not kind.column.missing and not kind.reading.exact:
            message = (
                f"The column {quoted(name)} is completely empty, although it had no missing values "
                "in training."
            )
            yield Notice(code="empty_column", message=message, column=name)
        cell = metadata.two_way_cell or ""
        if isinstance(notation, NumberNotation) and reads_two_ways(cell):
            issue = AS_IN_TRAINING
            if notation.spare_plain_numbers:
                issue = issue._replace(
                    outcome="the point is read as a decimal mark, unlike in training"
                )
            yield Fault.of(name, cell, issue).warning(1)


def encode_batch(
    encoder: Encoder, columns: Sequence[pa.Array]
) -> tuple[Encoded, list[FaultyCells]]:
    """Encode one normalised column for each of the encoder's. Plain numbers are simply copied."""
    matrix, texts, faults = np.empty((len(columns[0]), len(encoder.inputs))), TextPositions(), []
    plain = [
        at
        for at, kind in enumerate(encoder.kinds)
        if kind.takes_numbers_as_they_are and columns[at].type in _PLAIN_TYPES
    ]
    if plain:
        batch = pa.record_batch([columns[at] for at in plain], names=list(map(str, plain)))
        numbers = np.asarray(batch.to_tensor(null_to_nan=True), np.float64)
        lows, highs = encoder.bounds[:, plain]
        if (odd := (numbers < lows) | (numbers > highs)).any():
            usual = ~odd.any(axis=0)  # Reading the others cell by cell gives their warnings.
            plain, numbers = list(compress(plain, usual)), numbers[:, usual]
        if len(plain) == len(columns):
            return Encoded(numbers), []
        matrix[:, [encoder.spans[at].start for at in plain]] = numbers
    others = sorted(set(range(len(columns))) - set(plain))
    parsed = Cells.of_each((columns[at] for at in others), len(matrix))
    for at, cells in zip(others, parsed, strict=True):
        matrix[:, encoder.spans[at]], own = encode_cells(encoder.kinds[at], cells, texts)
        faults += own
    return Encoded(matrix, list(texts)), faults


def encode_named(
    encoder: Encoder, table: Table, names: Sequence[str | None]
) -> tuple[Encoded, list[Notice]]:
    """Encode a whole table. `names` has its name for each of the encoder's columns, or None."""
    matrix, texts = np.full((table.row_count, len(encoder.inputs)), np.nan), list[bytes]()
    places = zip(names, encoder.kinds, encoder.spans, strict=True)
    present = {name: (kind, span) for name, kind, span in places if name is not None}

    def encode(table: Table, name: str) -> tuple[TextPositions, list[Notice]]:
        (kind, span), own = present[name], TextPositions()
        matrix[:, span], faults = encode_cells(kind, table.cells(name), own)
        return own, [each.warning() for each in faults]

    results = table.for_each(encode, list(present))
    for (_, span), (own, _) in zip(present.values(), results, strict=True):
        if own:
            matrix[:, span.stop - 1] += len(texts)
            texts += own
    return Encoded(matrix, texts), [warning for _, warnings in results for warning in warnings]


def encode_table(encoder: Encoder, table: Table) -> tuple[Table, Encoded, list[Notice]]:
    """Return the table as the model reads it, its encoded rows, and the warnings."""
    table, names = as_in_training(encoder, table)
    return table, *encode_named(encoder, table, names)


def encode_cells(
    kind: ColumnKind, cells: Cells, texts: TextPositions
) -> tuple[Matrix, list[FaultyCells]]:
    """Encode one column, and add its new texts to `texts`."""
    lines, unread = kind.shortcut(cells)
    issues: dict[CellIssue, list[int]] = {}
    for at, text in zip(np.flatnonzero(unread).tolist(), cells.texts(unread), strict=True):
        line, issue = kind.read(text)
        lines[at] = as_numbers(line, texts)
        if issue:
            issues.setdefault(issue, []).append(at)
    faults = [
        FaultyCells(kind.column.name, issue, np.flatnonzero(np.isin(cells.index, own)), cells)
        for issue, own in issues.items()
    ]
    return lines.take(cells.index, axis=0), faults
