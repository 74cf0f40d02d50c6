"""Retraining with related tables: the features stay, and newer tables are merged into the old."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, reduce

import numpy as np

from foldstack.arrays import Mask
from foldstack.data.columns import kind_of
from foldstack.data.columns.adding import joined_for
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, quoted
from foldstack.model.lineage import Lineage
from foldstack.model.related.joining import key_labels, matched
from foldstack.model.related.specification import QUANTITIES, Join, Relations, Source
from foldstack.model.related.tables import TableRows, table_with_features
from foldstack.model.specification import Specification
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits


def check_against(parent: Specification, request: LearningRequest) -> None:
    """Refuse a related table that the parent did not have, or had joined in another way."""
    joins = {join.name: join for join in parent.related.tables} if parent.related else {}
    for source in request.related:
        join = joins.get(source.name)
        keys = [key.removeprefix(f"{join.parent}.") for key in source.on] if join else []
        if not (
            join
            and len(match_names(keys, join.on, keys)) == len(keys)
            and (source.time_column is None or source.time_column == (join.time_column or ""))
        ):
            raise InvalidInput.at(
                "/related",
                f"{parent.id} has no related table {quoted(source.name)} with this key and time, "
                "and a new version made from it keeps its features. To change `related`, train "
                "without `from_model`.",
            )


@contextmanager
def with_the_parents_features(
    relations: Relations | None,
    tables: Lineage[Table],
    related: Mapping[str, Sequence[Table]],
    limits: Limits,
) -> Iterator[Lineage[Table]]:
    """Give each table its features. Logged rows keep those that they were predicted with."""
    if relations is None:
        yield tables
        return
    with ExitStack() as opened:

        def merge(join: Join, old: Table, new: Table) -> Table:
            if not new.row_count:
                return old
            if (is_replaced := _replaced(relations, join, old, new)).all():
                return new
            rest = opened.enter_context(old.only(~is_replaced))
            numbers = [each for each in join.columns if each.kind in QUANTITIES]
            return opened.enter_context(joined_for(numbers, [rest, new], limits, []))

        merged = {
            join.name: reduce(partial(merge, join), own)
            for join in relations.tables
            if (own := related.get(join.name))
        }

        def widened(table: Table) -> Table:
            if all(each.name in table.names for each in relations.features):
                return table
            view = table.with_formats({})
            view.related = merged if relations.without_nests(table.names) == table.names else {}
            view = table_with_features(relations, view)
            view.names, view.related = relations.without_nests(view.names), {}
            return view

        yield tables.map(widened)


def _replaced(relations: Relations, join: Join, old: Table, new: Table) -> Mask:
    """Mark the old rows of each key that the new table has, from that key's first new time on.

    So it makes no difference whether the new table has only the later rows, or all of them.
    """
    sides = [TableRows(join.name, each) for each in (new, old)]
    columns = ([key_labels(e, key, e.every_row) for key in join.on.values()] for e in sides)
    keys = matched(*zip(*columns, strict=True), exactly=join.exact_keys)
    if not join.time_column:
        return keys.right >= 0
    kind = kind_of(relations.reading(Source(join.name, join.time_column)))
    ours, theirs = (each.numbers(kind, each.every_row) for each in sides)
    starts = np.full(keys.key_count + 1, np.inf)
    np.fmin.at(starts, keys.left, ours)
    return (keys.right >= 0) & (theirs >= starts[keys.right])
