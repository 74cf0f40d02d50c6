"""Giving a table its features, from the related tables that came with it."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Integers, Vector
from foldstack.data.arrow_types import TEXT, as_column
from foldstack.data.cells import Cells
from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.category import Category
from foldstack.data.columns.encoder import Encoder, Faults
from foldstack.data.columns.number import Number
from foldstack.data.columns.table_encoding import as_in_training, encode_batch
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.names import match_names
from foldstack.data.parsing.json_text import parse_json
from foldstack.data.table import Table
from foldstack.model.related.features import Column, features_of, wanted_tables
from foldstack.model.related.json_rows import Nest, gathered
from foldstack.model.related.rows import JsonRows, Labels, Rows
from foldstack.model.related.specification import MAIN, Feature, Relations
from foldstack.schemas.warnings import OF_KIND, lacking

_DEEPEST_NEST, _ROWS_IN_THE_CACHE = 32, 100_000
_REMEDY = "Give it in `related`."


class TableRows(Rows):
    """A table whose columns are read in pieces, of which only the wanted rows are parsed."""

    def __init__(self, name: str, table: Table, is_training: bool = False) -> None:
        super().__init__(name, table.row_count, table.names)
        self.table, self._is_training = table, is_training
        self._rows: Integers | None = None
        self.warn(each for each in table.warnings if each.column is None)

    def numbers(self, kind: ColumnKind, rows: Integers) -> Vector:
        encoder, faults = Encoder([kind.column]), Faults(strict=False)
        numbers, done = np.empty(len(rows)), 0
        for piece in self._pieces(kind, rows):
            encoded, faulty_cells = encode_batch(encoder, [piece])
            numbers[self._places[done : done + len(piece)]] = encoded.matrix[:, 0]
            done += len(piece)
            for each in faulty_cells:
                fault = partial(each.fault_in, each.rows[0])
                faults.add(each.issue.code, each.column, 0, fault, len(each.rows))
        self.warn(faults.warnings())
        return numbers

    def labels(self, kind: ColumnKind, rows: Integers) -> Labels:
        if not len(rows):
            return Labels(rows, [])
        cells = self.cells(kind, rows)
        own, values = Labels.of(cells.keys)
        codes = np.empty(len(rows), own.dtype)
        for start in range(0, len(rows), _ROWS_IN_THE_CACHE):
            some = slice(start, start + _ROWS_IN_THE_CACHE)
            codes[self._places[some]] = own[cells.index[some]]
        return Labels(codes, values)

    def cells(self, kind: ColumnKind, rows: Integers) -> Cells:
        """Return the cells of some rows, in the table's order."""
        pieces = pc.dictionary_encode(pa.chunked_array(self._pieces(kind, rows)), "encode").chunks
        index = pa.concat_arrays([each.indices for each in pieces])
        column = pa.DictionaryArray.from_arrays(index, pieces[-1].dictionary, safe=False)
        cells = next(Cells.of_each([column], len(column)))
        cells.metadata = self.table.metadata[self.spelling(kind.column.name) or ""]
        return cells

    def sample(self, column: str, most: int) -> Cells:
        """Return the cells of rows that are spread over the whole table."""
        return self.cells(Category.plain(column), np.arange(0, self.count, 1 + self.count // most))

    def _pieces(self, kind: ColumnKind, rows: Integers) -> Iterator[pa.Array]:
        """Yield the rows' cells in the table's order, and note where each stands in `rows`."""
        if not len(rows):
            return
        if not (name := self.spelling(kind.column.name)):
            raise self.lacks(kind.column.name)
        table, first = self.table, 0
        if not self._is_training:
            table, _ = as_in_training(Encoder([kind.column]), table)
        self.warn(w for w in lacking(OF_KIND, table.warnings) if w.column == name)
        if rows is self.every_row:
            self._rows, self._is_wanted, self._places = rows, np.ones(self.count, bool), rows
        elif rows is not self._rows:
            places = np.full(self.count, -1, self.every_row.dtype)
            places[rows] = self.every_row[: len(rows)]
            self._rows, self._is_wanted = rows, places >= 0
            self._places = places[self._is_wanted]
        for piece in table.raw_pieces(name):
            own = self._is_wanted[first : first + len(piece)]
            first += len(piece)
            if own.any():
                yield as_column(table.normalised(name, piece if own.all() else piece.filter(own)))


def table_with_features(
    relations: Relations, table: Table, strict: bool = False, is_training: bool = False
) -> Table:
    """Return a view of the table that has the features as columns."""
    names = [join.name for join in relations.tables]
    given = {name: table.related[key] for name, key in match_names(names, table.related).items()}
    sources: dict[str, Rows] = {MAIN: TableRows(MAIN, table, is_training)}
    sources |= {name: TableRows(name, own, is_training) for name, own in given.items()}
    nested = match_names([name for name in names if name not in given], table.names)
    sources |= _nested(relations, table, nested, sources[MAIN])
    offered = [*sources, *(table.related.keys() - match_names(names, table.related).values())]
    if not (wanted := wanted_tables(relations, list(filter(None, offered)), table.names, _REMEDY)):
        return table
    columns, warnings = features_of(relations, {n: sources[n] for n in (MAIN, *wanted)}, strict)
    features = {each.name: each for each in relations.features}
    wider = table.with_columns(
        {name: _as_array(column) for name, column in columns.items()},
        {name: _metadata(relations, features[name], own) for name, own in columns.items()},
    )
    wider.warnings += warnings
    return wider


def _nested(
    relations: Relations, table: Table, columns: Mapping[str, str], main: Rows
) -> dict[str, Rows]:
    """Read the related rows that stand in the table's own cells, as those of JSON rows do."""
    if not columns:
        return {}
    keys = [key for join in relations.tables if not join.parent for key in join.on]
    names = {**match_names(keys, table.names, keys), **columns}

    def values(name: str) -> list[object]:
        cells = table.cells(names[name])
        distinct = [text or None for text in cells.distinct.to_pylist()]
        if name in columns:
            what = f"A cell of the column {name!r}"
            distinct = [e and parse_json(e.encode(), _DEEPEST_NEST, what) for e in distinct]
        return [distinct[at] for at in cells.index.tolist()]

    lines = zip(*map(values, names), strict=True)
    nests = [
        Nest(relations, dict(zip(names, line, strict=True)), at) for at, line in enumerate(lines)
    ]
    main.owners = np.arange(table.row_count)
    found = {name for each in nests for name in each.tables}
    return {name: JsonRows(name, *gathered(nests, name)) for name in found}


def _as_array(column: Column) -> pa.Array:
    if isinstance(column, Labels):
        return pa.array(["", *column.values], TEXT).take(column.codes + 1)
    return pa.array(column)


def _metadata(relations: Relations, feature: Feature, column: Column) -> ColumnMetadata:
    if not (isinstance(column, Labels) and feature.of):
        return ColumnMetadata(declared_kind=Number.name, is_computed=True)
    kind = relations.reading(feature.of).kind
    return ColumnMetadata(declared_kind=kind, is_computed=True)
