"""The columns that look like a table's clock, which is when each row happened."""

import re
import time

import numpy as np

from foldstack.arrays import Vector
from foldstack.data.columns.base import ROW_NUMBER
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.number import IDENTIFIER_NAME, Number
from foldstack.data.names import words_of
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.data.parsing.stamps import stamp_of
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData, periods_of
from foldstack.evaluation.dataset.times import part_of_the_year, times_of
from foldstack.schemas.models import ModelColumn
from foldstack.training.validation.screening import Screened, sorts_the_target, values_of

_OF_A_PERSON = re.compile("birth|born|\\bdob\\b")
SAVED_INDEX = re.compile(r"(?i)^(unnamed: .*|column_1|index|level_0)$")
"""Such a column counts from the start again in each file, so it tells nothing of new rows."""
OF_TIME = re.compile(r"\b(date|time(stamp)?|ts|t|year|quarter|month|week|day|period|step)(\b|$)")
_OF_A_DATE = re.compile(r"\b(date|timestamp)$")
_OF_AN_EVENT = re.compile(
    r"^(date|time|datetime|timestamp)$|\b(sale|sold|order|purchase|invoice|transaction|visit|event)"
)
_OF_A_DURATION = re.compile(r"\b(since|of|to|in|per|age|lead|wait|spent|built)\b")
_FEWEST_TIMES, _MOST_MISSING, _MOST_NUMBERS = 5, 0.05, 100
_FEWEST_UNNAMED_STEPS = 12
# Dates that are strewn over more years than this are of births, of buildings and the like.
_LONGEST_YEARS, _RECENT_YEARS = 15, 10
_CYCLES = {(0, 6), (1, 7), (0, 11), (1, 12), (0, 23), (1, 24), (0, 59), (1, 30), (1, 31)}
_CYCLES |= {(1, 52), (1, 53), (0, 51), (0, 52)}
_YEARS = 1900, 2100
_LEAST_SMOOTHNESS = 0.3


def possible_clocks(
    table: Table, columns: list[ModelColumn], encoder: Encoder, rows: TrainingData
) -> list[Screened]:
    """Return the likeliest clock first. A number is considered only if no date is one."""
    usable = [
        column
        for column in columns
        if (column.distinct >= _FEWEST_TIMES or part_of_the_year(table, column.name))
        and column.missing <= _MOST_MISSING * table.row_count
        and not _OF_A_PERSON.search(words_of(column.name))
    ]
    dates, numbers = list[Screened](), list[ModelColumn]()
    for column in usable:
        is_a_year = bool(part_of_the_year(table, column.name))
        if column.kind == Datetime.name or is_a_year or _is_an_ignored_date(table, column):
            times = times_of(table, column.name)[rows.positions]
            if _is_a_record(column.name, times, 1 if is_a_year else 365.25):
                dates.append(Screened(column.name, np.nan_to_num(times, nan=np.nanmin(times))))
        elif (column.kind == Number.name and not IDENTIFIER_NAME.search(column.name)) or (
            column.reason == ROW_NUMBER and not SAVED_INDEX.search(column.name)
        ):
            numbers.append(column)
    if dates:  # A date that comes before another, such as that of signing up, is history.
        return sorted(
            dates, key=lambda each: (not _is_sorted(each.values), -np.median(each.values))
        )
    numbers.sort(key=lambda column: not OF_TIME.search(words_of(column.name)))
    read = (Screened(c.name, values_of(table, c, encoder, rows)) for c in numbers[:_MOST_NUMBERS])
    return [each for each in read if _counts_time(each, rows)]


def _is_an_ignored_date(table: Table, column: ModelColumn) -> bool:
    return column.reading is None and Datetime.recognises(table.cells(column.name))


def _is_a_record(name: str, times: Vector, per_year: float) -> bool:
    times = times[~np.isnan(times)]
    if len(np.unique(times)) < _FEWEST_TIMES:
        return False
    low, high = np.quantile(times, [0.01, 0.99])
    if high - low < _LONGEST_YEARS * per_year or _OF_AN_EVENT.search(words_of(name)):
        return True
    # Dates of birth end long ago, or else span more than a generation.
    is_recent = per_year > 1 and high > time.time() / SECONDS_PER_DAY - _RECENT_YEARS * per_year
    if is_recent and high - low < 2 * _LONGEST_YEARS * per_year:
        return True
    return _is_sorted(times) or _is_regular(times)


def _counts_time(column: Screened, rows: TrainingData) -> bool:
    words, values = words_of(column.name), column.values
    if (stamp := stamp_of(values)) and stamp.startswith("yyyy"):
        return not np.isnan(values).any()
    if np.isnan(values).any():
        return False
    levels, is_sorted = np.unique(values), _is_sorted(values)
    (low, high), are_whole = levels[[0, -1]], not (levels % 1).any()
    if len(levels) < _FEWEST_TIMES or sorts_the_target(values, rows):
        return False
    if OF_TIME.search(words) and not _OF_A_DURATION.search(words):
        if _OF_A_DATE.search(words) or stamp:
            return True
        if _YEARS[0] <= low and high < _YEARS[1]:
            return _is_a_record(column.name, values, 1)
        return is_sorted or (are_whole and (low, high) not in _CYCLES and _is_flat(values))
    if len(levels) < _FEWEST_UNNAMED_STEPS or ((low, high) in _CYCLES and not is_sorted):
        return False
    is_stamp = bool(stamp)
    is_even = _is_regular(values) or ((is_sorted or is_stamp) and _is_flat(values))
    is_even &= are_whole or is_stamp
    return is_even and _moves_smoothly(values, rows)


def _is_sorted(values: Vector) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_regular(times: Vector) -> bool:
    """Tell whether the times come at even steps, with more equal counts than chance gives."""
    levels, counts = np.unique(times, return_counts=True)
    steps = np.diff(levels)
    return bool(steps.mean() < 1.1 * np.median(steps) + 1e-9 and counts.var() < 0.3 * counts.mean())


def _is_flat(values: Vector) -> bool:
    """Tell whether the rows go on through the whole range, where a measurement's would thin out."""
    counts = np.histogram(values, _FEWEST_TIMES)[0]
    return bool(counts.min() > 0.3 * counts.mean())


def _moves_smoothly(values: Vector, rows: TrainingData) -> bool:
    """Tell whether neighbouring values have like targets, as periods do and numbered groups not."""
    periods = periods_of(values, 2 * _FEWEST_UNNAMED_STEPS)
    signal = rows.task.signals(rows.targets, 1)[-1]
    means = np.bincount(periods, signal - signal.mean()) / np.bincount(periods)
    order = np.arange(len(means)) - (len(means) - 1) / 2
    rises = (order @ means) ** 2 / (order @ order)
    return bool(max(means[1:] @ means[:-1], rises) > _LEAST_SMOOTHNESS * means @ means)
