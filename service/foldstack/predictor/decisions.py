"""From a stack's outputs to the answers that users get."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Document
from foldstack.contracts.decisions import DecisionRule
from foldstack.contracts.models import Model
from foldstack.contracts.reports import Entry


class Decision(ABC):
    @abstractmethod
    def described(self) -> Document:
        """The model's fields that hold it. A report's entry has the same."""

    @abstractmethod
    def for_entry(self, entry: Entry) -> "Decision":
        """The one that was fitted in the same way for a member or the vote."""

    @abstractmethod
    def choose(self, outputs: Matrix) -> Integers:
        """Each row's answer, encoded as targets are."""

    @abstractmethod
    def decode(self, targets: Integers) -> NDArray[Any]:
        """Encoded targets as users know them."""

    @abstractmethod
    def records(self, outputs: Matrix) -> list[Document]:
        """The fields of a `Prediction` for each row."""

    @abstractmethod
    def named(self, outputs: Matrix) -> list[Document]:
        """Each row's outputs by name, as a member's are shown."""

    @abstractmethod
    def columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        """The columns of a scored table."""

    @abstractmethod
    def tensors(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        """The outputs of the inference protocol."""


@dataclass(frozen=True)
class ClassDecision(Decision):
    """The likeliest class or, with a threshold, the positive class wherever it is above that."""

    classes: list[str]
    positive: int | None = None
    threshold: float | None = None
    rule: DecisionRule | None = None

    @classmethod
    def of(cls, model: Model) -> "ClassDecision":
        named = model.positive_class
        positive = None if named is None else model.classes.index(named)
        return cls(model.classes, positive, model.threshold, model.decision)

    def described(self) -> Document:
        return {"threshold": self.threshold, "decision": self.rule}

    def for_entry(self, entry: Entry) -> "ClassDecision":
        # In format 1 only the stack has a threshold, and sharing it is the fairest that is left.
        return self if entry.threshold is None else replace(self, threshold=entry.threshold)

    def choose(self, outputs: Matrix) -> Integers:
        if self.threshold is None or self.positive is None:
            return outputs.argmax(axis=1)
        is_positive = outputs[:, self.positive] > self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)

    def records(self, outputs: Matrix) -> list[Document]:
        classes = self.classes
        return [
            {"label": classes[choice], "probabilities": dict(zip(classes, line, strict=True))}
            for choice, line in zip(self.choose(outputs).tolist(), outputs.tolist(), strict=True)
        ]

    def named(self, outputs: Matrix) -> list[Document]:
        return [dict(zip(self.classes, line, strict=True)) for line in outputs.tolist()]

    def columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        names = (f"probability_{label}" for label in self.classes)
        return {
            "label": self.decode(self.choose(outputs)),
            **dict(zip(names, outputs.T, strict=True)),
        }

    def tensors(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        return {"predict": self.decode(self.choose(outputs))[:, None], "predict_proba": outputs}

    def decode(self, targets: Integers) -> NDArray[Any]:
        return np.array(self.classes, object)[targets]


DECISIONS = {"classification": ClassDecision.of}
"""For each task, how a model's decision is read from its fields."""
