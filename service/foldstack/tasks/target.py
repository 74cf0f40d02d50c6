"""The predicting side of a task: what a model stores of its target, and how it answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Choices, Integers, Matrix, Targets, Vector
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import ModelColumn
from foldstack.tasks.metrics import MetricTable

Fields = dict[str, NDArray[Any]]
"""The fields of predictions by name, with an item for each row. The answer itself comes first."""


@dataclass(frozen=True)
class Target(ABC):
    """The fields of a subclass are stored with the model. The defaults suit one number a row."""

    task: ClassVar[str]
    """The name of the task, which is that of its folder."""
    metrics: ClassVar[MetricTable]

    name: str
    """The target column."""

    @abstractmethod
    def fields(self, outputs: Matrix) -> Fields:
        """Turn the stack's outputs into the fields of its predictions."""

    def choose(self, outputs: Matrix) -> Choices:
        """Return each row's answer as the metrics take it."""
        return outputs

    def decode(self, targets: Targets) -> NDArray[Any]:
        """Return encoded targets as users know them."""
        return targets

    @property
    def class_names(self) -> list[str]:
        """The name of each output, if the outputs are probabilities."""
        return []

    @property
    def original_labels(self) -> list[Any]:
        """Each of `class_names` as the training column held it."""
        return self.class_names

    @property
    def columns(self) -> list[ModelColumn]:
        """The target's description, if its cells are read like those of a feature."""
        return []

    @property
    def widths(self) -> tuple[int, int]:
        """The number of a member's outputs, and that of the stack's."""
        return 1, 1

    def with_original_labels(self) -> Self:
        """Return a target that answers in the training column's own type, for Python."""
        return self

    def anonymised(self) -> Self:
        """Return the target without any one training row's value."""
        return self

    def why_invalid(self) -> str | None:
        """Say what is wrong with a target that was read from a file, if anything."""
        return None

    def why_impossible(self, outputs: Matrix) -> str | None:
        """Say why no stack of this task could give these outputs, if that is so."""
        return None if np.isfinite(outputs).all() else "its outputs are not finite"

    def described(self) -> Document:
        """Return the fields that show this target in the reply about a model."""
        return {}

    def in_reports(self) -> Document:
        """Return the fields that show the decision in a report's entry."""
        return {}

    def with_threshold(
        self, threshold: float | None, class_weights: list[float] | None = None
    ) -> Self:
        """Return the target with the threshold, or the weights, of a member or the vote."""
        return self

    def covering(self, coverage: float | None) -> Self:
        """Return the target with the intervals or label sets that a request asks for."""
        if coverage is not None:
            message = f"A model for {self.task} gives no intervals. Leave `coverage` unset."
            raise InvalidInput.at("/coverage", message)
        return self

    def warnings(self) -> list[Notice]:
        """Return the warnings that concern all answers."""
        return []

    def explained(self, outputs: Matrix, label: str | None) -> tuple[Integers, list[str | None]]:
        """Return the output that each row's explanation is about, and its class."""
        if label is not None:
            raise InvalidInput.at(
                "/label",
                "This model has no classes, so there is no class to explain. Leave `label` unset.",
            )
        return np.zeros(len(outputs), np.int64), [None] * len(outputs)

    def leanings(self, outputs: Matrix, bases: Vector) -> Vector:
        """Return 1 where a larger explained output speaks for the row's answer, and else -1."""
        return np.where(outputs[:, 0] >= bases, 1.0, -1.0)

    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        """Return each row's answer as a number, and a number that predicts its error."""
        return outputs[:, 0], outputs[:, -1]
