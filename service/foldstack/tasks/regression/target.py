"""The target column of a regression, read as any column of numbers or durations is."""

import re

import numpy as np

from foldstack.arrays import Mask, Vector
from foldstack.data.arrow_types import is_number
from foldstack.data.cells import Cells
from foldstack.data.columns import kind_of, profiling, units
from foldstack.data.columns.duration import Duration
from foldstack.data.columns.number import Number
from foldstack.data.columns.table_encoding import encode_cells
from foldstack.data.parsing.values import NUMBER_PATTERN, is_missing_marker
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ModelColumn, TargetSummary

_FEWEST_ROWS = 4
_INFINITY = "(?i)^[-+]?(?:inf|infinity|∞)$"
_MOST_SHARE_OF_WORDS = 0.05
_MOST_SHARE_OF_AN_EXTREME, _VARIANCE_LEFT_BY_AN_EXTREME = 0.05, 0.1
_FEWEST_VALUES_BESIDE_A_PLACEHOLDER, _HIGHEST_PLACEHOLDER = 10, -9
# In ranges of the other values.
_GAP_TO_A_PLACEHOLDER, _GAP_TO_MINUS_ONE, _GAP_TO_A_NEGATIVE = 2.0, 0.25, 0.05


def numeric_kind(cells: Cells) -> str | None:
    if cells.metadata.declared_kind == Duration.name:
        return Duration.name
    return next((kind.name for kind in (Number, Duration) if kind.recognises(cells)), None)


def describe_target(name: str, cells: Cells) -> tuple[TargetSummary, list[Notice]]:
    kind = numeric_kind(cells)
    if kind is None and np.isnan(cells.numbers).all():
        found = listed(cells.texts(cells.filled, 3)) or "nothing"
        has_units = units.mixed_unit_warnings(name, cells)
        raise _refusal(
            name, f"holds {found}, and regression needs numbers{' in one unit' * len(has_units)}"
        )
    column = profiling.profile(name, cells, kind or Number.name).column
    targets, _ = read_targets(column, cells)
    known, words = targets[~np.isnan(targets)], _words(cells, targets)
    if cells.counts[words].sum() > max(2, _MOST_SHARE_OF_WORDS * len(known)):
        raise _refusal(
            name,
            f"has {cells.counts[words].sum()} cells that are not numbers, such as "
            f"{listed(cells.texts(words, 3))}. Correct them. If they stand for missing values, "
            "add them to `missing_values`",
        )
    # Whoever names the markers for missing values has settled which there are.
    is_settled = cells.metadata.column_format.missing_values
    placeholder = None if is_settled else _placeholder(known)
    known = known[known != placeholder]
    if len(known) < _FEWEST_ROWS:
        problem = f"has a value in only {len(known)} rows. Training needs at least {_FEWEST_ROWS}"
        raise _refusal(name, problem)
    if not np.ptp(known):
        raise _refusal(name, f"is {known[0]:.15g} in every row, so there is nothing to learn")
    return summary_of(column, known, placeholder), _extreme_warnings(name, known)


def _placeholder(targets: Vector) -> float | None:
    """Find a number such as -200 or 9999 that recurs far from the rest, and so means no value."""
    values, counts = np.unique(targets, return_counts=True)
    if len(values) <= _FEWEST_VALUES_BESIDE_A_PLACEHOLDER:
        return None
    for at, rest in ((0, values[1:]), (-1, values[:-1])):
        value, gap = float(values[at]), np.abs(rest - values[at]).min() / np.ptp(rest)
        is_nines = re.fullmatch(r"-?9{2,}(\.9*0?)", str(value))
        is_the_only_negative = value < 0 <= rest[0] and value % 1 == 0
        is_round = value < 0 and value % 100 == 0
        least_gap = _GAP_TO_A_PLACEHOLDER
        if is_the_only_negative:
            least_gap = _GAP_TO_A_NEGATIVE if value <= _HIGHEST_PLACEHOLDER else _GAP_TO_MINUS_ONE
        if counts[at] > 1 and gap > least_gap and (is_nines or is_the_only_negative or is_round):
            return value
    return None


def _extreme_warnings(name: str, targets: Vector) -> list[Notice]:
    """Warn if one value makes nearly all the variance, as a placeholder such as 999999 does."""
    squares = (targets - np.median(targets)) ** 2
    extreme = targets == targets[squares.argmax()]
    is_rare = extreme.mean() <= _MOST_SHARE_OF_AN_EXTREME
    if not (is_rare and 0 < squares[~extreme].sum() < _VARIANCE_LEFT_BY_AN_EXTREME * squares.sum()):
        return []
    message = (
        f"The target {quoted(name)} is {targets[extreme][0]:.15g} in {extreme.sum()} of the rows. "
        "That is so far from its other values that it dominates the model and its scores. If it "
        "stands for a missing value, add it to `missing_values`. If it is real, set `metric` to "
        "`mae`, which is less sensitive to outliers."
    )
    return [Notice(code="extreme_target", message=message, column=name, count=extreme.sum())]


def summary_of(
    column: ModelColumn, targets: Vector, placeholder: float | None = None
) -> TargetSummary:
    return TargetSummary(
        column=column,
        mean=targets.mean(),
        deviation=targets.std() or 1,
        lowest=targets.min(),
        highest=targets.max(),
        placeholder=placeholder,
    )


def read_targets(
    column: ModelColumn, cells: Cells, placeholder: float | None = None
) -> tuple[Vector, list[Notice]]:
    """Return each row's target value, with NaN and a warning for the rows that are left out."""
    name = column.name
    numeric = (
        cells.filled if is_number(cells.values.type) else cells.matching(f"^{NUMBER_PATTERN}$")
    )
    too_large = numeric & np.isnan(cells.numbers)
    if len(rows := np.flatnonzero((cells.matching(_INFINITY) | too_large)[cells.index])):
        cell = cells.distinct[cells.index[rows[0]]].as_py()
        raise _refusal(
            name,
            f"is infinite or beyond ±1e30 in {len(rows)} of the rows, such as {quoted(cell)} in "
            f"row {rows[0] + 1}. Correct those cells. If they stand for missing values, add them "
            "to `missing_values`",
        )
    matrix, faults = encode_cells(kind_of(column), cells, {})
    targets = matrix[:, 0] + 0.0  # Minus zero would get another fingerprint than zero.
    warnings = [each.warning() for each in faults if not np.isnan(targets[each.rows[0]])]
    if column.kind == Duration.name:  # The model itself answers in plain seconds.
        targets = np.where(np.isnan(targets), cells.numbers[cells.index], targets)
    words = _words(cells, targets)
    if count := int(cells.counts[words].sum()):
        message = (
            f"In {count} of the rows, the target {quoted(name)} {kind_of(column).fault[1]}. Those "
            f"rows hold values like {listed(cells.texts(words, 3))}, and are left out."
        )
        warnings.append(Notice(code="unreadable_target", message=message, column=name, count=count))
    if count := int(np.isnan(targets).sum()) - count:
        message = f"{count} of the rows have no value in {quoted(name)} and are left out."
        warnings.append(Notice(code="unlabelled_rows", message=message, column=name, count=count))
    if count := int((targets == placeholder).sum()):
        message = (
            f"In {count} of the rows, the target {quoted(name)} is {placeholder:.15g}, far from "
            "all its other values. It is assumed to stand for a missing value, so those rows are "
            "left out. To turn this guess off, list the real markers, or any other value, in "
            "`missing_values`."
        )
        warnings.append(
            Notice(code="placeholder_target", message=message, column=name, count=count)
        )
    return np.where(targets == placeholder, np.nan, targets), warnings


def _words(cells: Cells, targets: Vector) -> Mask:
    """Mark the distinct values that are neither a number nor a missing-value marker."""
    words = cells.filled & (np.bincount(cells.index, np.isnan(targets), len(cells.filled)) > 0)
    words[words] = [not is_missing_marker(text) for text in cells.texts(words)]
    return words


def _refusal(name: str, problem: str) -> InvalidInput:
    return InvalidInput.at("/target", f"The target {quoted(name)} {problem}.")
