"""From probabilities to a label."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.parsing.values import canonical
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.model.canary import TOLERANCE
from foldstack.schemas.base import Document
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.models import Model
from foldstack.schemas.reports import Entry
from foldstack.tasks.decisions.base import Decision


@dataclass(frozen=True)
class ClassDecision(Decision):
    """The likeliest class or, with a threshold, the positive class wherever it is above that."""

    classes: list[str]
    positive: int | None = None
    threshold: float | None = None
    rule: DecisionRule | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        named = model.positive_class
        positive = None if named is None else model.classes.index(named)
        return cls(model.classes, positive, model.threshold, model.decision)

    @classmethod
    def why_invalid(cls, model: Model) -> str | None:
        keys = {canonical(label) for label in model.classes} - {""}
        if not len(keys) == len(model.classes) >= 2:
            return "its classes are not distinct"
        if len(keys) == 2:
            valid = model.positive_class in model.classes and 0 <= (model.threshold or 0) <= 1
        else:
            valid = model.positive_class is None and model.threshold is None
        return None if valid else "its positive class or its threshold does not fit its classes"

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.classes), len(self.classes)

    def why_impossible(self, outputs: Matrix) -> str | None:
        in_range = -TOLERANCE <= outputs.min() <= outputs.max() <= 1 + TOLERANCE
        valid = in_range and np.allclose(outputs.sum(axis=1), 1)
        return None if valid else "its outputs are not probabilities"

    def described(self) -> Document:
        return {"threshold": self.threshold, "decision": self.rule}

    def in_reports(self) -> Document:
        return self.described()

    def covering(self, coverage: float | None) -> "ClassDecision":
        if coverage is not None:
            message = "`coverage` is for regression, and this model predicts classes."
            raise InvalidInput.at("/coverage", message)
        return self

    def for_entry(self, entry: Entry) -> "ClassDecision":
        # In format 1 only the stack has a threshold, and sharing it is the fairest that is left.
        return self if entry.threshold is None else replace(self, threshold=entry.threshold)

    def choose(self, outputs: Matrix) -> Integers:
        if self.threshold is None or self.positive is None:
            return outputs.argmax(axis=1)
        is_positive = outputs[:, self.positive] > self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)

    def explained(self, outputs: Matrix, label: str | None) -> tuple[Integers, list[str | None]]:
        keys, place = list(map(canonical, self.classes)), self.positive
        if label is not None:
            if canonical(label) not in keys:
                message = f"{quoted(label)} is not a class. {suggest(label, self.classes)}"
                raise InvalidInput.at("/label", message)
            place = keys.index(canonical(label))
        places = self.choose(outputs) if place is None else np.full(len(outputs), place)
        return places, self.decode(places).tolist()

    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        confidences = outputs.max(axis=1) if self.positive is None else outputs[:, self.positive]
        return self.choose(outputs).astype(np.float64), confidences

    @property
    def answer_names(self) -> list[str]:
        return self.classes

    def records(self, outputs: Matrix) -> list[Document]:
        classes = self.classes
        return [
            {"label": classes[choice], "probabilities": dict(zip(classes, line, strict=True))}
            for choice, line in zip(self.choose(outputs).tolist(), outputs.tolist(), strict=True)
        ]

    def named(self, outputs: Matrix) -> list[Document]:
        return [dict(zip(self.classes, line, strict=True)) for line in outputs.tolist()]

    def columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        return {"label": self.decode(self.choose(outputs)), **self.member_columns(outputs)}

    def member_columns(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        return dict(zip((f"probability_{label}" for label in self.classes), outputs.T, strict=True))

    def tensors(self, outputs: Matrix) -> dict[str, NDArray[Any]]:
        return {"predict": self.decode(self.choose(outputs))[:, None], "predict_proba": outputs}

    def decode(self, targets: Integers) -> NDArray[Any]:
        return np.array(self.classes, object)[targets]
