"""Scores for the rows that share a value in some column."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.data.cells import Cells
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.data.table import Table
from foldstack.evaluation import paired
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.entries import scores
from foldstack.evaluation.report import StackAnswers, paired_test, resamples_for
from foldstack.schemas.reports import Comparison, Segment
from foldstack.tasks.metrics import TIE, Answered, Metric

_MOST_SEGMENTS = 50
_RANGES = 5
_MIDNIGHT = re.compile(r"[ T]00:00:00(\.0+)?$")
_FEWEST_ROWS = 30
_DAYS_TO_BE_NAMED_BY: list[tuple[Any, int]] = [("Y", 1500), ("M", 120), ("D", 2), ("m", 0)]
_TOO_SMALL = "The segment has too few rows for a test."


class Segmenting(NamedTuple):
    most_values: int = _MOST_SEGMENTS
    most_numbers: int = _MOST_SEGMENTS
    """More numbers or dates than this are put in ranges."""
    fewest_rows: int = 1
    """A value with fewer rows is one of the rarer ones, which share a segment."""
    rounds: bool = False
    """Whether a range is named by round numbers, and not by its first and last cell."""


def segments(
    table: Table,
    by: Sequence[str],
    rows: TrainingData,
    stacks: list[StackAnswers],
    metric: str,
    rounds: bool,
) -> list[Segment]:
    rows, found = rows.without_columns(), list[Segment]()
    assert rows.positions is not None
    is_contest = len(stacks) > 1 and not any(stack.saw_the_rows for stack in stacks)
    for column in by:
        cells = table.cells(column)
        value_of = cells.index[rows.positions].astype(np.int64)
        names, segment_of = segmented(cells, value_of, Segmenting(rounds=rounds))
        for number in np.unique(segment_of):
            chosen = np.flatnonzero(segment_of == number)
            truth = rows.take(chosen).truth
            resamples = resamples_for(truth, stacks)
            answered = {s.model_id: s.stack.take(chosen).against(truth, resamples) for s in stacks}
            small = len(truth) < _FEWEST_ROWS or truth.is_lopsided
            leads = _leads(answered, truth.metrics[metric], small) if is_contest else {}
            found += [
                Segment(
                    column=column,
                    value=names[number],
                    model_id=model_id,
                    row_count=len(chosen),
                    small=small,
                    best=model_id in leads,
                    lead=leads.get(model_id),
                    **scores(own),
                )
                for model_id, own in answered.items()
            ]
    # A tie claims nothing, so it does not count among the tests.
    paired.adjust([each.lead for each in found if each.lead and each.lead.difference])
    return found


def _leads(answered: dict[str, Answered], metric: Metric, small: bool) -> dict[str, Comparison]:
    """Test the best model of a segment, or each that ties for best, against the next best."""
    merits = {id_: metric.merit(metric.of(own)[0]) for id_, own in answered.items()}
    order = sorted(merits, key=lambda id_: (-merits[id_], id_))
    leads = {}
    for best in (id_ for id_ in order if merits[id_] >= merits[order[0]] - TIE):
        rival = next(id_ for id_ in order if id_ != best)
        if outcome := paired_test(answered[best], answered[rival], metric.name):
            if small:
                outcome |= {"statistic": None, "p_value": None, "interval": None}
                outcome["note"] = _TOO_SMALL
            if merits[best] - merits[rival] <= TIE:
                outcome["difference"] = 0.0
            leads[best] = Comparison(a=best, b=rival, metric=metric.name, **outcome)
    return leads


def segmented(cells: Cells, value_of: Integers, how: Segmenting) -> tuple[list[str], Integers]:
    """Return the segments' names in order, and each row's segment."""
    keys, key_of = np.unique(np.array(cells.keys, object), return_inverse=True)
    counts = np.bincount(key_of[value_of], minlength=len(keys))
    for values in (cells.numbers, cells.days):
        if (~np.isnan(values[value_of])).sum() > 0.9 * cells.filled[value_of].sum():
            if np.count_nonzero(counts) > how.most_numbers:
                return _ranges(cells, values, value_of, how.rounds)
            rank = np.full(len(keys), np.nan)
            rank[key_of] = values
            order = np.argsort(rank, kind="stable")
            break
    else:
        order = np.argsort(-counts, kind="stable")
    order = order[counts[order] > 0]
    named = order[counts[order] >= how.fewest_rows]
    if len(named) < len(order) or len(order) > how.most_values:
        named = named[: how.most_values - 1]
    names = keys[named].tolist()
    if rarer := len(order) - len(named):
        names.append(f"({rarer} rarer value{'s' * (rarer > 1)})")
    segment_of = np.full(len(keys), len(named))
    segment_of[named] = np.arange(len(named))
    return names, segment_of[key_of[value_of]]


def _ranges(
    cells: Cells, values: Vector, value_of: Integers, rounds: bool
) -> tuple[list[str], Integers]:
    """Split the rows into ranges of about equal size. Those with a missing value come last."""
    by_row = values[value_of]
    ordered = value_of[np.argsort(by_row)[: (~np.isnan(by_row)).sum()]]
    levels, counts = np.unique(values[ordered], return_counts=True)
    # A value that fills most rows, as 0 often does, counts for no more than the others' share.
    counts = np.minimum(counts, max(1, (len(ordered) - counts.max()) // (_RANGES - 1)))
    before = np.cumsum(counts) - counts
    starts = levels[np.unique(before * _RANGES // counts.sum(), return_index=True)[1]]
    bounds = [*np.searchsorted(values[ordered], starts), len(ordered)]
    names = [
        _range_name(cells, ordered[[start, stop - 1]], rounds) for start, stop in pairwise(bounds)
    ]
    ranges = np.searchsorted(starts, by_row, "right") - 1
    return [*names, ""], np.where(np.isnan(by_row), len(names), ranges)


def _range_name(cells: Cells, ends: Integers, rounds: bool) -> str:
    numbers, days = cells.numbers[ends], cells.days[ends]
    texts = [_MIDNIGHT.sub("", cells.keys[at]) for at in ends]
    if rounds and numbers[0] < numbers[1]:
        places = 1 - math.floor(math.log10(numbers[1] - numbers[0]))  # Two digits of its width.
        texts = [
            np.format_float_positional(round(end, places), trim="-") for end in numbers.tolist()
        ]
    elif rounds and days[0] < days[1]:
        moments = (days * SECONDS_PER_DAY).round().astype("datetime64[s]")
        unit = next(unit for unit, least in _DAYS_TO_BE_NAMED_BY if days[1] - days[0] >= least)
        texts = np.datetime_as_string(moments, unit).tolist()
    return " to ".join(dict.fromkeys(texts))
