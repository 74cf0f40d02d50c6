"""Giving each field of a column of objects a column of its own."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa

from foldstack.data.arrow_types import TEXT
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parsing.values import cell_text, fields_of, tidy
from foldstack.data.table import Table, spool
from foldstack.settings import Limits

_OBJECT = r'(?s)^\{\s*(?:".*)?\}$'
# With more, or with few filled, the keys are data themselves, as in a count for each word.
_MOST_FIELDS, _MOST_FIELDS_PER_FILLED_FIELD = 500, 20


def may_hold_objects(column: pa.Array) -> bool:
    """Look for a brace. This is cheap enough for every batch, and spares most columns a pass."""
    content = column.buffers()[2] if column.type == TEXT else None
    return bool(content and (np.frombuffer(content, np.uint8) == ord("{")).any())


def unnested(table: Table, candidates: Collection[str], limits: Limits) -> Table:
    """Add a column for each field. The objects stay, since a model may use them as categories."""
    fields: dict[str, list[str]] = {}
    taken = set(table.metadata)
    for name in filter(candidates.__contains__, table.names):
        new = [each for each in _field_names(table, name) if each not in taken]
        if new and len(taken) + len(new) <= limits.max_columns:
            fields[name] = new
            taken.update(new)
    if not fields:
        return table

    def batches() -> Iterator[list[pa.Array]]:
        for batch in table.raw_batches():
            columns = []
            for name in table.names:
                columns.append(batch.column(name))
                if name in fields:
                    columns += _field_columns(name, columns[-1], fields[name])
            yield columns

    with table:
        names = [each for name in table.names for each in (name, *fields.get(name, ()))]
        wider = spool(names, batches(), table.read_as)
    wider.metadata = {name: ColumnMetadata(is_untyped=True) for name in names} | table.metadata
    for name in fields:
        wider.metadata[
            name
        ].why_no_feature = "it holds objects, and each of their fields became a separate column"
    return wider


def _field_names(table: Table, name: str) -> list[str]:
    names: dict[str, None] = {}
    values = objects = filled_fields = 0
    for cells in table.pieces(name):
        texts = cells.texts(cells.matching(_OBJECT))
        values, objects = values + cells.filled.sum(), objects + len(texts)
        for text in texts:
            own = dict.fromkeys(tidy(field) for field, _ in fields_of(name, text))
            names |= own
            filled_fields += len(own)
            if len(names) > _MOST_FIELDS:
                return []
    are_dense = len(names) * objects <= _MOST_FIELDS_PER_FILLED_FIELD * filled_fields
    return list(names) if are_dense and objects >= values / 2 else []


def _field_columns(name: str, column: pa.Array, fields: list[str]) -> list[pa.Array]:
    rows = [{tidy(k): v for k, v in fields_of(name, text)} for text in column.to_pylist()]
    return [pa.array((cell_text(row.get(field)) for row in rows), TEXT) for field in fields]
