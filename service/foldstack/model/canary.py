"""A few rows with known answers, by which a loaded stack proves itself."""

import numpy as np

from foldstack.arrays import Matrix
from foldstack.data.columns.category import UNSEEN_CATEGORY
from foldstack.data.columns.encoder import Encoder
from foldstack.errors import DamagedArtifact
from foldstack.runtime.stack import Stack
from foldstack.schemas.base import Row, Shape

TOLERANCE = 1e-6
CANARY_ROWS = 12


class Canary(Shape):
    rows: list[list[float | None]]
    """Encoded, with None for a missing value."""
    probabilities: list[list[float]]
    """The stack's outputs, whatever its task."""

    @classmethod
    def of(cls, rows: Matrix, outputs: Matrix) -> "Canary":
        lines = [[None if np.isnan(value) else value for value in line] for line in rows.tolist()]
        return cls(rows=lines, probabilities=outputs.tolist())

    @property
    def matrix(self) -> Matrix:
        return np.array(self.rows, np.float64)

    def check(self, stack: Stack, model_id: str) -> None:
        error = discrepancy(stack.score(self.matrix).outputs, np.array(self.probabilities))
        if not error <= TOLERANCE:
            raise DamagedArtifact(
                f"{model_id} does not give the answers that it gave when it was trained "
                f"(off by {error:.2g}), so it is not used."
            )


def discrepancy(outputs: Matrix, expected: Matrix) -> float:
    """Relative to the outputs' size, where that is above 1."""
    return float(np.abs(outputs - expected).max() / max(1, np.abs(expected).max()))


def with_awkward_rows(rows: Matrix, categories: list[int]) -> Matrix:
    """The last gets every value missing, and the one before it unseen categories."""
    rows[-1] = np.nan
    rows[-2, categories] = UNSEEN_CATEGORY
    return rows


def invented_rows(encoder: Encoder, example: Row) -> Matrix:
    """Rows around the example row, for a canary that must give no training row away."""
    typical, _ = encoder.encode([example], strict=False)
    random = np.random.default_rng(0)
    rows = (typical + 1) * random.uniform(0.5, 1.5, (CANARY_ROWS, typical.shape[1])) - 1
    texts = [at for at, kind in enumerate(encoder.inputs) if kind == "text_bytes"]
    rows[:, texts] = typical[:, texts]
    categories = [at for at, kind in enumerate(encoder.inputs) if kind == "category"]
    rows[:, categories] = np.arange(CANARY_ROWS)[:, None]
    return with_awkward_rows(rows, categories)
