"""What the screens for a clock and for a key share."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.data.columns.encoder import Encoder
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.schemas.models import ModelColumn

_MOST_SIGNALS, _MOST_FEATURES, _TREES = 3, 24, 8


class Screened(NamedTuple):
    name: str
    values: Vector
    """A time or a code for each training row."""


def values_of(table: Table, column: ModelColumn, encoder: Encoder, rows: TrainingData) -> Vector:
    """Return a column as numbers or codes, whether or not it is a feature."""
    if (place := encoder.place_of(column.name, "number")) is not None:
        return rows.matrix[:, place]
    cells = table.cells(column.name)
    codes = np.where(cells.filled, np.arange(len(cells.filled)), np.nan)
    are_numbers = not column.reading and not np.isnan(cells.numbers[cells.filled]).any()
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


def leading_ranks(
    rows: TrainingData, chosen: Integers, signals: Matrix, hidden: Collection[int] = ()
) -> Matrix:
    """Return the chosen rows' ranks in the inputs that go most with the target."""
    usable = rows.columns_of("number", "category", "datetime")
    values = rows.matrix[chosen][:, [at for at in usable if at not in hidden]]
    if values.shape[1] > _MOST_FEATURES:
        cells = np.nan_to_num(values)
        strengths = np.abs(signals.T @ cells).max(axis=0) / (cells.std(axis=0) + 1e-300)
        values = values[:, np.argsort(-strengths, kind="stable")[:_MOST_FEATURES]]
    ranks = [np.searchsorted(np.sort(each), each) for each in values.T]
    return np.column_stack([*ranks, np.zeros(len(chosen))]).astype(np.float32)


def forest_residuals(features: Matrix, signals: Matrix, half: Mask) -> Matrix:
    """Predict each half of the rows from the other."""
    residuals = np.empty_like(signals)
    for held in (half, ~half):
        forest = ExtraTreesRegressor(_TREES, min_samples_leaf=5, max_features=0.7, random_state=0)
        forest.fit(
            features[~held],
            signals[~held].squeeze(axis=1) if signals.shape[1] == 1 else signals[~held],
        )
        residuals[held] = signals[held] - forest.predict(features[held]).reshape(held.sum(), -1)
    return residuals


def sorts_the_target(values: Vector, rows: TrainingData) -> bool:
    """Tell whether, in the order of these values, classes come in blocks or numbers are sorted."""
    targets = rows.targets[np.argsort(values, kind="stable")]
    steps = np.diff(targets)
    if rows.task.target.class_names:
        return bool(np.count_nonzero(steps) < len(np.unique(targets)))
    return bool((steps >= 0).all() or (steps <= 0).all())


def one_of_each_group(rows: TrainingData, most: int) -> Integers:
    """Sample rows, of which no two could vouch for each other by being of one group."""
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    chosen = np.unique(groups, return_index=True)[1]
    return chosen[sample(rows.strata[chosen], most, 0)]
