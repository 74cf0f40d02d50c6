"""Estimates of how many features each preprocessing makes, and of how long it takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldstack.evaluation.dataset.data import TrainingData
from foldstack.training.preprocessing import crosses, generation
from foldstack.training.preprocessing.numbers import DATE_PARTS
from foldstack.training.preprocessing.text_scores import telling_texts

_ROWS_TO_GLIMPSE = 5000
_GENERATED_FEATURES = _CROSSES = 20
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
    is_monotone: bool = False
    """Whether some columns are under a monotone constraint."""
    heads: int = 1
    has_lines: bool = False
    """Whether some column has a straight effect."""
    has_generated: bool = False
    """Whether the search for generated features on whole folds is paid for already."""
    distance: float = math.inf
    """The most that boosting is likely to need, in rounds times the learning rate."""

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
        sizes = fitted, held, task.outputs, task.loss.scores, quantities, levels, terms
        return cls(*sizes, rows.is_shifted, bool(rows.monotone), len(task.heads))

    @property
    def columns(self) -> int:
        return self.quantities + len(self.levels)

    @property
    def of_a_head(self) -> "FoldSize":
        outputs, scores = (math.ceil(each / self.heads) for each in (self.outputs, self.scores))
        return replace(self, outputs=outputs, scores=scores, heads=1)

    def with_generated(self, rows: int) -> tuple["FoldSize", float]:
        """Return the size with generated features, and the seconds that it takes to find those."""
        wider = replace(
            self, quantities=self.quantities + min(_GENERATED_FEATURES, self.quantities)
        )
        if self.has_generated and rows == self.rows:
            return wider, 0
        return wider, generation.seconds_to_search(rows, self.quantities)

    def features(self, preprocessing: str) -> int:
        if preprocessing in crosses.CROSSED:
            return self.features(crosses.CROSSED[preprocessing]) + min(_CROSSES, self.columns)
        if preprocessing == "native":
            return self.columns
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
        if preprocessing in crosses.CROSSED:
            pairs = min(2 * self.columns, crosses.MOST_KEYS) ** 2
            per_row = (self.columns * 1e-7 + pairs * 1e-8) * min(self.scores, 5)
            seconds += 0.03 + min(rows, crosses.MOST_ROWS) * per_row + rows * 5e-6
        return seconds
