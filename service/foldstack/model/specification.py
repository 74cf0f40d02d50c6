"""What is stored of a model beside its arrays. Replies are built from it, and may differ."""

from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from foldstack.errors import NewerFormat, quoted
from foldstack.schemas.base import Document, Notice, Row, Shape
from foldstack.schemas.decisions import DecisionRule
from foldstack.schemas.jobs import ValidationMode
from foldstack.schemas.models import Model, ModelColumn, is_hashed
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
from foldstack.tasks import target_type, task_names, task_type
from foldstack.tasks.metrics import MetricTable
from foldstack.tasks.target import Target

if TYPE_CHECKING:
    from foldstack.tasks.task import Task


@cache
def _adapter(task: str) -> TypeAdapter[Any]:
    if task not in task_names():
        raise NewerFormat.of(f"The task {quoted(task)}")
    return TypeAdapter(target_type(task))


def _read_target(stored: Any) -> Target:
    if isinstance(stored, Target):
        return stored
    if not (isinstance(stored, dict) and isinstance(stored.get("task"), str)):
        raise ValueError("it must be an object with a `task`")
    return _adapter(stored["task"]).validate_python(stored)


def _write_target(target: Target) -> Document:
    return {"task": target.task, **_adapter(target.task).dump_python(target, mode="json")}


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


class Specification(Shape):
    name: str
    version: int
    created_at: datetime
    description: str | None = None
    target: Annotated[Target, PlainValidator(_read_target), PlainSerializer(_write_target)]
    """It is tagged with its task, which decides its other fields."""
    columns: list[ModelColumn]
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

    def task(self) -> "Task":
        return task_type(self.target.task).of(self.target, self.built_in_metric)

    def describe(self, aliases: list[str] | None = None) -> Model:
        """Build the reply of `GET /models/{ref}`."""
        fields = dict(self) | self.target.described()
        fields |= {"id": self.id, "aliases": aliases or []}
        fields |= {"task": self.target.task, "target": self.target.name}
        fields["columns"] = list(map(_without_hashes, self.columns))
        return Model(**fields | {"leaderboard": [each.entry(self.id) for each in self.leaderboard]})
