"""Replaying a model's column kinds on whole columns. The result is that of `encoder`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.columns.base import ColumnKind
from foldstack.columns.encoder import Encoder, Fault
from foldstack.contracts.base import Notice
from foldstack.errors import InvalidInput, UnreadableFile, listed
from foldstack.tables.cells import Cells
from foldstack.tables.names import match_names
from foldstack.tables.table import Table


@dataclass
class FaultyCells:
    """The cells of one column that a model cannot use."""

    kind: ColumnKind
    rows: Integers
    cells: Cells

    def fault_in(self, row: int) -> Fault:
        return Fault.of(self.kind, self.cells.distinct[self.cells.index[row]].as_py())

    def warning(self) -> Notice:
        return self.fault_in(self.rows[0]).warning(len(self.rows))


def locate_columns(encoder: Encoder, table: Table) -> list[str]:
    """The table's name for each column of the model."""
    spelling = match_names(encoder.names, table.names)
    if absent := [name for name in encoder.names if name not in spelling]:
        raise InvalidInput(
            f"The table lacks columns that the model needs: {listed(absent)}. "
            f"It has {listed(table.names)}."
        )
    # Training gets by on a guess that is applied to all its rows alike. Here a guess that differs
    # from training's would give wrong answers that look right.
    for warning in table.warnings:
        if warning.code.startswith("ambiguous_") and warning.column in spelling.values():
            raise UnreadableFile(warning.message)
    return [spelling[name] for name in encoder.names]


def encode_columns(
    encoder: Encoder, columns: Iterable[Cells], row_count: int
) -> tuple[Matrix, list[FaultyCells]]:
    """`columns` gives the cells of each of the encoder's columns in turn."""
    matrix, start = np.empty((row_count, len(encoder.inputs))), 0
    faults = []
    for kind, cells in zip(encoder.kinds, columns, strict=True):
        values, unreadable = kind.encode_cells(cells)
        matrix[:, start : start + len(kind.inputs)] = values[cells.index]
        start += len(kind.inputs)
        if unreadable.any():
            faults.append(FaultyCells(kind, np.flatnonzero(unreadable[cells.index]), cells))
    return matrix, faults


def encode_table(encoder: Encoder, table: Table) -> tuple[Matrix, list[Notice]]:
    columns = map(table.cells, locate_columns(encoder, table))
    matrix, faults = encode_columns(encoder, columns, table.row_count)
    return matrix, [faulty.warning() for faulty in faults]
