"""Turning a table into rows to learn from or to score."""

import numpy as np
import pandas as pd

from foldstack.arrays import Encoded, Integers, Mask, Vector
from foldstack.data.cells import Cells
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.table_encoding import as_in_training, encode_table
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, quoted
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.dataset.times import part_of_the_year, times_of
from foldstack.runtime.rounding import Rounding
from foldstack.schemas.base import Notice
from foldstack.schemas.reports import Direction
from foldstack.tasks.resampling import effective_count
from foldstack.tasks.task import Task

_ENOUGH_ROWS = 100
_LEAST_RELATIVE_WEIGHT = 1e-30


def check_weights(rows: TrainingData, roles: ColumnRoles) -> list[Notice]:
    """Refuse or warn about weights that leave too little to learn from."""
    if rows.weights is None:
        return []
    if not rows.varies:
        message = (
            "Only the rows of one class or value have a weight above 0, so there is nothing to "
            "learn."
        )
        raise InvalidInput.at("/weight_column", message)
    if (worth := effective_count(rows.weights)) > min(_ENOUGH_ROWS, len(rows) / 10):
        return []
    message = (
        f"A few rows have nearly all the weight, so the effective sample size is only {worth:.0f}."
    )
    return [Notice(code="uneven_weights", message=message, column=roles.weight_column)]


def new_rows(table: Table, roles: ColumnRoles) -> tuple[TrainingData, list[Notice]]:
    """Read the labelled rows of another table in the way that the model reads them."""
    table = with_the_target_as_in_training(table, roles.task)
    table, encoded, faults = encode_table(Encoder(roles.columns), table)
    rows, warnings = labelled_rows(table, roles, encoded)
    return rows, [*table.warnings, *faults, *warnings]


def with_the_target_as_in_training(table: Table, task: Task) -> Table:
    for target in task.target.columns:
        if (encoder := Encoder([target])).spelling(table.names):
            table, _ = as_in_training(encoder, table)
    return table


def labelled_rows(
    table: Table, roles: ColumnRoles, encoded: Encoded
) -> tuple[TrainingData, list[Notice]]:
    def name_of(name: str, role: str) -> str:
        if not (match := match_names([name], table.names, loose=[name])):
            raise InvalidInput(f"The table lacks the model's {role} column, {quoted(name)}.")
        return match[name]

    def cells_of(name: str, role: str) -> Cells:
        return table.cells(name_of(name, role))

    names = roles.task.target.names
    present = match_names(names, table.names, loose=names) or {
        n: name_of(n, "target") for n in names
    }
    targets, usable, warnings = roles.task.read({k: table.cells(v) for k, v in present.items()})
    if not usable.any():
        raise InvalidInput(" ".join(["No row can be used.", *(w.message for w in warnings)]))
    validation, weight = roles.validation, roles.weight_column
    weights = None if weight is None else _weights(weight, cells_of(weight, "weight"), usable)
    if weights is not None and (weightless := int((weights[usable] == 0).sum())):
        message = f"{weightless} of the rows have the weight 0 and are left out."
        warnings.append(
            Notice(code="zero_weight", message=message, column=weight, count=weightless)
        )
        usable = usable & (weights > 0)
    kept, encoder = np.flatnonzero(usable), Encoder(roles.columns)
    group, time, groups, times = validation.group_column, validation.time_column, None, None
    if group is not None:
        groups = _groups(cells_of(group, "group"))
    if time is not None:
        times = _times(table, name_of(time, "time"), kept, validation.inferred)
        # A year that needs its month to tell the time is an ordinary feature.
        time = None if part_of_the_year(table, name_of(time, "time")) else time
        time = None if time in roles.monotone else time  # Seasons and levels go up and down.
    rows = TrainingData(
        Rounding(encoder.inputs)(encoded.matrix) if roles.rounds_inputs else encoded.matrix,
        encoder.inputs,
        targets,
        roles.task,
        groups,
        times,
        weights,
        np.arange(len(targets)),
        encoded.texts,
        entities=groups,
        key=encoder.place_of(group, "category"),
        clock=encoder.place_of(time, "number", "datetime"),
        monotone=_directions(roles, encoder),
    )
    return rows if len(kept) == len(rows) else rows.take(kept), warnings


def _directions(roles: ColumnRoles, encoder: Encoder) -> dict[int, Direction]:
    return {
        at: "increasing"
        if (roles.monotone[name] == "increasing") == (roles.task.output_direction() > 0)
        else "decreasing"
        for at, name in enumerate(encoder.input_names)
        if name in roles.monotone
    }


def _weights(name: str, cells: Cells, labelled: Mask) -> Vector:
    weights = cells.numbers[cells.index]
    if len(faulty := np.flatnonzero(labelled & ~(weights >= 0))):
        cell = cells.distinct[cells.index[faulty[0]]].as_py()
        problem = f"a number from 0 to 1e30 in every row, and row {faulty[0] + 1} "
        problem += f"has {quoted(cell)}" if cell else "is empty"
    elif not weights[labelled].any():
        first, last = np.flatnonzero(labelled)[[0, -1]] + 1
        problem = f"a weight above 0, and all weights are zero, from row {first} to row {last}"
    else:
        # One that is nothing beside the largest would underflow in the squares of the statistics.
        return np.where(weights > _LEAST_RELATIVE_WEIGHT * weights[labelled].max(), weights, 0)
    raise InvalidInput.at("/weight_column", f"The weight column {quoted(name)} needs {problem}.")


def _groups(cells: Cells) -> Integers:
    """Hash the groups, so that they match across tables. A row without one is its own group."""
    are_dates = not np.isnan(cells.days[cells.filled]).any()  # However they are written.
    values = cells.days if are_dates else np.array(cells.keys, object)
    hashes = pd.util.hash_array(values).view(np.int64)
    # Offset by a hash of the whole column, so that those of two tables do not meet.
    alone = np.arange(len(cells.index)) + np.bitwise_xor.reduce(hashes) // 2
    return np.where(cells.filled[cells.index], hashes[cells.index], alone)


def _times(table: Table, name: str, kept: Integers, may_lack_some: bool) -> Vector:
    times = times_of(table, name)
    if may_lack_some:  # As the earliest, such rows are learnt from and never scored.
        return np.nan_to_num(times, nan=np.fmin.reduce(times))
    if len(missing := kept[np.isnan(times[kept])]):
        cells = table.cells(name)
        raise InvalidInput.at(
            "/time_column",
            f"The time column {quoted(name)} needs a date or a number in every row, and row "
            f"{missing[0] + 1} has {quoted(cells.distinct[cells.index[missing[0]]].as_py())}.",
        )
    return times
