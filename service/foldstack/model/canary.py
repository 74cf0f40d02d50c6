"""A few rows with known answers, by which a loaded stack proves itself."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foldstack.arrays import Encoded, Matrix
from foldstack.data.columns.category import UNSEEN_CATEGORY
from foldstack.data.columns.encoder import Encoder
from foldstack.schemas.base import Row, Shape
from foldstack.schemas.models import LONGEST_TEXT

TOLERANCE = 1e-6
CANARY_ROWS = 12


class Canary(Shape):
    rows: list[list[float | None]]
    """The rows are encoded, with None for a missing value."""
    texts: list[Annotated[str, Field(pattern="^([0-9a-f]{2})*$", max_length=2 * LONGEST_TEXT)]]
    """They are in hexadecimal, since a text may be cut within a character."""
    outputs: list[list[float]]
    example_outputs: list[float] | None = None
    """The outputs for the model's example row, which prove the encoding too."""

    @classmethod
    def of(cls, rows: Encoded, outputs: Matrix) -> "Canary":
        lines = np.where(np.isnan(rows.matrix), np.array(None), rows.matrix).tolist()
        return cls(rows=lines, texts=[text.hex() for text in rows.texts], outputs=outputs.tolist())

    @property
    def encoded(self) -> Encoded:
        return Encoded(np.array(self.rows, np.float64), list(map(bytes.fromhex, self.texts)))


def discrepancy(outputs: Matrix, expected: Matrix) -> float:
    """Return the largest difference, relative to the outputs' size where that is above 1."""
    return float(np.abs(outputs - expected).max() / max(1, np.abs(expected).max()))


def with_awkward_rows(rows: Matrix, categories: list[int]) -> Matrix:
    """Make every value of the last row missing, and the categories of the one before it unseen."""
    rows[-1] = np.nan
    rows[-2, categories] = UNSEEN_CATEGORY
    return rows


def invented_canary_rows(encoder: Encoder, example: Row) -> Encoded:
    """Make rows around the example row, for a canary that must give no training row away."""
    (typical, texts), _ = encoder.encode([example], strict=False)
    random = np.random.default_rng(0)
    rows = (typical + 1) * random.uniform(0.5, 1.5, (CANARY_ROWS, typical.shape[1])) - 1
    rows[:, encoder.text_inputs] = typical[:, encoder.text_inputs]
    categories = [at for at, kind in enumerate(encoder.inputs) if kind == "category"]
    rows[:, categories] = np.arange(CANARY_ROWS)[:, None]
    return Encoded(with_awkward_rows(rows, categories), texts)
