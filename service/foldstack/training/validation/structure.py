"""Finding a table's time and group columns, and testing with a quick model whether they matter."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.data.columns.encoder import Encoder
from foldstack.data.table import Table
from foldstack.errors import quoted
from foldstack.evaluation.dataset.data import TrainingData, periods_of
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.schemas.reports import Validation
from foldstack.training.validation.clocks import possible_clocks
from foldstack.training.validation.keys import possible_keys, whole_groups
from foldstack.training.validation.screening import (
    Screened,
    forest_residuals,
    leading_ranks,
    shared_effects,
    signals_of,
)

_FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_SECOND = 60, 5000, 1200
_MOST_TESTED, _PERIODS = 2, 24
# A gain from a unit's own effect has half the z-score that the effect itself has.
_LEAST_DEVIATIONS = 1.6, 3
# By how much the squared error must rise.
_LEAST_RISE_OVER_TIME, _LEAST_RISE_FOR_GROUPS = 0.005, 0.02


class Finding(NamedTuple):
    column: Screened
    rise: float
    """The relative rise in the quick model's squared error on unseen periods or groups."""


def find_structure(
    table: Table,
    roles: ColumnRoles,
    rows: TrainingData,
    seconds: float,
    quantities: Collection[str] = (),
) -> Validation:
    """Fill in the time column and the group column that the request did not name.

    `quantities` are the columns that it declares to be numbers, and which are thus no keys.
    """
    named, encoder = roles.validation, Encoder(roles.columns)
    most_rows = int(np.clip(_ROWS_PER_SECOND * seconds, 10 * _FEWEST_ROWS, _MOST_ROWS))
    test = _QuickTest(rows, encoder.input_names, most_rows)
    if len(rows) < _FEWEST_ROWS:
        return with_reason(named)
    taken = (named.group_column, named.time_column, roles.weight_column, *roles.protected)
    columns = [
        column
        for column in roles.columns
        if column.name not in taken and not table.metadata[column.name].is_computed
    ]
    clocks = [] if named.time_column else possible_clocks(table, columns, encoder, rows)
    likeliest = clocks[0] if clocks else None if rows.times is None else Screened("", rows.times)
    key = clock = None
    if not named.group_column:
        others = [column for column in columns if column.name not in quantities]
        keys = possible_keys(table, others, encoder, rows, likeliest, 3 * most_rows)
        key = next(filter(None, map(test.of_key, keys[:_MOST_TESTED])), None)
    groups = key.column.values if key else rows.entities
    for each in clocks[:_MOST_TESTED]:
        if clock := test.of_clock(each, groups):
            break
    found = Validation(
        time_column=clock.column.name if clock else named.time_column,
        group_column=key.column.name if key else named.group_column,
        inferred=bool(clock or key),
    )
    return with_reason(found, clock, key)


def with_reason(
    validation: Validation, clock: Finding | None = None, key: Finding | None = None, why: str = ""
) -> Validation:
    """Add a reason that says how the rows are split, why, and how to change that."""
    ways, rises, remedies = [], [], ""
    if validation.time_column:
        ways.append(f"forward in time by {quoted(validation.time_column)}")
    if validation.group_column:
        ways.append(f"into whole groups by {quoted(validation.group_column)}")
    for finding, where in ((clock, "on unseen periods"), (key, "on unseen groups")):
        if finding:
            ratio = np.sqrt(1 + finding.rise)
            size = f"{ratio - 1:.1%} higher" if ratio < 2 else f"{min(ratio, 99):.0f} times as high"
            rises.append(f"{size} {where}")
    if rises:
        why = (
            "because a random split would give scores that are too good. In a quick test, the "
            f"error was {' and '.join(rises)}"
        )
        remedies = (
            " To turn this detection off, set `validation` to `random`."
            " To choose the columns yourself, set `time_column` or `group_column`."
        )
    elif ways:
        why = "as requested"
        if validation.group_column:
            remedies = (
                " To let the model learn an effect for each known group, make "
                f"{quoted(validation.group_column)} a `category` in `column_kinds`."
            )
    elif not why:
        why = "because no time or group column was found to matter"
        remedies = (
            " If the rows have a time order, set `time_column`."
            " If several rows belong to one customer or other group, set `group_column`."
        )
    how = " and ".join(ways) or "at random"
    reason = f"For validation, the rows were split {how}, {why}.{remedies}"
    return validation.model_copy(update={"reason": reason})


@dataclass
class _QuickTest:
    """Compares a small forest's errors under folds that keep units apart and folds that do not."""

    rows: TrainingData
    names: list[str]
    most_rows: int

    def of_key(self, key: Screened) -> Finding | None:
        chosen, groups = whole_groups(np.where(self._originals, key.values, np.nan), self.most_rows)
        if len(chosen) < _FEWEST_ROWS:
            return None
        signals = signals_of(self.rows.take(chosen))
        apart = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % 2 == 0
        # It stays a feature, since a number's smooth effect carries over to its new values.
        rise = self._rise(None, chosen, signals, groups, apart, groups)
        return Finding(key, rise) if rise > _LEAST_RISE_FOR_GROUPS else None

    def of_clock(self, clock: Screened, groups: Vector | Integers | None) -> Finding | None:
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(self._originals))
        chosen = chosen[: self.most_rows]
        signals = signals_of(self.rows.take(chosen))
        if groups is None:
            return self._over_time(clock, chosen, signals)
        # The differences between groups would drown those between periods, or pass for them. So
        # the rows are compared within their groups, and then one row of each group with the others.
        _, firsts, group_of = np.unique(groups[chosen], return_index=True, return_inverse=True)
        within = self._over_time(clock, chosen, signals - shared_effects(group_of, signals))
        return within or self._over_time(clock, chosen[firsts], signals[firsts])

    def _over_time(self, clock: Screened, chosen: Integers, signals: Matrix) -> Finding | None:
        if len(chosen) < _FEWEST_ROWS:
            return None
        times, each_alone = clock.values[chosen], np.arange(len(chosen))
        periods, early = periods_of(times, _PERIODS), periods_of(times, 2) == 0
        rise = self._rise(clock.name, chosen, signals, periods, early, each_alone)
        return Finding(clock, rise) if rise > _LEAST_RISE_OVER_TIME else None

    @property
    def _originals(self) -> Mask:
        """Mark one row of each set of copies, which would give each other away."""
        if self.rows.copies is None:
            return np.ones(len(self.rows), bool)
        firsts = np.unique(self.rows.copies, return_index=True)[1]
        return np.bincount(firsts, minlength=len(self.rows)) > 0

    def _rise(
        self,
        hidden: str | None,
        chosen: Integers,
        signals: Matrix,
        units: Integers,
        apart: Mask,
        cases: Integers,
    ) -> float:
        """Return the rise of the squared error on new units, or 0 if it may be chance."""
        if apart.all() or not apart.any():
            return 0
        hidden_inputs = [at for at, name in enumerate(self.names) if name == hidden]
        features = leading_ranks(self.rows, chosen, signals, hidden_inputs)
        as_new = forest_residuals(features, signals, apart)
        mixed = forest_residuals(features, signals, np.random.default_rng(1).permutation(apart))
        rises = [0.0]
        # A unit's other rows may tell through the columns that it fixes, or through its own effect.
        for known, deviations in zip((as_new, mixed), _LEAST_DEVIATIONS, strict=True):
            errors = ((known - shared_effects(units, known)) ** 2).sum(axis=1)
            gains = np.bincount(cases, (as_new**2).sum(axis=1) - errors)
            chance = np.sqrt(((gains - np.bincount(cases) * gains.sum() / len(cases)) ** 2).sum())
            if gains.sum() > min(deviations * chance, errors.sum()):
                rises.append(gains.sum() / (errors.sum() + 1e-9))
        return max(rises)
