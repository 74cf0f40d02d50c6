"""Making a model that was fitted on unrounded inputs answer alike on every processor.

The last bit of the logarithm of a text's length depends on the processor. Such a model has edges
and look-up keys exactly on the values that its own processor gave, so new rows get those values.
"""

from itertools import chain

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.data.columns.encoder import Encoder
from foldstack.runtime.features import Step
from foldstack.runtime.stack import StackGraphs
from foldstack.schemas.models import LONGEST_TEXT

_MOST_BITS_APART = 4


class TrainingBits:
    def __init__(self, encoder: Encoder, graphs: StackGraphs) -> None:
        self._columns = [at for at, kind in enumerate(encoder.inputs) if kind == "text_length"]
        stored = _edges(graphs) if self._columns else np.empty(0)
        stored = stored[(stored > 0) & (stored < np.log1p(LONGEST_TEXT + 1))]
        lengths = np.expm1(stored).round().astype(np.int64)
        is_a_length = np.abs(np.log1p(lengths) - stored) <= _MOST_BITS_APART * np.spacing(stored)
        self._by_length = np.full(LONGEST_TEXT + 2, np.nan)
        self._by_length[lengths[is_a_length]] = stored[is_a_length]

    def __call__(self, rows: Matrix) -> Matrix:
        if not self._columns:
            return rows
        rows, local = rows.copy(), rows[:, self._columns]
        lengths = np.expm1(np.nan_to_num(local)).round().astype(np.int64)
        stored = self._by_length.take(lengths, mode="clip")
        rows[:, self._columns] = np.where(np.abs(stored - local) < 1e-12, stored, local)
        return rows


def _edges(graphs: StackGraphs) -> Vector:
    steps = chain(*graphs.members.values(), graphs.upper)
    tables = (
        params["tables"][start:stop]
        for params in (step["params"] for step in steps if step["op"] == "features")
        for kind, _, _, start, stop in params["steps"].tolist()
        if kind in (Step.FIND, Step.CURVE)
    )
    return np.concatenate([np.empty(0), *tables])
