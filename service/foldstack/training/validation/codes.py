"""Telling integer codes, such as a store's number, from integers that measure something."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.columns.category import MOST_CATEGORIES
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.number import Number
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.schemas.models import ModelColumn

# With fewer levels, trees and splines give each its own value anyway.
_FEWEST_LEVELS = 10
_FEWEST_ROWS_PER_LEVEL = 3
_MOST_ROWS, _MOST_SIGNALS = 100_000, 5
_LEAST_DEVIATIONS_OVER_CHANCE = 5
_MOST_SHARE_OF_NEIGHBOURS = 1 / 3
_STEPS, _LEAST_SHARE_BEYOND_STEPS = 4, 1 / 3


def integer_codes(columns: list[ModelColumn], rows: TrainingData) -> list[str]:
    """Return the names of the numeric columns that predict better as categories."""
    # The rows of a group, and copies, would vouch for each other.
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    chosen = np.unique(groups, return_index=True)[1]
    chosen = chosen[sample(rows.strata[chosen], _MOST_ROWS, 0)]
    signals = np.array(rows.task.signals(rows.targets, _MOST_SIGNALS))[:, chosen]
    place_of = {name: at for at, name in enumerate(Encoder(columns).input_names)}
    return [
        column.name
        for column in columns
        if _may_be_codes(column, len(rows))
        and _are_codes(rows.matrix[chosen, place_of[column.name]], signals)
    ]


def _may_be_codes(column: ModelColumn, rows: int) -> bool:
    is_plain = column.kind == Number.name and not Number(column).reading.unit
    most = min(MOST_CATEGORIES, (rows - column.missing) / _FEWEST_ROWS_PER_LEVEL)
    return is_plain and _FEWEST_LEVELS <= column.distinct <= most


def _are_codes(values: Vector, signals: Matrix) -> bool:
    known = ~np.isnan(values)
    levels, level_of = np.unique(values[known], return_inverse=True)
    if len(levels) < _FEWEST_LEVELS or (levels % 1).any() or levels[0] < -1:
        return False
    signals = signals[:, known] - signals[:, known].mean(axis=1, keepdims=True)
    signals /= np.maximum(signals.std(axis=1, keepdims=True), 1e-300)
    return _own_value_tells_more(level_of, signals)


def _own_value_tells_more(level_of: Integers, signals: Matrix) -> bool:
    """Return whether values have effects that neither their neighbours nor a few steps explain."""
    counts = np.bincount(level_of)
    sums = np.array([np.bincount(level_of, signal) for signal in signals])
    by_value = _gain_out_of_fold(level_of, signals)
    pairs = np.sqrt(counts[1:] * counts[:-1])
    shared = ((sums[:, 1:] * sums[:, :-1]).sum(axis=0) / pairs).sum() / pairs.sum()
    if shared * (counts - 1).sum() >= _MOST_SHARE_OF_NEIGHBOURS * by_value:
        return False
    order = np.arange(len(counts))[:, None]
    steps = DecisionTreeRegressor(max_leaf_nodes=_STEPS).fit(order, (sums / counts).T, counts)
    stepped = steps.predict(order).reshape(len(counts), -1)[level_of].T
    by_chance = np.sqrt(2 * len(signals) * (1 - 1 / counts).sum())
    return _gain_out_of_fold(level_of, signals - stepped) > max(
        _LEAST_DEVIATIONS_OVER_CHANCE * by_chance, _LEAST_SHARE_BEYOND_STEPS * by_value
    )


def _gain_out_of_fold(level_of: Integers, signals: Matrix) -> float:
    """Measure how well each row is predicted by the other rows that have the same value."""
    counts = np.bincount(level_of)[level_of]
    others = np.array([np.bincount(level_of, signal)[level_of] for signal in signals]) - signals
    return float((signals * others / counts).sum())
