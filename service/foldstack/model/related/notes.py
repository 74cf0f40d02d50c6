"""Warnings that a related table may not be the one that was meant, or not up to date."""

from collections.abc import Iterator

import numpy as np

from foldstack.anonymity import rounded_up
from foldstack.arrays import Vector
from foldstack.errors import listed, quoted
from foldstack.model.related.rows import Labels, loosely
from foldstack.model.related.specification import Join
from foldstack.schemas.base import Notice
from foldstack.schemas.models import ModelColumn

_KEYS_TO_JUDGE_BY, _LEAST_PART_OF_THE_USUAL_MATCHES = 20, 0.1
# By chance, under one in a hundred such samples would lack even the usual recency.
_ROWS_TO_JUDGE_BY, _TIMES_THE_USUAL_RECENCY = 50, 3


def hardly_match(join: Join, share: float, left: Labels, right: Labels, are_nested: bool) -> bool:
    """A few keys may all be new, unless rows came with them or they look unlike all others."""
    if (len(left.values) or len(left.codes)) * join.matched_share >= _KEYS_TO_JUDGE_BY:
        return share < _LEAST_PART_OF_THE_USUAL_MATCHES * join.matched_share
    if share or not (left.values and right.values):
        return False
    ours, theirs = ({each.isdigit() for each in side.values} for side in (left, right))
    return ours.isdisjoint(theirs) or (are_nested and not join.parent and not join.is_lookup)


def unmatched(join: Join, share: float, left: Labels, right: Labels) -> Notice:
    (ours, theirs), *_ = join.on.items()
    asked, offered = (
        f"keys such as {listed(side.values[:3])}" if side.values else "no keys"
        for side in (left, right)
    )
    message = (
        f"Only {share:.0%} of the keys in {quoted(ours)} have a row here. That column has {asked}, "
        f"and this table's {quoted(theirs)} has {offered}. Check that the table is complete, and "
        "that both are the same key."
    )
    return Notice(code="unmatched_keys", message=message)


def usual_recency(cutoffs: Vector, recencies: Vector) -> float | None:
    """Return a recency that a tenth of the training rows have, and one of the latest does."""
    if not len(known := recencies[~np.isnan(recencies)]):
        return None
    return rounded_up(max(np.quantile(known, 0.1), _least_of_the_latest(cutoffs, recencies)))


def _least_of_the_latest(cutoffs: Vector, recencies: Vector) -> float:
    if (known := ~np.isnan(recencies)).sum() < _ROWS_TO_JUDGE_BY:
        return 0
    start = np.partition(cutoffs[known], -_ROWS_TO_JUDGE_BY)[-_ROWS_TO_JUDGE_BY]
    return recencies[known & (cutoffs >= start)].min()


def of_staleness(join: Join, cutoffs: Vector, recencies: Vector) -> Iterator[Notice]:
    """Warn if none of the latest main rows has a related row that is about as recent as usual."""
    least, usual = _least_of_the_latest(cutoffs, recencies), join.usual_recency or np.inf
    if least > _TIMES_THE_USUAL_RECENCY * usual:
        message = (
            f"Its rows end {least / usual:.0f} times as long before the cutoff as was common in "
            "training. If later rows are missing, the predictions are wrong. Check that the table "
            "is up to date."
        )
        yield Notice(code="stale_table", message=message)


def of_new_values(column: ModelColumn, labels: Labels) -> Iterator[Notice]:
    known = set(map(loosely, column.categories or ()))
    if known and (new := [each for each in labels.values if loosely(each) not in known]):
        message = (
            f"The column {quoted(column.name)} has values such as {listed(new[:3])}, which were "
            f"rare or absent in training. The model knows {listed(column.categories or [])}."
        )
        yield Notice(code="unseen_category", message=message, column=column.name, count=len(new))
