"""From probabilities to a label, or to a set of labels."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.parsing.values import canonical
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.predictions import HIGHEST_COVERAGE, LABEL_SET
from foldstack.tasks.classification.metrics import METRICS
from foldstack.tasks.target import Fields, Target

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Cutoffs:
    """The probability from which a class is in a label set."""

    coverages: list[float]
    probabilities: list[list[float]]
    """A line for each class, with a number for each of `coverages`."""
    row_counts: list[int]
    """The number of rows behind each line."""

    def suit(self, classes: int) -> bool:
        widths = [len(line) for line in self.probabilities]
        is_complete = widths == [len(self.coverages)] * classes and len(self.row_counts) == classes
        return is_complete and self.coverages[-1:] == [HIGHEST_COVERAGE]


@dataclass(frozen=True)
class ClassTarget(Target):
    """Predicts the likeliest class or, with a threshold, the positive class if it is above that."""

    task = "classification"
    metrics = METRICS

    classes: list[str]
    positive_class: str | None = None
    originals: list[bool] | list[int] | list[float] | list[str] | None = None
    """The classes as the training column held them."""
    threshold: float | None = None
    rule: DecisionRule | None = None
    class_weights: list[float] | None = None
    """With more than two classes, the one whose probability times this is highest wins."""
    cutoffs: Cutoffs | None = None
    """The earlier formats have none."""
    coverage: Annotated[float | None, Field(exclude=True)] = None
    """That of the label sets which a request asks for."""

    @cached_property
    def positive(self) -> int | None:
        return None if self.positive_class is None else self.classes.index(self.positive_class)

    @property
    def class_names(self) -> list[str]:
        return self.classes

    @property
    def original_labels(self) -> list[Any]:
        return self.originals or self.classes

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.classes), len(self.classes)

    def fields(self, outputs: Matrix) -> Fields:
        fields = {"label": self.decode(self.choose(outputs)), "probabilities": outputs}
        if self.coverage and self.cutoffs:
            at = bisect_left(self.cutoffs.coverages, self.coverage)
            fields[LABEL_SET] = outputs >= [line[at] for line in self.cutoffs.probabilities]
        return fields

    def covering(self, coverage: float | None) -> Self:
        if coverage == self.coverage:
            return self
        if not self.cutoffs:
            message = (
                "This model has no label sets, because an earlier release trained it. Train it "
                "again, which is quick with `from_model`. Or leave `coverage` unset."
            )
            raise InvalidInput.at("/coverage", message)
        return replace(self, coverage=coverage)

    def warnings(self) -> list[Notice]:
        if not (self.coverage and self.cutoffs):
            return []
        needed = math.ceil(round(1 / (1 - self.coverage), 6)) - 1
        counts = zip(self.classes, self.cutoffs.row_counts, strict=True)
        if not (rare := [label for label, count in counts if count < needed]):
            return []
        message = (
            f"Label sets with a coverage of {self.coverage:g} need at least {needed} validation "
            f"rows of each class, and the model had fewer of {listed(rare)}. Such a class may be "
            "covered less often. Train on more rows. Or ask for a lower `coverage`."
        )
        return [Notice(code="coverage_too_high", message=message)]

    def choose(self, outputs: Matrix) -> Integers:
        if self.class_weights:
            return (outputs * self.class_weights).argmax(axis=1)
        if self.threshold is None or self.positive is None:
            return outputs.argmax(axis=1)
        is_positive = outputs[:, self.positive] > self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)

    def decode(self, targets: Integers) -> NDArray[Any]:
        return self._labels.take(targets)

    @cached_property
    def _labels(self) -> NDArray[Any]:
        return np.array(self.classes, object)

    def with_original_labels(self) -> Self:
        import pyarrow as pa  # A server that predicts JSON rows never loads it.

        typed, labels = replace(self), self.original_labels
        # pandas takes text from Arrow as it is, and would copy NumPy's string by string.
        vars(typed)["_labels"] = (
            pa.array(labels, pa.large_string()) if type(labels[0]) is str else np.array(labels)
        )
        return typed

    def why_invalid(self) -> str | None:
        keys = {canonical(label) for label in self.classes} - {""}
        if not len(keys) == len(self.classes) == len(self.originals or keys) >= 2:
            return "its classes are not distinct"
        if (weights := self.class_weights) and not (
            len(weights) == len(keys) > 2 and all(0 < each < np.inf for each in weights)
        ):
            return "its class weights do not fit its classes"
        if self.cutoffs and not self.cutoffs.suit(len(keys)):
            return "its label sets do not fit its classes"
        if len(keys) == 2:
            valid = self.positive_class in self.classes and 0 <= (self.threshold or 0) <= 1
        else:
            valid = self.positive_class is None and self.threshold is None
        return None if valid else "its positive class or its threshold does not fit its classes"

    def why_impossible(self, outputs: Matrix) -> str | None:
        in_range = -_ROUNDING <= outputs.min() <= outputs.max() <= 1 + _ROUNDING
        valid = in_range and np.allclose(outputs.sum(axis=1), 1)
        return None if valid else "its outputs are not probabilities"

    def described(self) -> Document:
        return {"classes": self.classes, "positive_class": self.positive_class} | self.in_reports()

    def in_reports(self) -> Document:
        return {
            "threshold": self.threshold,
            "decision": self.rule,
            "class_weights": self.class_weights,
        }

    def with_threshold(
        self, threshold: float | None, class_weights: list[float] | None = None
    ) -> Self:
        return replace(self, threshold=threshold, class_weights=class_weights)

    def explained(self, outputs: Matrix, label: str | None) -> tuple[Integers, list[str | None]]:
        keys, place = list(map(canonical, self.classes)), self.positive
        if label is not None:
            if canonical(label) not in keys:
                message = f"{quoted(label)} is not a class. {suggest(label, self.classes)}"
                raise InvalidInput.at("/label", message)
            place = keys.index(canonical(label))
        places = self.choose(outputs) if place is None else np.full(len(outputs), place)
        return places, self.decode(places).tolist()

    def leanings(self, outputs: Matrix, bases: Vector) -> Vector:
        return np.where(self.explained(outputs, None)[0] == self.choose(outputs), 1.0, -1.0)

    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        confidences = outputs.max(axis=1) if self.positive is None else outputs[:, self.positive]
        return self.choose(outputs).astype(np.float64), confidences


TARGET = ClassTarget
