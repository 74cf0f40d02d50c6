"""The state of boosting on some rows: their bins, and their scores from the trees so far."""

from abc import ABC, abstractmethod

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.training.learners.symmetric_boosting import training
from foldstack.training.learners.symmetric_boosting.training import Bins

_LONGEST_STEP = 5


class Progress(ABC):
    errors: Matrix
    """The negative gradient, as (row, score)."""

    def __init__(self, rows: TrainingData, cuts: list[Vector], bias: Vector) -> None:
        self.bins = np.empty((len(cuts), len(rows)), np.uint8)
        for at, (values, own) in enumerate(zip(rows.matrix.T, cuts, strict=True)):
            self.bins[at] = np.where(np.isnan(values), 0, np.searchsorted(own, values))
        self.weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        self.add(np.zeros(len(rows), np.uint8), bias[None])

    @abstractmethod
    def leaf_values(self, leaves: Bins, count: int, penalty: float, steps: int) -> Matrix: ...

    @abstractmethod
    def add(self, leaves: Bins, values: Matrix) -> None: ...

    @abstractmethod
    def loss(self) -> float: ...


class Odds(Progress):
    """Tracks classification as odds, since multiplying them saves an exponential per row."""

    def __init__(self, rows: TrainingData, cuts: list[Vector], bias: Vector) -> None:
        self._labels, self._odds = rows.targets, np.ones((len(rows), rows.task.loss.scores))
        self.errors = np.empty_like(self._odds)
        super().__init__(rows, cuts, bias)

    def leaf_values(self, leaves: Bins, count: int, penalty: float, steps: int) -> Matrix:
        known = self._odds, self._labels, self.weights
        return training.leaf_values(leaves, count, *known, penalty, steps)

    def add(self, leaves: Bins, values: Matrix) -> None:
        training.advance(leaves, values, self._odds, self._labels, self.errors)

    def loss(self) -> float:
        """Compute the log loss from the stored errors, which is quicker than the task's way."""
        own = self._labels if self.errors.shape[1] > 1 else 0
        shortfall = np.abs(self.errors[np.arange(len(self._labels)), own])
        return float(-np.log(np.maximum(1 - shortfall, 1e-15)) @ self.weights / self.weights.sum())


class Scores(Progress):
    """Tracks any other loss by its scores. Each leaf takes one Newton step."""

    def __init__(self, rows: TrainingData, cuts: list[Vector], bias: Vector) -> None:
        self._rows, self._loss = rows.without_columns(), rows.task.loss
        self._truth = self._loss.truth(rows.targets)
        self._scores = np.zeros(self._truth.shape)
        super().__init__(rows, cuts, bias)

    def leaf_values(self, leaves: Bins, count: int, penalty: float, steps: int) -> Matrix:
        curvature = self._loss.curvature(self._scores, -self.errors.T, self._truth)
        slopes, curvatures = (
            np.column_stack([np.bincount(leaves, line * self.weights, count) for line in each])
            for each in (self.errors.T, curvature)
        )
        return (slopes / (curvatures + penalty)).clip(-_LONGEST_STEP, _LONGEST_STEP)

    def add(self, leaves: Bins, values: Matrix) -> None:
        self._scores += values.T.take(leaves, axis=1)
        gradient = self._loss.with_gradient(self._scores, self._truth)[1]
        self.errors = np.ascontiguousarray(-gradient.T)

    def loss(self) -> float:
        if self._rows.targets.ndim > 1:  # It is quicker than each head's own way.
            return self._loss.with_gradient(self._scores, self._truth, self._rows.weights)[0]
        return self._rows.loss_of(self._loss.outputs(self._scores.T))
