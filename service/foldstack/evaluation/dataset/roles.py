"""Deciding what each column of a training table is for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields

from foldstack.data.cells import Cells
from foldstack.data.columns import IGNORED, profiling
from foldstack.data.columns.base import IDENTIFIER, ROW_NUMBER, Profile
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.duration import Duration
from foldstack.data.columns.item_list import ItemList
from foldstack.data.columns.number import Number, as_truths
from foldstack.data.names import find_column
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, quoted
from foldstack.evaluation.dataset.times import times_of
from foldstack.model.related.specification import Relations
from foldstack.model.specification import Specification
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest, TrainRequest
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.reports import Direction, Validation
from foldstack.settings import Limits
from foldstack.tasks.choosing import recognise, recognise_each
from foldstack.tasks.multilabel.predicting import TagsTarget
from foldstack.tasks.task import Task

_ORDERED = (Number.name, Datetime.name, Duration.name)


@dataclass
class ColumnRoles:
    """The role of each column, which training decides and a stored model reproduces."""

    task: Task
    columns: list[ModelColumn]
    validation: Validation
    weight_column: str | None
    rounds_inputs: bool = True
    monotone: dict[str, Direction] = field(default_factory=dict)
    protected: list[str] = field(default_factory=list)
    related: Relations | None = None

    @property
    def target(self) -> str:
        return self.task.target.name

    @classmethod
    def of(cls, spec: Specification, request: LearningRequest | None = None) -> "ColumnRoles":
        task = spec.task().for_request(request) if request else spec.task()
        stored = (each.name for each in fields(cls) if each.name != "task")
        return cls(task, **{name: getattr(spec, name) for name in stored})


def asked_kinds(table: Table, request: LearningRequest) -> dict[str, str]:
    """Return the kinds that the request settles, under the table's own names for the columns."""
    kinds = {
        find_column(column, table.names, "column_kinds"): kind
        for column, kind in request.column_kinds.items()
    }
    kinds |= {find_column(column, table.names, "ignore"): IGNORED for column in request.ignore}
    monotone, protected = _constraints(table, request)
    kinds |= dict.fromkeys(protected, IGNORED)
    return kinds | {
        name: _ordered_kind(name, table.cells(name), kinds.get(name)) for name in monotone
    }


def _constraints(table: Table, request: LearningRequest) -> tuple[dict[str, Direction], list[str]]:
    """Return the monotone columns and the protected ones, under the table's own names."""
    if not isinstance(request, TrainRequest):
        return {}, []
    monotone = {find_column(k, table.names, "monotone"): v for k, v in request.monotone.items()}
    protected = (find_column(name, table.names, "protected") for name in request.protected)
    return monotone, list(dict.fromkeys(protected))


def _ordered_kind(name: str, cells: Cells, asked: str | None) -> str:
    """Return the kind of a column under a monotone constraint, or refuse one that has no order."""
    if asked == IGNORED:
        raise _not_a_feature(name)
    kind = asked or profiling.kind_for(name, cells).name
    if kind in _ORDERED:
        return kind
    if not asked and as_truths(cells) is not None:
        return Number.name
    message = (
        f"The column {quoted(name)} cannot be monotone, because it is read as the kind "
        f"{quoted(kind)}, which has no order. Only numbers, dates, durations and yes or no have "
        "one. Write ordered levels as numbers. If it holds numbers already, make it a `number` in "
        "`column_kinds`."
    )
    raise InvalidInput.at("/monotone", message)


def _not_a_feature(name: str) -> InvalidInput:
    message = (
        f"The column {quoted(name)} cannot be monotone, because it is not a feature. It is the "
        "target, the group or the weight, or it is ignored or protected. Take it out of `monotone`."
    )
    return InvalidInput.at("/monotone", message)


def assign_roles(
    table: Table, request: LearningRequest, limits: Limits
) -> tuple[ColumnRoles, list[Notice]]:
    if request.target is None:
        raise InvalidInput.at("/target", "No column to predict was named. Set `target`.")
    names = [find_column(each, table.names, "target") for each in request.target_names]
    if len(set(names)) < len(names):
        raise InvalidInput.at("/target", "A column is named twice as a target. Check `target`.")
    group, time, weight = (
        None if column is None else find_column(column, table.names, role)
        for role, column in request
        if role in ("group_column", "time_column", "weight_column")
    )
    monotone, protected = _constraints(table, request)
    for column in monotone.keys() & {*names, group, weight}:
        raise _not_a_feature(column)
    asked = asked_kinds(table, request)
    for name in (n for n in names if n in (group, time, weight) or asked.get(n) == IGNORED):
        message = (
            f"The target {quoted(name)} cannot also be ignored or protected, or be the time, "
            "group or weight column."
        )
        raise InvalidInput.at("/target", message)

    if weight is not None and weight in (group, time):
        message = f"The weight column {quoted(weight)} cannot also be the time or group column."
        raise InvalidInput.at("/weight_column", message)

    no_features = {weight: "it is the weight column"}
    if asked.get(group or "") != Category.name:
        no_features[group] = "it is the group column"
    no_features |= dict.fromkeys(protected, "it is protected")
    others = [column for column in table.names if column not in names]

    def features() -> Iterator[Cells]:
        return (table.cells(c) for c in others if c not in no_features and asked.get(c) != IGNORED)

    if isinstance(request.target, str):
        own = request
        if asked.get(names[0]) == ItemList.name and not request.task:
            own = request.model_copy(update={"task": TagsTarget.task})
        task, of_target = recognise(names[0], table.cells(names[0]), own, limits, features())
    else:
        targets = {name: table.cells(name) for name in names}
        task, of_target = recognise_each(targets, asked, request, limits, features)
    if monotone:
        task.output_direction()  # It refuses a target that has none.

    def profile(table: Table, column: str) -> Profile:
        if column in no_features:
            return profiling.ignored(column, table.cells(column), no_features[column])
        return profiling.profile(column, table.cells(column), asked.get(column))

    profiles = table.for_each(profile, others)
    awaits_features = request.related and not any(e.is_computed for e in table.metadata.values())
    if all(each.column.kind == IGNORED for each in profiles) and not awaits_features:
        # With nothing else to learn from, only training can show whether these tell anything.
        profiles = [
            profiling.as_what_it_holds(each.column.name, table.cells(each.column.name))
            if each.column.reason in (ROW_NUMBER, IDENTIFIER)
            else each
            for each in profiles
        ]
    columns = [each.column for each in profiles]
    if all(column.kind == IGNORED for column in columns) and not awaits_features:
        reasons = "".join(f" {quoted(c.name)} is ignored: {c.reason}." for c in columns[:10])
        raise InvalidInput(f"The table has no column to learn from besides the target.{reasons}")
    warnings = [*table.warnings, *of_target, *(w for p in profiles for w in p.warnings)]
    if time and (times := times_of(table, time)).min() == times.max():
        if not request.related:
            message = (
                f"The rows cannot be split in time order, because {quoted(time)} is the same in "
                "all of them. Check that `time_column` has several distinct times."
            )
            raise InvalidInput.at("/time_column", message)
        time = None  # It is only the cutoff for the related tables.
    named = Validation(time_column=time, group_column=group)
    task = task.for_request(request)
    return ColumnRoles(
        task, columns, named, weight, monotone=monotone, protected=protected
    ), warnings
