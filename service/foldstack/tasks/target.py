"""The predicting side of a task: what a model stores of its target, and how it answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Choices, Integers, Matrix, Targets, Vector
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import ModelColumn
from foldstack.tasks.metrics import MetricTable

Fields = dict[str, Any]
"""The fields of predictions by name, with an item for each row. The answer itself comes first.

With several targets, it has the fields of each under that target's name.
"""


class Part(NamedTuple):
    """Where one target, or one head, lies in the arrays of a model that may have several."""

    target: Any
    outputs: Integers
    """Its positions among the stack's outputs. A member has only the first of them."""
    targets: Any = np.s_[:]
    choices: Any = np.s_[:]

    @property
    def name(self) -> str:
        return self.target.name

    def outputs_of(self, outputs: Matrix) -> Matrix:
        is_a_members = outputs.shape[1] <= self.outputs[-1]
        return outputs.take(
            self.outputs[: self.target.widths[0]] if is_a_members else self.outputs, 1
        )

    def choices_of(self, choices: Choices) -> Choices:
        own = choices[self.choices]
        return own.astype(np.int64) if self.target.class_names else own

    def targets_of(self, targets: Targets) -> tuple[Targets, Integers]:
        """Return its encoded targets in the rows that have them, and the positions of those."""
        own = targets[self.targets]
        known = np.flatnonzero(~np.isnan(own if own.ndim == 1 else own[:, 0]))
        return own[known].astype(np.int64) if self.target.class_names else own[known], known


@dataclass(frozen=True)
class Target(ABC):
    """The fields of a subclass are stored with the model. The defaults suit one number a row."""

    task: ClassVar[str]
    """The name of the task, which is that of its folder."""
    metrics: ClassVar[MetricTable]
    unlabelled: ClassVar[str] = ""
    """The cell of a row whose outcome is unknown."""

    name: str
    """The target column."""

    @abstractmethod
    def fields(self, outputs: Matrix) -> Fields:
        """Turn the stack's outputs into the fields of its predictions."""

    def bare_fields(self, outputs: Matrix) -> Fields:
        """Return a member's outputs as its fields, since it has no decision."""
        return {"probabilities": outputs} if self.class_names else {"value": outputs[:, 0]}

    @property
    def names(self) -> list[str]:
        """The target columns."""
        return [self.name]

    @property
    def parts(self) -> list[Part]:
        """A part for each target column, if the request gave a list of them."""
        return []

    @property
    def heads(self) -> list[Part]:
        """A part for each class or amount that is predicted. Each tag is a head of its own."""
        return [Part(self, np.arange(self.widths[1]))]

    @property
    def parts_or_whole(self) -> list[Part]:
        return self.parts or [Part(self, np.arange(self.widths[1]))]

    def label_of(self, cells: dict[str, str]) -> str:
        """Return the text under which the log keeps a row's outcome, given its target cells."""
        return cells.get(self.name, "")

    def cells_of(self, label: str) -> dict[str, str]:
        return {self.name: label}

    def merged_label(self, old: str, new: str) -> str:
        """Return a row's label once another has been sent for it."""
        return new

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
    def answer_names(self) -> list[str]:
        """The name of each probability in a prediction: the classes, or the tags."""
        return self.class_names

    @property
    def original_labels(self) -> list[Any]:
        """Each of `answer_names` as the training column held it."""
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

    def outcomes(self, targets: Targets) -> Vector:
        """Return each row's outcome on the scale of its monitored answer."""
        return targets

    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        """Return each row's answer as a number, and a number that predicts its error."""
        return outputs[:, 0], outputs[:, -1]
