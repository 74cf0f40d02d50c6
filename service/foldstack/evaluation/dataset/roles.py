"""Deciding what each column of a training table is for."""

from dataclasses import dataclass

from foldstack.data.columns import IGNORED, profiling
from foldstack.data.columns.base import IDENTIFIER, ROW_NUMBER, Profile
from foldstack.data.columns.category import Category
from foldstack.data.names import find_column
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, quoted
from foldstack.model.specification import Specification
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.reports import Validation
from foldstack.settings import Limits
from foldstack.tasks.choosing import recognise
from foldstack.tasks.task import Task


@dataclass
class ColumnRoles:
    """The role of each column, which training decides and a stored model reproduces."""

    task: Task
    columns: list[ModelColumn]
    validation: Validation
    weight_column: str | None
    rounds_inputs: bool = True

    @property
    def target(self) -> str:
        return self.task.target.name

    @classmethod
    def of(cls, spec: Specification, request: LearningRequest | None = None) -> "ColumnRoles":
        task = spec.task().for_request(request) if request else spec.task()
        return cls(task, spec.columns, spec.validation, spec.weight_column, spec.rounds_inputs)


def asked_kinds(table: Table, request: LearningRequest) -> dict[str, str]:
    """Return the kinds that the request settles, under the table's own names for the columns."""
    kinds = {
        find_column(column, table.names, "column_kinds"): kind
        for column, kind in request.column_kinds.items()
    }
    return kinds | {
        find_column(column, table.names, "ignore"): IGNORED for column in request.ignore
    }


def assign_roles(
    table: Table, request: LearningRequest, limits: Limits
) -> tuple[ColumnRoles, list[Notice]]:
    if request.target is None:
        raise InvalidInput.at("/target", "No column to predict was named. Set `target`.")
    name = find_column(request.target, table.names, "target")
    group, time, weight = (
        None if column is None else find_column(column, table.names, field)
        for field, column in request
        if field in ("group_column", "time_column", "weight_column")
    )
    asked = asked_kinds(table, request)
    if name in (group, time, weight) or asked.get(name) == IGNORED:
        message = (
            f"The target {quoted(name)} cannot also be ignored, or be the time, group or weight "
            "column."
        )
        raise InvalidInput.at("/target", message)

    if weight is not None and weight in (group, time):
        message = f"The weight column {quoted(weight)} cannot also be the time or group column."
        raise InvalidInput.at("/weight_column", message)

    no_features = {weight: "it is the weight column"}
    if asked.get(group or "") != Category.name:
        no_features[group] = "it is the group column"
    features = (
        table.cells(column)
        for column in table.names
        if column != name and column not in no_features and asked.get(column) != IGNORED
    )
    task, of_target = recognise(name, table.cells(name), request, limits, features)

    def profile(table: Table, column: str) -> Profile:
        if column in no_features:
            return profiling.ignored(column, table.cells(column), no_features[column])
        return profiling.profile(column, table.cells(column), asked.get(column))

    profiles = table.for_each(profile, [column for column in table.names if column != name])
    if all(each.column.kind == IGNORED for each in profiles):
        # With nothing else to learn from, only training can show whether these tell anything.
        profiles = [
            profiling.as_what_it_holds(each.column.name, table.cells(each.column.name))
            if each.column.reason in (ROW_NUMBER, IDENTIFIER)
            else each
            for each in profiles
        ]
    columns = [each.column for each in profiles]
    if all(column.kind == IGNORED for column in columns):
        reasons = "".join(f" {quoted(c.name)} is ignored: {c.reason}." for c in columns[:10])
        raise InvalidInput(f"The table has no column to learn from besides the target.{reasons}")
    warnings = [*table.warnings, *of_target, *(w for p in profiles for w in p.warnings)]
    named = Validation(time_column=time, group_column=group)
    return ColumnRoles(task.for_request(request), columns, named, weight), warnings
