"""What is stored of a model beside its arrays. Replies are built from it, and may differ."""

from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from foldstack.data.names import match_names
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.model.related.specification import Relations
from foldstack.schemas.base import Document, Notice, Row, Shape
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.jobs import ValidationMode
from foldstack.schemas.models import Model, ModelColumn, ModelTarget, is_hashed
from foldstack.schemas.recipes import Recipe
from foldstack.schemas.reports import (
    CustomMetric,
    Direction,
    Entry,
    EntryKind,
    Expectation,
    Interval,
    Validation,
)
from foldstack.tasks import StoredTarget, task_type
from foldstack.tasks.metrics import MetricTable
from foldstack.tasks.target import Part

if TYPE_CHECKING:
    from foldstack.tasks.task import Task


def _without_hashes(column: ModelColumn) -> ModelColumn:
    if not (column.reading and column.reading.salt):
        return column
    shown = [each for each in column.categories or [] if not is_hashed(each)]
    return column.model_copy(update={"categories": shown})


class Standing(Shape):
    """A line of the leaderboard. The stack's own line has no name."""

    name: str
    kind: EntryKind
    metrics: dict[str, float | None]
    intervals: dict[str, Interval]
    threshold: float | None = None
    class_weights: list[float] | None = None
    decision: DecisionRule | None = None
    weight: float | None = None

    @classmethod
    def of(cls, entry: Entry) -> "Standing":
        return cls(**dict(entry) | {"name": "" if entry.kind == "stack" else entry.name})

    def entry(self, model_id: str) -> Entry:
        id_ = f"{model_id}/{self.name}" if self.name else model_id
        return Entry(**dict(self) | {"id": id_, "name": self.name or id_, "model_id": model_id})


class TargetScores(Shape):
    """What differs between a model with several targets, and its view of one of them."""

    metric: str
    leaderboard: list[Standing]
    expected: list[Expectation]
    importance: dict[str, float] = {}


class Specification(Shape):
    name: str
    version: int
    created_at: datetime
    description: str | None = None
    target: StoredTarget
    columns: list[ModelColumn]
    related: Relations | None = None
    example_row: Row
    recipe: Recipe
    metric: str
    custom_metric: CustomMetric | None = None
    seed: int
    time_limit: float | None = None
    group_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    validation_mode: ValidationMode = "auto"
    """This and the three columns are as the request had them."""
    monotone: dict[str, Direction] = {}
    protected: list[str] = []
    validation: Validation
    expected: list[Expectation]
    no_skill: dict[str, list[float]] = {}
    """The outputs that each entry with no skill gives for any row."""
    dataset_ids: list[str] = []
    added_dataset_ids: list[str] = []
    from_model: str | None = None
    row_count: int
    leaderboard: list[Standing]
    importance: dict[str, float] = {}
    targets: dict[str, TargetScores] = {}
    report_id: str
    warnings: list[Notice]
    rounds_inputs: bool = True
    """The members were fitted on rounded inputs, so new rows are rounded too."""
    reads_periods_as_text: bool = False
    """A pandas period is read as its text, such as "2024", and not as its first moment."""
    groups_copies: bool = True
    """Any copies of a row were in the same fold as that row."""

    @property
    def id(self) -> str:
        return f"{self.name}:{self.version}"

    @property
    def all_columns(self) -> list[ModelColumn]:
        """The features, and the target if it is read like one."""
        return self.columns + self.target.columns

    @property
    def is_forecasting(self) -> bool:
        return self.target.task == "forecasting"

    @property
    def metrics(self) -> MetricTable:
        """The metrics of its leaderboard."""
        return self.target.metrics.including(self.custom_metric)

    @property
    def built_in_metric(self) -> str:
        """Its metric, or the stand-in for a function, since a model holds no code."""
        return self.custom_metric.stand_in if self.custom_metric else self.metric

    def part_named(self, name: str | None) -> Part:
        """Return one of the targets. A model with only one needs no name."""
        parts = {part.name: part for part in self.target.parts_or_whole}
        if name is None and len(parts) > 1:
            message = (
                f"{self.id} has several targets: {listed(parts)}. Set `target` to one of them."
            )
            raise InvalidInput.at("/target", message)
        if name is not None and not (match := match_names([name], parts)):
            message = f"{quoted(name)} is not a target of {self.id}. {suggest(name, parts)}"
            raise InvalidInput.at("/target", message)
        return next(iter(parts.values())) if name is None else parts[match[name]]

    def of_target(self, name: str | None) -> "Specification":
        """Return the model as one that has only this target."""
        if (part := self.part_named(name)).target is self.target:
            return self
        no_skill = {k: part.outputs_of(np.array([v]))[0].tolist() for k, v in self.no_skill.items()}
        changes = {"target": part.target, "no_skill": no_skill, "targets": {}}
        return self.model_copy(update=dict(self.targets[part.name]) | changes)

    def task(self) -> "Task":
        return task_type(self.target.task).of(self.target, self.built_in_metric)

    def describe(self, aliases: list[str] | None = None) -> Model:
        """Build the reply of `GET /models/{ref}`."""
        fields = self._described() | {"id": self.id, "aliases": aliases or []}
        of_each = {name: self.of_target(name)._described() for name in self.targets}
        fields["targets"] = {name: ModelTarget(**own) for name, own in of_each.items()} or None
        fields["columns"] = list(map(_without_hashes, self.columns))
        fields["related"] = self.related and self.related.described()
        return Model(**fields)

    def _described(self) -> Document:
        fields = dict(self) | self.target.described()
        fields |= {"task": self.target.task, "target": self.target.name}
        return fields | {"leaderboard": [each.entry(self.id) for each in self.leaderboard]}
