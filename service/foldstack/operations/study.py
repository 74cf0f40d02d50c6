"""Turning a table and a request into rows to learn from or to score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Notice, Row
from foldstack.contracts.datasets import ColumnKind
from foldstack.contracts.jobs import LearningRequest
from foldstack.contracts.models import Model, ModelColumn
from foldstack.errors import InvalidInput, quoted
from foldstack.evaluation.metrics import Truth
from foldstack.labelled.data import TrainingData
from foldstack.labelled.leaks import leak_warnings
from foldstack.settings import Settings
from foldstack.tables import kinds
from foldstack.tables.cells import Cells
from foldstack.tables.column_encoding import encode_columns, encode_table
from foldstack.tables.encoding import RowEncoder
from foldstack.tables.labels import describe_target, encode_labels, unlabelled_warnings
from foldstack.tables.names import find_column, match_names
from foldstack.tables.table import Table


@dataclass
class ColumnRoles:
    """What each column of a table is for. Decided at training, and replayed from the model."""

    target: str
    classes: list[str]
    positive_class: str | None
    columns: list[ModelColumn]
    group_column: str | None
    time_column: str | None

    @classmethod
    def of(cls, model: Model) -> "ColumnRoles":
        return cls(**{name: getattr(model, name) for name in cls.__dataclass_fields__})

    @property
    def positive(self) -> int | None:
        return None if self.positive_class is None else self.classes.index(self.positive_class)

    def truth(self, rows: TrainingData) -> Truth:
        return Truth(rows.labels, self.classes, self.positive, rows.groups)


def assign_roles(
    table: Table, request: LearningRequest, settings: Settings
) -> tuple[ColumnRoles, list[Notice]]:
    if request.target is None:
        raise InvalidInput.at("/target", "`target` is required: name the column to predict.")
    name = find_column(request.target, table.names, "target")
    target = describe_target(name, table.cells(name), request.positive_class, settings.max_classes)
    group, time = (
        None if column is None else find_column(column, table.names, field)
        for field, column in request
        if field in ("group_column", "time_column")
    )
    asked: dict[str, ColumnKind] = {
        find_column(column, table.names, "column_kinds"): kind
        for column, kind in request.column_kinds.items()
    }
    asked |= {find_column(column, table.names, "ignore"): "ignored" for column in request.ignore}
    if name in (group, time) or asked.get(name) == "ignored":
        raise InvalidInput.at("/target", f"The target {quoted(name)} cannot have another role too.")

    profiles = [
        kinds.ignored(column, table.cells(column), "it is the group column")
        if column == group
        else kinds.profile(column, table.cells(column), asked.get(column))
        for column in table.names
        if column != name
    ]
    if all(each.column.kind == "ignored" for each in profiles):
        # With nothing else to learn from, a column that counts up is a feature after all.
        profiles = [
            kinds.profile(each.column.name, table.cells(each.column.name), "number")
            if each.column.reason == kinds.ROW_NUMBER
            else each
            for each in profiles
        ]
    columns = [each.column for each in profiles]
    if all(column.kind == "ignored" for column in columns):
        reasons = "".join(f" {quoted(c.name)} is ignored: {c.reason}." for c in columns[:10])
        raise InvalidInput(f"The table has no column to learn from beside the target.{reasons}")
    warnings = [*table.warnings, *target.warnings, *(w for p in profiles for w in p.warnings)]
    return ColumnRoles(name, target.classes, target.positive_class, columns, group, time), warnings


def training_rows(table: Table, roles: ColumnRoles) -> tuple[TrainingData, list[Notice]]:
    """The rows of the table that the layout was decided on."""
    encoder = RowEncoder(roles.columns)
    matrix, _ = encode_columns(encoder, encoder.names, table.cells, table.row_count)
    rows, warnings = labelled_rows(table, roles, matrix)
    return rows, warnings + leak_warnings(encoder.names, rows.matrix, rows.labels)


def new_rows(table: Table, roles: ColumnRoles) -> tuple[TrainingData, list[Notice]]:
    """The rows of another table, read the way that the model reads them."""
    matrix, faults = encode_table(RowEncoder(roles.columns), table)
    rows, warnings = labelled_rows(table, roles, matrix)
    return rows, [*table.warnings, *faults, *warnings]


def labelled_rows(
    table: Table, roles: ColumnRoles, matrix: Matrix
) -> tuple[TrainingData, list[Notice]]:
    def cells_of(name: str, role: str) -> Cells:
        if not (match := match_names([name], table.names)):
            raise InvalidInput(f"The table lacks the model's {role} column, {quoted(name)}.")
        return table.cells(match[name])

    target = cells_of(roles.target, "target")
    labels = encode_labels(target, roles.classes)
    warnings = unlabelled_warnings(roles.target, target, labels)
    kept = np.flatnonzero(labels >= 0)
    if not len(kept):
        raise InvalidInput(" ".join(["No row can be used.", *(w.message for w in warnings)]))
    group, time = roles.group_column, roles.time_column
    rows = TrainingData(
        matrix,
        [column.kind for column in roles.columns if column.kind != "ignored"],
        labels,
        len(roles.classes),
        None if group is None else _groups(cells_of(group, "group")),
        None if time is None else _times(time, cells_of(time, "time"), kept),
    )
    return rows if len(kept) == len(rows) else rows.take(kept), warnings


def _groups(cells: Cells) -> Integers:
    """Hashes, so that a group is the same in another table. A row with none is its own group."""
    hashes = pd.util.hash_array(np.array(cells.keys, object)).view(np.int64)
    return np.where(cells.filled[cells.index], hashes[cells.index], np.arange(len(cells.index)))


def _times(name: str, cells: Cells, kept: Integers) -> Matrix:
    times = min(cells.numbers, cells.days, key=lambda values: np.isnan(values).sum())[cells.index]
    if len(gaps := kept[np.isnan(times[kept])]):
        raise InvalidInput.at(
            "/time_column",
            f"The time column {quoted(name)} needs a date or a number in every row, and row "
            f"{gaps[0] + 1} has {quoted(cells.distinct[cells.index[gaps[0]]].as_py())}.",
        )
    return times


def example_row(roles: ColumnRoles, rows: TrainingData) -> Row:
    """A typical row: each column's median or commonest value."""
    example: Row = {}
    used = RowEncoder(roles.columns).columns
    for column, values in zip(used, rows.matrix[:10_000].T, strict=True):
        known = np.sort(values[~np.isnan(values)])
        if not len(known):
            example[column.name] = None
        elif column.categories:
            example[column.name] = column.categories[np.bincount(known.astype(int)).argmax()]
        elif column.kind == "datetime":
            moment = np.datetime64(round(known[len(known) // 2] * 86_400), "s")
            example[column.name] = str(moment).removesuffix("T00:00:00")
        else:
            median = float(known[len(known) // 2])
            example[column.name] = int(median) if median % 1 == 0 and abs(median) < 1e15 else median
    return example
