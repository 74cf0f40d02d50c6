"""Testing whether a column that looks like an identifier tells something after all."""

import re
from dataclasses import replace

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.data.cells import Cells
from foldstack.data.columns import profiling
from foldstack.data.columns.base import IDENTIFIER, ROW_NUMBER, ROWS_TO_TELL_AN_IDENTIFIER
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.number import IDENTIFIER_NAME, Number
from foldstack.data.columns.table_encoding import encode_batch
from foldstack.data.columns.text import Text
from foldstack.data.names import words_of
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData, periods_of
from foldstack.schemas.models import ModelColumn
from foldstack.training.preprocessing.text_scores import telling_texts
from foldstack.training.validation.clocks import OF_TIME, SAVED_INDEX
from foldstack.training.validation.screening import (
    forest_residuals,
    leading_ranks,
    one_of_each_group,
    signals_of,
    sorts_the_target,
)

_MOST_ROWS, _RANGES, _LEAST_DEVIATIONS = 5000, 12, 4
_OF_A_COUNTER = re.compile(r"^(n|sno|idx|row|rank|order|obs|serial|number|num|key)\b|^$")


def telling_identifiers(table: Table, columns: list[ModelColumn], rows: TrainingData) -> list[str]:
    """Return the names of those ignored identifiers and row numbers that predict the target."""
    doubted = [each.name for each in columns if each.reason in (ROW_NUMBER, IDENTIFIER)]
    chosen = np.sort(one_of_each_group(rows, _MOST_ROWS)) if doubted else np.empty(0, np.int64)
    if len(chosen) < ROWS_TO_TELL_AN_IDENTIFIER:
        return []
    some = rows.take(chosen)
    signals, half = signals_of(some), np.random.default_rng(0).permutation(len(some)) % 2 == 0
    residuals = forest_residuals(leading_ranks(rows, chosen, signals), signals, half)

    def tells(name: str) -> bool:
        cells = table.cells(name)
        own = cells.index[some.positions]
        if not Number.recognises(cells):
            return _text_tells(name, cells.distinct.take(own).to_pylist(), some)
        values = cells.numbers[own]
        return not _is_the_files_order(name, values, some) and _number_tells(values, residuals)

    return list(filter(tells, doubted))


def _is_the_files_order(name: str, values: Vector, rows: TrainingData) -> bool:
    """Tell whether a number could predict only because the rows were sorted and then numbered."""
    if SAVED_INDEX.search(name):
        return True
    words = words_of(name)
    is_a_counter = IDENTIFIER_NAME.search(name) or _OF_A_COUNTER.search(words)
    # Files are often sorted by class. A number that only rises may well follow a law.
    is_suspect = is_a_counter or (rows.task.target.class_names and not OF_TIME.search(words))
    return bool(is_suspect) and sorts_the_target(values, rows)


def _number_tells(values: Vector, residuals: Matrix) -> bool:
    """Look for a slope, or for ranges that differ, in what the other columns leave unexplained."""
    residuals = (residuals - residuals.mean(axis=0)) / (residuals.std(axis=0) + 1e-300)
    values = np.nan_to_num(values)
    along = (values - values.mean()) / (values.std() + 1e-300)
    slopes = np.abs(along @ residuals) / np.sqrt(len(values))
    ranges = periods_of(values, _RANGES)
    means = np.array([np.bincount(ranges, each) for each in residuals.T]) / np.bincount(ranges)
    squares = means**2 @ np.bincount(ranges)
    # The root of twice a chi-squared statistic is nearly normal.
    differences = np.sqrt(2 * squares) - np.sqrt(2 * _RANGES - 3)
    return bool(max(slopes.max(), differences.max()) > _LEAST_DEVIATIONS)


def _text_tells(name: str, texts: list[str], rows: TrainingData) -> bool:
    is_serial = len({re.sub("[0-9]+", "", text) for text in texts}) == 1
    if is_serial and texts == sorted(texts, key=lambda text: (len(text), text)):
        return False  # Its digits would tell where a row stands, and nothing of rows to come.
    cells = Cells.of(texts)
    encoder = Encoder([profiling.profile(name, cells, Text.name).column])
    (matrix, encoded), _ = encode_batch(encoder, [cells.values.take(cells.index)])
    alone = replace(rows.without_columns(), matrix=matrix, kinds=encoder.inputs, texts=encoded)
    return bool(telling_texts(alone, 0))
