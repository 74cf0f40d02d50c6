"""How wide each preprocessing makes a table, and how long it takes, without running it."""

from dataclasses import dataclass

import numpy as np

from foldstack.labelled.data import TrainingData
from foldstack.preprocessing.numbers import DATE_PARTS

_ROWS_TO_GLIMPSE = 5000
_ENGINEERED_FEATURES = 20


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

    @classmethod
    def of(cls, rows: TrainingData, fitted: int, held: int) -> "FoldSize":
        glimpse = rows.matrix[:: 1 + len(rows) // _ROWS_TO_GLIMPSE]
        levels = tuple(len(np.unique(glimpse[:, at])) for at in rows.columns_of("category"))
        quantities = len(rows.columns_of("number")) + DATE_PARTS * len(rows.columns_of("datetime"))
        return cls(fitted, held, rows.task.outputs, rows.task.loss.scores, quantities, levels)

    @property
    def columns(self) -> int:
        return self.quantities + len(self.levels)

    def features(self, preprocessing: str) -> int:
        if preprocessing in ("native", "engineered"):
            return self.columns + (_ENGINEERED_FEATURES if preprocessing == "engineered" else 0)
        most = 7 if preprocessing == "ordinal" else 33
        splines = (
            min(1200, self.quantities * self.rows**0.33 / 2) if preprocessing == "splines" else 0
        )
        return int(self.quantities + splines + sum(min(count, most) for count in self.levels))

    def seconds(self, preprocessing: str, rows: int) -> float:
        """On one ordinary core, for a sample of so many rows."""
        seconds = 0.005 + (rows * 2e-8 + self.held_rows * 1e-8) * self.features(preprocessing)
        if preprocessing != "native":
            seconds += self.columns * (4e-4 + rows * 6e-8)
        if preprocessing == "engineered":
            per_row = 1.5e-5 + self.columns * min(self.outputs, 8) * 1e-7
            seconds += 0.05 + min(rows, 12_000) * per_row
        return seconds
