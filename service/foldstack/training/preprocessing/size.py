"""Estimates of how many features each preprocessing makes, and of how long it takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldstack.evaluation.dataset.data import TrainingData
from foldstack.training.preprocessing.numbers import DATE_PARTS
from foldstack.training.preprocessing.text_scores import telling_texts

GENERATING = {"engineered", "grouped"}
"""These always search for generated features."""

_ROWS_TO_GLIMPSE = 5000
_ENGINEERED_FEATURES = 20
_GROUPED_FEATURES = 30
_FLAGS_OF_ANY_TABLE, _MOST_FLAG_CELLS, _FLAGS_OF_ANY_COLUMN = 1000, 50_000_000, 4


def affordable_levels(levels: Sequence[int], rows: int, most: int) -> int:
    """Return how many levels of each category may be one-hot, so that all fit in memory."""
    room, counts = max(_FLAGS_OF_ANY_TABLE, _MOST_FLAG_CELLS // max(1, rows)), np.array(levels)
    while most > _FLAGS_OF_ANY_COLUMN and np.minimum(counts, most).sum() > room:
        most -= 1
    return most


@dataclass(frozen=True)
class FoldSize:
    """The size of a table, with the numbers of rows that one fold fits on and holds out."""

    rows: int
    held_rows: int
    outputs: int
    scores: int
    quantities: int
    levels: tuple[int, ...]
    """The number of levels of each category."""
    terms: int = 0
    """The mean number of terms in a row, over the texts that predict the target."""
    is_shifted: bool = False
    """Whether the held-out rows are of other periods or groups."""
    has_lines: bool = False
    """Whether some column has a straight effect."""

    @classmethod
    def of(cls, rows: TrainingData, fitted: int, held: int, seed: int) -> "FoldSize":
        glimpse = rows.matrix[:: 1 + len(rows) // _ROWS_TO_GLIMPSE]
        levels = tuple(len(np.unique(glimpse[:, at])) for at in rows.columns_of("category"))
        quantities = len(rows.columns_of("number")) + DATE_PARTS * len(rows.columns_of("datetime"))
        terms = 0
        for text in telling_texts(rows, seed):
            quantities += 1 + text.weights.shape[1]
            terms += text.vocabulary.tf_idf(glimpse[:, text.column], rows.texts).nnz
        task, terms = rows.task, math.ceil(terms / len(glimpse))
        return cls(
            fitted, held, task.outputs, task.loss.scores, quantities, levels, terms, rows.is_shifted
        )

    @property
    def columns(self) -> int:
        return self.quantities + len(self.levels)

    def features(self, preprocessing: str) -> int:
        if preprocessing in ("native", "engineered"):
            return self.columns + (_ENGINEERED_FEATURES if preprocessing == "engineered" else 0)
        if preprocessing == "grouped":
            return self.features("ordinal") + min(_GROUPED_FEATURES, 3 * self.columns)
        most = 1 + affordable_levels(
            self.levels, self.rows, 6 if preprocessing == "ordinal" else 32
        )
        splines = (
            min(1200, self.quantities * self.rows**0.33 / 2) if preprocessing == "splines" else 0
        )
        return int(self.quantities + splines + sum(min(count, most) for count in self.levels))

    def seconds(self, preprocessing: str, rows: int) -> float:
        """Estimate the preprocessing's time on one ordinary core, for so many rows."""
        seconds = 0.005 + (rows * 2e-8 + self.held_rows * 1e-8) * self.features(preprocessing)
        seconds += (rows * 2e-8 + self.held_rows * 1e-7) * self.terms
        if preprocessing != "native":
            seconds += self.columns * (4e-4 + rows * 6e-8)
        if preprocessing == "engineered":
            per_row = 1.5e-5 + self.columns * min(self.outputs, 8) * 1e-7
            seconds += 0.05 + min(rows, 12_000) * per_row
        if preprocessing == "grouped":
            seconds += 0.03 + min(rows, 30_000) * min(self.outputs, 8) * 8e-6 + rows * 1e-5
        return seconds
