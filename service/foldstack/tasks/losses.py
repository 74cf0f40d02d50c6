"""The interface of a loss, for learners that follow gradients."""

from abc import ABC, abstractmethod
from enum import IntEnum

import numpy as np

from foldstack.arrays import Matrix, Targets, Vector
from foldstack.runtime.graph import Node


class Family(IntEnum):
    """The number by which a library or a compiled kernel knows a loss."""

    log_loss = 0
    squared = 1
    absolute = 2
    tweedie = 3
    joint = 4


class Loss(ABC):
    """A loss on raw scores, with the link that turns those into a model's outputs.

    Optimisers hold scores, truth and gradients as (score, row), so that sums run along memory.
    """

    scores: int
    """The number of raw scores for each row."""
    link: str
    """The runtime's name for the link."""
    family: Family
    power: float = 0
    """The power of a Tweedie loss."""

    @property
    def heads(self) -> list[tuple["Loss", slice]]:
        """The loss and the scores of each head."""
        return [(self, slice(0, self.scores))]

    def labels(self, targets: Targets) -> Vector:
        """Return the targets as a library takes them for this family."""
        return targets.astype(np.float64)

    @abstractmethod
    def truth(self, targets: Targets) -> Matrix: ...

    @abstractmethod
    def starting_scores(self, targets: Targets, weights: Vector | None = None) -> Vector:
        """Return the best constant for each score."""

    @abstractmethod
    def with_gradient(
        self, scores: Matrix, truth: Matrix, weights: Vector | None = None
    ) -> tuple[float, Matrix]:
        """Return the mean loss, and the gradient of each row's weighted loss by its scores."""

    @abstractmethod
    def curvature(self, scores: Matrix, gradient: Matrix, truth: Matrix) -> Matrix:
        """Return the expected second derivatives at the scores, given the unweighted gradient."""

    def dispersion(self, gradient: Matrix, curvature: Matrix) -> float:
        """Return the variance that noise gives the gradient, for each unit of curvature."""
        return 1.0

    @abstractmethod
    def outputs(self, scores: Matrix) -> Matrix:
        """Apply the link, from (row, score) to (row, output)."""

    def finished(self, linked: Node) -> Node:
        """Add to a graph whatever `outputs` does after the runtime's link."""
        return linked
