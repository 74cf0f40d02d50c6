"""What the screens for a clock and for a key share."""

from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.columns.encoder import Encoder
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.models import ModelColumn

_MOST_SIGNALS = 3


class Screened(NamedTuple):
    name: str
    values: Vector
    """A time or a code for each training row."""


def values_of(table: Table, column: ModelColumn, encoder: Encoder, rows: TrainingData) -> Vector:
    """Return a column as numbers or codes, whether or not it is a feature."""
    if (place := encoder.place_of(column.name, "number", "category")) is not None:
        return rows.matrix[:, place]
    cells = table.cells(column.name)
    codes = np.where(cells.filled, np.arange(len(cells.filled)), np.nan)
    are_numbers = not np.isnan(cells.numbers[cells.filled]).any()
    return (cells.numbers if are_numbers else codes)[cells.index[rows.positions]]


def signals_of(rows: TrainingData) -> Matrix:
    """Return the target as a few standardised columns, with any long tail compressed."""
    task, targets = rows.task.coarsened(rows.targets, _MOST_SIGNALS + 1)
    signals = np.array(task.signals(targets, _MOST_SIGNALS) or [targets], np.float64).T
    return (signals - signals.mean(axis=0)) / (signals.std(axis=0) + 1e-300)


def shared_effects(units: Integers, residuals: Matrix) -> Matrix:
    """Predict each row's residuals from the other rows of its unit, shrunk as a random effect."""
    others = np.bincount(units)[units, None] - 1
    sums = np.column_stack([np.bincount(units, each)[units] for each in residuals.T]) - residuals
    variance = (residuals**2).mean(axis=0) + 1e-300
    means = sums / np.maximum(others, 1)
    shared = (means * residuals).sum(axis=0) / max((others > 0).sum(), 1) / variance
    shared = shared.clip(1e-9, 1 - 1e-9)
    return sums / (others + (1 - shared) / shared)
