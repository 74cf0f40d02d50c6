"""From each tag's probability to a row's tags."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix, Targets, Vector
from foldstack.data.columns.category import folded
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.schemas.base import Document
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.predictions import LABELS
from foldstack.tasks.classification.predicting import ClassTarget
from foldstack.tasks.multi_target.metrics import TAG_METRICS, Suited
from foldstack.tasks.multi_target.predicting import JointTarget, side_by_side
from foldstack.tasks.target import Fields, Part


@dataclass(frozen=True)
class TagsTarget(JointTarget):
    """Each tag is a head with two classes, so it has two outputs: absent, and then present."""

    task = "multilabel"
    metrics = Suited(TAG_METRICS)
    unlabelled = "null"

    tags: list[str]
    thresholds: list[float]
    separator: str
    blank_is_unlabelled: bool = False
    """The column wrote a row without tags as an empty list, so an empty cell is something else."""
    are_numbers: bool = False
    rule: DecisionRule | None = None

    @cached_property
    def heads(self) -> list[Part]:
        return side_by_side([ClassTarget(tag, ["false", "true"], "true") for tag in self.tags])

    @cached_property
    def head_names(self) -> list[tuple[str, str]]:
        return [(self.name, tag) for tag in self.tags]

    @property
    def answer_names(self) -> list[str]:
        return self.tags

    @property
    def original_labels(self) -> list[Any]:
        return list(map(int, self.tags)) if self.are_numbers else self.tags

    def fields(self, outputs: Matrix) -> Fields:
        return {LABELS: self.choose(outputs) > 0, "probabilities": outputs[:, 1::2]}

    def bare_fields(self, outputs: Matrix) -> Fields:
        return {"probabilities": outputs[:, 1::2]}

    def choose(self, outputs: Matrix) -> Matrix:
        return (outputs[:, 1::2] > self._thresholds).astype(np.float64)

    @cached_property
    def _thresholds(self) -> Vector:
        return np.array(self.thresholds)

    def decode(self, targets: Targets) -> NDArray[Any]:
        return np.array(self.tags, object).take(targets)

    def with_original_labels(self) -> "TagsTarget":
        return self._typed if self.are_numbers else self

    @cached_property
    def _typed(self) -> "TagsTarget":
        typed = TagsTarget(self.name, self.tags, self.thresholds, self.separator)
        vars(typed)["decode"] = np.array(self.original_labels).take
        return typed

    def outcomes(self, targets: Targets) -> Vector:
        return targets.sum(axis=1)

    def why_invalid(self) -> str | None:
        valid = (
            0 < len(set(map(folded, self.tags)) - {""}) == len(self.tags) == len(self.thresholds)
        )
        valid = valid and bool(self.separator) and all(0 <= each <= 1 for each in self.thresholds)
        valid = valid and (not self.are_numbers or are_whole_numbers(self.tags))
        return None if valid else "its tags or their thresholds are malformed"

    def described(self) -> Document:
        thresholds = dict(zip(self.tags, self.thresholds, strict=True))
        return {"classes": self.tags, "thresholds": thresholds, "decision": self.rule}

    def explained(self, outputs: Matrix, label: str | None) -> tuple[Integers, list[str | None]]:
        """Explain the tag that is asked for, or else the one that passes its threshold by most."""
        places, keys = (
            (outputs[:, 1::2] - self._thresholds).argmax(axis=1),
            list(map(folded, self.tags)),
        )
        if label is not None:
            if folded(label) not in keys:
                message = f"{quoted(label)} is not a tag. {suggest(label, self.tags)}"
                raise InvalidInput.at("/label", message)
            places[:] = keys.index(folded(label))
        return 2 * places + 1, [self.tags[at] for at in places]

    def leanings(self, outputs: Matrix, bases: Vector) -> Vector:
        return np.where(self.choose(outputs).any(axis=1), 1.0, -1.0)

    def monitored(self, outputs: Matrix) -> tuple[Vector, Vector]:
        """Watch how many tags a row is expected to have, and how many mistakes."""
        chances = outputs[:, 1::2]
        return chances.sum(axis=1), np.abs(chances - self.choose(outputs)).sum(axis=1)


def are_whole_numbers(tags: list[str]) -> bool:
    return all(tag.isascii() and tag.isdigit() and len(tag) < 19 for tag in tags)


TARGET = TagsTarget
