"""Which of an ID's predictions a label is for.

A case is the predictions that share one outcome: those of several versions for one row at one time.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from foldstack.data.parsing.dates import SECONDS_PER_DAY

TICK = 0.001
"""Event times are rounded to this."""
_CLOCK_SLACK = 300
# Requests that name no time and come so soon after each other are a retry, or a comparison.
_ONE_SITTING = 3600

Case = list[Any]


class Label(NamedTuple):
    id: str
    at: float | None
    text: str


def span_of(at: float) -> tuple[float, float]:
    """Return the times that a label's `at` can mean. A date stands for its whole day."""
    if at % SECONDS_PER_DAY:
        return at - _CLOCK_SLACK, at + _CLOCK_SLACK
    return at - TICK, at + SECONDS_PER_DAY - TICK


def has_waited_for(label: Any, row: Any) -> bool:
    """Tell whether a label that came first is for a new row, and not for one that never came."""
    if label.at is None:
        return row.arrived < label.arrived + _CLOCK_SLACK
    start, end = span_of(label.at)
    return start <= row.at < end


def cases_meant(at: float | None, predictions: Sequence[Any]) -> list[Case]:
    """Return the cases that a label can be for, among an ID's predictions, oldest first."""
    if at is not None:
        if exact := {each.case_at for each in predictions if abs(each.at - at) <= TICK}:
            return [[each for each in predictions if each.case_at in exact]]
        start, end = span_of(at)
        predictions = [each for each in predictions if start <= each.at < end]
    cases = _cases(predictions)
    # Where each outcome came before the next prediction, only the last is still open.
    still_open = [case for case in cases if case[0].label is None]
    return still_open if still_open == cases[-1:] else cases


def _cases(predictions: Sequence[Any]) -> list[Case]:
    by_time = defaultdict(list)
    for each in predictions:
        by_time[each.case_at].append(each)
    cases: list[Case] = []
    for _, case in sorted(by_time.items()):
        if cases and all(_is_one_case(old, new) for old in cases[-1] for new in case):
            cases[-1] += case
        else:
            cases.append(case)
    return cases


def _is_one_case(old: Any, new: Any) -> bool:
    is_same_row = old.checksum is not None and old.checksum == new.checksum
    return (
        new.at - old.at < _ONE_SITTING
        and (old.version != new.version or is_same_row)
        and all(each.label is None and abs(each.at - each.arrived) <= TICK for each in (old, new))
    )
