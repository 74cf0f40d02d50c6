"""Telling integer codes, such as a store's number, from integers that measure something."""

import re

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.columns.category import MOST_CATEGORIES
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.number import Number
from foldstack.data.names import words_of
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.models import ModelColumn
from foldstack.training.validation.screening import one_of_each_group

# With fewer levels, trees and splines give each its own value anyway.
_FEWEST_LEVELS = 10
_FEWEST_ROWS_PER_LEVEL = 3
_MOST_ROWS, _MOST_SIGNALS = 100_000, 5
_LEAST_DEVIATIONS_OVER_CHANCE = 5
_MOST_SHARE_OF_NEIGHBOURS = 1 / 3
_STEPS, _LEAST_SHARE_BEYOND_STEPS = 4, 1 / 3
_MOST_SPARSITY, _LONG_CODE = 3, 10_000
_OF_A_QUANTITY = re.compile(
    r"\b(age|distance|length|height|weight|size|area|volume|duration|price|cost|fee|amount|income|"
    r"salary|balance|count|quantity|total|score|speed|(mile|metre|meter|year|day|hour|minute)s|"
    r"km|kg|cm|mi|ft)\b"
)
_OF_A_CODE = re.compile(r"(code|\b(id|key|no|nr|number|zip|type|class|category|group))$")


def integer_codes(columns: list[ModelColumn], rows: TrainingData) -> dict[str, bool]:
    """Map each number whose values have effects of their own to whether it is only a code."""
    chosen = one_of_each_group(rows, _MOST_ROWS)
    signals = np.array(rows.task.signals(rows.targets, _MOST_SIGNALS))[:, chosen]
    place_of = {name: at for at, name in enumerate(Encoder(columns).input_names)}
    numbers = (
        (column, rows.matrix[chosen, place_of[column.name]])
        for column in columns
        if _may_be_codes(column, len(rows))
    )
    return {
        column.name: not _may_be_a_quantity(column, values)
        for column, values in numbers
        if _are_codes(values, signals)
    }


def is_named_a_quantity(name: str) -> bool:
    words = words_of(name)
    return bool(_OF_A_QUANTITY.search(words) and not _OF_A_CODE.search(words))


def is_named_a_code(name: str) -> bool:
    return bool(_OF_A_CODE.search(words_of(name)))


def _may_be_a_quantity(column: ModelColumn, values: Vector) -> bool:
    """Codes are counted off, long or all of one size. Measurements have gaps and differ in size."""
    if is_named_a_quantity(column.name) or Number(column).reading.currency:
        return True
    low, high = np.quantile(values[values > 0], [0.1, 0.9])
    are_strewn = _MOST_SPARSITY * column.distinct < high and 3 * low <= high < _LONG_CODE
    return are_strewn and not is_named_a_code(column.name)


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
