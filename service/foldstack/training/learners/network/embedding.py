"""Learnt curves of each numeric feature, which let a network take fine steps as trees do.

A curve is a sum of cosines of the number's rank, as in RealMLP's periodic embeddings. It is taken
as straight between knots, so that training and serving look it up and compute no cosine.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.features import Step
from foldstack.runtime.graph import Node
from foldstack.training.learners.network.training import Floats
from foldstack.training.preprocessing.numbers import knots_of
from foldstack.training.preprocessing.steps import Steps

_KNOTS, _COSINES = 65, 32
MOST_CURVES = 256


@dataclass
class Embedding:
    columns: Integers
    knots: Matrix
    """It has a row of knots for each of `columns`."""
    curves_per_column: int
    basis: Floats
    """Its shape is (knot, cosine)."""

    @classmethod
    def of(cls, features: Floats, curves: int, smoothness: float) -> "Embedding":
        spots, columns, knots = np.arange(_KNOTS), [], []
        for at in range(features.shape[1] if curves else 0):
            own = knots_of(features[:, at].astype(np.float64), _KNOTS - 1)
            if len(own) > 2:
                places = np.linspace(0, _KNOTS - 1, len(own)).round()
                columns.append(at)
                knots.append(np.interp(spots, places, own))
        curves = min(curves, MOST_CURVES // max(1, len(columns)))
        frequencies = np.arange(1, _COSINES + 1)
        basis = np.cos(np.pi * np.outer(spots / spots[-1], frequencies)) / frequencies**smoothness
        return cls(np.array(columns, np.int64), np.array(knots), curves, basis.astype(np.float32))

    @property
    def width(self) -> int:
        return len(self.columns) * self.curves_per_column

    @property
    def weight_count(self) -> int:
        return _COSINES * self.width

    def places(self, features: Matrix | Floats) -> Matrix:
        """Return each value's fractional position among its column's knots."""
        places = np.empty((len(features), len(self.columns)))
        for at, (column, knots) in enumerate(zip(self.columns, self.knots, strict=True)):
            places[:, at] = np.interp(features[:, column], knots, np.arange(_KNOTS))
        return places

    def heights(self, weights: Floats) -> Any:
        """Return the curves' values, with the shape (knot, column, curve)."""
        flat = self.basis @ weights.reshape(_COSINES, self.width)
        return flat.reshape(_KNOTS, len(self.columns), self.curves_per_column)

    def beside(self, features: Matrix | Floats, places: Matrix, weights: Floats) -> Matrix:
        heights, columns = self.heights(weights), np.arange(len(self.columns))
        lower = np.minimum(places.astype(np.int64), _KNOTS - 2)
        share = (places - lower).astype(features.dtype)[:, :, None]
        curves = heights[lower, columns] * (1 - share) + heights[lower + 1, columns] * share
        return np.hstack([features, curves.reshape(len(features), -1)])

    def export(self, features: Node, width: int, weights: Floats) -> Node:
        steps, heights = Steps.over(width), self.heights(weights)
        for slot in range(width):
            steps.emit(slot)
        for at, (column, knots) in enumerate(zip(self.columns, self.knots, strict=True)):
            place = steps.add(Step.CURVE, column, table=np.append(knots, range(_KNOTS)))
            for curve in heights[:, at].T:
                steps.emit(steps.add(Step.BETWEEN, place, table=curve))
        return steps.transform().after(features)
