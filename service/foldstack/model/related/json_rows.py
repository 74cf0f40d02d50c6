"""Giving their features to JSON rows, which bring their related rows along."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from foldstack.data.names import match_names
from foldstack.errors import InvalidInput, quoted
from foldstack.model.related.features import Column, features_of, wanted_tables
from foldstack.model.related.rows import JsonRows, Labels
from foldstack.model.related.specification import MAIN, Join, Relations
from foldstack.schemas.base import Notice, Row, pointer

_REMEDY = "Put its rows in the row, as a list under that name. For none, send an empty list."


def rows_with_features(
    relations: Relations, rows: Sequence[Row], strict: bool
) -> tuple[list[Row], list[Notice]]:
    """Return the rows with features in place of their related rows."""
    nests = [Nest(relations, row, at) for at, row in enumerate(rows)]
    alike: dict[frozenset[str], list[int]] = defaultdict(list)
    wanted: dict[tuple[frozenset[str], ...], frozenset[str]] = {}
    for at, (row, nest) in enumerate(zip(rows, nests, strict=True)):
        if (shape := (frozenset(nest.tables), frozenset(row))) not in wanted:
            try:
                wanted[shape] = frozenset(
                    wanted_tables(relations, list(nest.tables), list(row), _REMEDY)
                )
            except InvalidInput as error:
                message = f"The row at index {at} was refused. {error}"
                raise InvalidInput.at(pointer("rows", at), message) from None
        alike[wanted[shape]].append(at)
    result, warnings = list(rows), list[Notice]()
    for names, places in alike.items():
        if names:
            own = [nests[at] for at in places]
            main = JsonRows(MAIN, [each.row for each in own], np.arange(len(own)))
            sources = {MAIN: main} | {name: JsonRows(name, *gathered(own, name)) for name in names}
            columns, of_these = features_of(relations, sources, strict)
            warnings += of_these
            for at, *cells in zip(places, *map(_cells, columns.values()), strict=True):
                plain = {k: v for k, v in rows[at].items() if k not in nests[at].keys}
                result[at] = plain | dict(zip(columns, cells, strict=True))
    return result, warnings


def _cells(column: Column) -> list[Any]:
    if isinstance(column, Labels):
        return [column.values[code] if code >= 0 else None for code in column.codes.tolist()]
    return [None if each != each else each for each in column.tolist()]


class Nest:
    """The related rows of one row. They stand under their table's name, in it or in their parent.

    A row that stands in its parent belongs to it, so either may leave the key out.
    """

    def __init__(self, relations: Relations, row: Row, position: int) -> None:
        self.row, self.tables, self._position = dict(row), dict[str, list[Row]](), position
        spelling = match_names([join.name for join in relations.tables], row)
        self.keys = set(spelling.values())
        for join in relations.tables:
            if key := spelling.get(join.name):
                own = self._records(join, row[key])
                self.tables[join.name] = own if join.parent else list(_keyed(join, self.row, own))
            elif join.parent in self.tables:
                parents = self.tables[join.parent]
                if not parents or any(join.name in each for each in parents):
                    self.tables[join.name] = [
                        record
                        for parent in parents
                        for record in _keyed(
                            join, parent, self._records(join, parent.get(join.name))
                        )
                    ]

    def _records(self, join: Join, cell: Any) -> list[Row]:
        records = [cell] if type(cell) is dict else [] if cell is None else cell
        if type(records) is not list or any(type(each) is not dict for each in records):
            message = (
                f"In the row at index {self._position}, {quoted(join.name)} must be a list of "
                "objects: one for each related row."
            )
            raise InvalidInput.at(pointer("rows", self._position, join.name), message)
        return [dict(each) for each in records]


def _keyed(join: Join, parent: Row, records: list[Row]) -> Iterator[Row]:
    """Fill in the keys that the parent or its related rows leave out."""
    for ours, theirs in join.on.items() if records else ():
        ours = match_names([ours], parent, [ours]).get(ours, ours)
        theirs = match_names([theirs], records[0], [theirs]).get(theirs, theirs)
        if parent.get(ours) is None:
            keys = (each[theirs] for each in records if each.get(theirs) is not None)
            parent[ours] = next(keys, f"row {id(parent)}")
        for record in records:
            record.setdefault(theirs, parent[ours])
    yield from records


def gathered(nests: Sequence[Nest], name: str) -> tuple[list[Row], Any]:
    """Return all the rows of one table, and the position of the row that brought each."""
    parts = [each.tables.get(name, []) for each in nests]
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return [record for part in parts for record in part], owners
