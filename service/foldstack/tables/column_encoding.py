"""Replaying a model's column kinds on whole columns. The result is that of `encoding`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Vector
from foldstack.contracts.base import Notice
from foldstack.contracts.models import ModelColumn
from foldstack.errors import InvalidInput, UnreadableFile, listed
from foldstack.tables.cells import Cells
from foldstack.tables.encoding import UNSEEN_CATEGORY, Fault, RowEncoder
from foldstack.tables.names import match_names
from foldstack.tables.table import Table


@dataclass
class FaultyCells:
    """The cells of one column that a model cannot use."""

    column: ModelColumn
    rows: NDArray[np.int64]
    cells: Cells

    def fault_in(self, row: int) -> Fault:
        return Fault.of(self.column, self.cells.distinct[self.cells.index[row]].as_py())

    def warning(self) -> Notice:
        return self.fault_in(self.rows[0]).warning(len(self.rows))


def locate_columns(encoder: RowEncoder, table: Table) -> list[str]:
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


def encode_cells(column: ModelColumn, codes: dict[str, int], cells: Cells) -> Vector:
    """The value of each distinct spelling."""
    if column.kind == "category":
        return cells.codes(codes, UNSEEN_CATEGORY)
    if column.percentages:
        return np.where((np.abs(cells.numbers) > 1) & ~cells.matching("%"), np.nan, cells.numbers)
    return cells.numbers if column.kind == "number" else cells.days


def encode_columns(
    encoder: RowEncoder, names: list[str], cells_of: Callable[[str], Cells], row_count: int
) -> tuple[Vector, list[FaultyCells]]:
    matrix = np.empty((row_count, len(names)))
    faults = []
    for position, column in enumerate(encoder.columns):
        cells = cells_of(names[position])
        values = encode_cells(column, encoder.codes[position], cells)
        matrix[:, position] = values[cells.index]
        if column.kind == "category":
            unusable = values == UNSEEN_CATEGORY
        else:
            unusable = np.isnan(values) & cells.filled
        if unusable.any():
            faults.append(FaultyCells(column, np.flatnonzero(unusable[cells.index]), cells))
    return matrix, faults


def encode_table(encoder: RowEncoder, table: Table) -> tuple[Vector, list[Notice]]:
    names = locate_columns(encoder, table)
    matrix, faults = encode_columns(encoder, names, table.cells, table.row_count)
    return matrix, [faulty.warning() for faulty in faults]
