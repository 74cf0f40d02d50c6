"""The columns that look like a key: one value for each customer, patient or shop."""

import re

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.columns import IGNORED
from foldstack.data.columns.category import Category
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.number import Number
from foldstack.data.names import words_of
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.models import ModelColumn
from foldstack.training.validation.codes import is_named_a_quantity
from foldstack.training.validation.screening import Screened, shared_effects, signals_of, values_of

_OF_AN_ENTITY = re.compile(
    r"\b(id|key|uuid|guid|no|nr|customer|client|user|account|household|patient|subject|"
    r"participant|person|employee|device|machine|store|shop)$"
)
_SERIAL = re.compile("[0-9]{3}|[0-9a-f]{8}")
_MOST_COLUMNS, _MOST_CELLS = 40, 4_000_000
_LEAST_RECURRING_SHARE = 0.1
# Counts of equally large groups. With no other sign, a few dozen values are an ordinary category.
_FEWEST_NAMED, _FEWEST_GROUPS, _MANY_GROUPS = 6, 15, 60
_FIXED = 0.95
"""The intraclass correlation from which a column has one value for each group."""
_TYPICAL = 0.5
_MOST_SHARE_OF_NEIGHBOURS = 0.35
_LEAST_DEVIATIONS = 4


def possible_keys(
    table: Table,
    columns: list[ModelColumn],
    encoder: Encoder,
    rows: TrainingData,
    clock: Screened | None,
    most_rows: int,
) -> list[Screened]:
    """Return the columns that may be keys, first those whose groups differ most in the target."""
    usable = [
        column
        for column in columns
        if column.kind in (Category.name, Number.name, IGNORED)
        and column.distinct >= _FEWEST_NAMED
        and column.distinct <= (1 - _LEAST_RECURRING_SHARE / 2) * (table.row_count - column.missing)
        and column.missing < table.row_count / 2
        and (is_named_a_key(column.name) or not table.metadata[column.name].why_no_feature)
        and not (column.kind == Number.name and is_named_a_quantity(column.name))
        and not (clock and column.name == clock.name)
    ]
    usable.sort(key=lambda c: (not is_named_a_key(c.name), c.kind == Number.name, -c.distinct))
    signals, found = signals_of(rows), []
    for column in usable[: min(_MOST_COLUMNS, 2 + _MOST_CELLS // len(rows))]:
        values = values_of(table, column, encoder, rows)
        if np.nansum(values % 1):
            continue
        chosen, groups = whole_groups(values, most_rows)
        own = signals[chosen] - signals[chosen].mean(axis=0)
        times = clock.values[chosen] if clock else None
        others = np.flatnonzero(np.array(encoder.input_names[:_MOST_COLUMNS]) != column.name)
        if _is_a_key(column, groups, rows.matrix[np.ix_(chosen, others)], own, times):
            left = ((own - shared_effects(groups, own)) ** 2).mean()
            found.append((not is_named_a_key(column.name), left, Screened(column.name, values)))
    return [each[-1] for each in sorted(found, key=lambda each: each[:2])]


def whole_groups(values: Vector, most: int) -> tuple[Integers, Integers]:
    """Sample rows so that small groups stay whole. Return the rows, in order, and their groups."""
    chosen, random = np.flatnonzero(~np.isnan(values)), np.random.default_rng(0)
    if len(chosen) > most:
        levels, groups = np.unique(values[chosen], return_inverse=True)
        share = max(most / len(chosen), 2 * _MANY_GROUPS / len(levels))
        chosen = chosen[random.random(len(levels))[groups] < share]
        chosen = np.sort(random.permutation(chosen)[:most])
    return chosen, np.unique(values[chosen], return_inverse=True)[1]


def is_named_a_key(name: str) -> bool:
    return bool(_OF_AN_ENTITY.search(words_of(name)) or name.endswith("#"))


def _is_a_key(
    column: ModelColumn,
    groups: Integers,
    others: Matrix,
    signals: Matrix,
    times: Vector | None,
) -> bool:
    sizes = np.bincount(groups, minlength=1)
    count = len(groups) ** 2 / max((sizes**2).sum(), 1)
    if sizes[sizes > 1].sum() <= _LEAST_RECURRING_SHARE * len(groups):
        return False
    if is_named_a_key(column.name):
        return count >= _FEWEST_NAMED
    if count < _FEWEST_GROUPS or (column.kind == Number.name and _is_a_measure(groups, signals)):
        return False
    if count >= _MANY_GROUPS or _likeness(groups, signals).max() > _FIXED:
        return True
    if times is not None and len(np.unique(groups + 1j * times)) == len(groups):
        return len(np.unique(times)) < len(times) / 2  # Each has one row in each period.
    names = column.categories or []
    if not all(re.search("[0-9]", name) for name in names):
        return False
    is_serial = bool(names) and all(_SERIAL.search(name) for name in names)
    is_in_blocks = np.count_nonzero(np.diff(groups)) < len(sizes)
    traits = _likeness(groups, np.nan_to_num(others))
    return bool(is_serial or is_in_blocks or (traits > _TYPICAL).any())


def _likeness(groups: Integers, columns: Matrix) -> Vector:
    """Return each column's correlation between the rows of a group."""
    order = np.argsort(groups, kind="stable")
    steps = np.diff(columns[order], axis=0)[np.diff(groups[order]) == 0]
    variances = columns.var(axis=0)
    return np.where(variances, 1 - (steps**2).mean(axis=0) / 2 / (variances + 1e-300), 0)


def _is_a_measure(groups: Integers, signals: Matrix) -> bool:
    """Tell whether a number has no effect beyond that of its neighbours, as an age has none."""
    sizes = np.bincount(groups)
    sums = np.column_stack([np.bincount(groups, each) for each in signals.T])
    squares = np.bincount(groups, (signals**2).sum(axis=1))
    products, pairs = (sums**2).sum(axis=1) - squares, sizes * (sizes - 1)
    if products.sum() < _LEAST_DEVIATIONS * np.sqrt(2 * pairs.sum() * signals.shape[1]):
        return True
    # The mean product of two rows with one value, and of two with values a step or three apart.
    same = products[pairs > 0] / pairs[pairs > 0]
    means = sums / sizes[:, None]
    near = [(means[step:] * means[:-step]).sum(axis=1).mean() for step in (1, 2, 3)]
    return bool(np.mean(near) >= _MOST_SHARE_OF_NEIGHBOURS * same.mean())
