"""Answering for several targets, whose outputs lie side by side."""

import json
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldstack.arrays import Matrix
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import ModelColumn
from foldstack.tasks import StoredTarget
from foldstack.tasks.multi_target.metrics import METRICS, Suited
from foldstack.tasks.target import Fields, Part, Target

_OF_A_COLUMN = ("classification", "regression", "multilabel")


def side_by_side(targets: Sequence[Target]) -> list[Part]:
    """Lay targets out. What only a stack gives, such as spreads, follows all that members give."""
    parts, output, extra = [], 0, sum(each.widths[0] for each in targets)
    head = choice = 0
    for target in targets:
        shared, whole = target.widths
        places = np.r_[
            output : (output := output + shared), extra : (extra := extra + whole - shared)
        ]
        # A class is one number for each row, and its task takes it as a vector.
        choices = target.choose(np.empty((0, shared))).shape[1:]
        heads = (len(target.heads),) if isinstance(target, JointTarget) else ()
        parts.append(Part(target, places, _columns(head, *heads), _columns(choice, *choices)))
        head, choice = head + len(target.heads), choice + (choices[0] if choices else 1)
    return parts


def _columns(first: int, count: int | None = None) -> Any:
    return np.s_[:, first] if count is None else np.s_[:, first : first + count]


@dataclass(frozen=True)
class JointTarget(Target):
    """A target with several heads. Its encoded targets have a column for each, NaN if unknown."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out what is cached."""
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    @abstractmethod
    def head_names(self) -> list[tuple[str, str]]:
        """The column and the tag of each head. The tag is empty if the column has none."""

    @cached_property
    def widths(self) -> tuple[int, int]:
        shared, whole = zip(*(head.target.widths for head in self.heads), strict=True)
        return sum(shared), sum(whole)

    @cached_property
    def head_weights(self) -> Matrix:
        """How much each head counts. The tags of a column count as much as one target."""
        _, column_of, sizes = np.unique(
            [column for column, _ in self.head_names], return_inverse=True, return_counts=True
        )
        return 1 / sizes[column_of]

    def why_impossible(self, outputs: Matrix) -> str | None:
        faults = (head.target.why_impossible(head.outputs_of(outputs)) for head in self.heads)
        return next(filter(None, faults), None)


@dataclass(frozen=True)
class MultiTarget(JointTarget):
    task = "multi_target"
    metrics = Suited(METRICS)

    targets: list[StoredTarget]

    @classmethod
    def of(cls, targets: Sequence[Target]) -> Self:
        return cls(", ".join(each.name for each in targets), list(targets))

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.targets]

    @cached_property
    def parts(self) -> list[Part]:
        return side_by_side(self.targets)

    @cached_property
    def heads(self) -> list[Part]:
        return side_by_side([head.target for each in self.targets for head in each.heads])

    @cached_property
    def head_names(self) -> list[tuple[str, str]]:
        return [
            name
            for each in self.targets
            for name in (each.head_names if isinstance(each, JointTarget) else [(each.name, "")])
        ]

    @property
    def columns(self) -> list[ModelColumn]:
        return [column for each in self.targets for column in each.columns]

    def fields(self, outputs: Matrix) -> Fields:
        return {part.name: part.target.fields(part.outputs_of(outputs)) for part in self.parts}

    def bare_fields(self, outputs: Matrix) -> Fields:
        return {part.name: part.target.bare_fields(part.outputs_of(outputs)) for part in self.parts}

    def choose(self, outputs: Matrix) -> Matrix:
        return np.column_stack(
            [part.target.choose(part.outputs_of(outputs)) for part in self.parts]
        )

    def label_of(self, cells: dict[str, str]) -> str:
        return json.dumps(cells, ensure_ascii=False, sort_keys=True) if cells else ""

    def cells_of(self, label: str) -> dict[str, str]:
        own = self.sent_in(label)
        return {each.name: own.get(each.name, each.unlabelled) for each in self.targets}

    @staticmethod
    def sent_in(label: str) -> dict[str, str]:
        """Return a label's cells. One that was sent for a version with one target has none."""
        try:
            cells = json.loads(label)
        except (ValueError, RecursionError):
            return {}
        return {k: v for k, v in cells.items() if type(v) is str} if type(cells) is dict else {}

    def merged_label(self, old: str, new: str) -> str:
        return self.label_of(self.sent_in(old) | self.sent_in(new))

    def with_original_labels(self) -> Self:
        return self._with_original_labels

    @cached_property
    def _with_original_labels(self) -> Self:
        return self._changed(lambda each: each.with_original_labels())

    def described(self) -> Document:
        rules = (each.described().get("decision") for each in self.targets)
        return {"decision": next(filter(None, rules), None)}

    def anonymised(self) -> Self:
        return self._changed(lambda each: each.anonymised())

    def covering(self, coverage: float | None) -> Self:
        """Apply the coverage to the targets that have intervals or label sets."""
        if coverage is None:
            return self
        return self._changed(lambda t: t if isinstance(t, JointTarget) else t.covering(coverage))

    def _changed(self, change: Callable[[Target], Target]) -> Self:
        return replace(self, targets=list(map(change, self.targets)))

    def warnings(self) -> list[Notice]:
        return [about(each.name, warning) for each in self.targets for warning in each.warnings()]

    def why_invalid(self) -> str | None:
        if len(set(self.names)) < len(self.names) or self.name != ", ".join(self.names):
            return "its targets are not distinct"
        if any(each.task not in _OF_A_COLUMN for each in self.targets):
            return "one of its targets has a task that cannot be shared"
        return next(filter(None, (each.why_invalid() for each in self.targets)), None)


def about(name: str, warning: Notice) -> Notice:
    """Say which target a warning is about, unless it does so already."""
    is_named = repr(name) in warning.message
    message = warning.message if is_named else f"For the target {name!r}: {warning.message}"
    return warning.model_copy(update={"message": message, "column": warning.column or name})


TARGET = MultiTarget
