"""Writing a frame, or batches whose columns and types may differ, as one Parquet file."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldstack.data.arrow_types import TEXT, as_column, as_text
from foldstack.data.readers.typed import declared_by_pandas
from foldstack.errors import UnreadableFile
from foldstack.sources import SizeCheck

_Key = tuple[str, int]
"""A column's name, and how many columns before it have that name too."""
_ROW_GROUP_BYTES = 8 << 20
_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)


def write_frame(frame: pa.Table, file: IO[bytes]) -> None:
    pq.write_table(plain(frame).replace_schema_metadata(_declarations([frame.schema])), file)


def write_batches(batches: Iterable[pa.RecordBatch], file: IO[bytes], check: SizeCheck) -> None:
    """A column's type is known only after the last batch, so all wait on disk until then."""
    with tempfile.TemporaryFile() as spool:
        schemas: dict[bytes, pa.Schema] = {}
        sizes, unpacked = [], 0
        for batch in batches:
            schemas.setdefault(batch.schema.serialize().to_pybytes(), batch.schema)
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
                stream.write_batch(batch)
            sizes.append(spool.write(sink.getvalue()))
            check(unpacked := unpacked + batch.nbytes)
        if not sizes:
            raise UnreadableFile("The table has no rows.")

        def again() -> Iterator[tuple[int, dict[_Key, pa.Array]]]:
            spool.seek(0)
            for size in sizes:
                own = pa.ipc.open_stream(spool.read(size)).read_next_batch()
                yield len(own), dict(zip(_keys(own.schema), own.columns, strict=True))

        types = _common_types(schemas.values(), again)
        fields = [(name, type_) for (name, _), type_ in types.items()]
        schema = pa.schema(fields, _declarations(schemas.values()))
        with pq.ParquetWriter(file, schema) as writer:
            group, size = [], 0
            for at, (rows, found) in enumerate(again(), 1):
                columns = [_as(found.get(key, pa.nulls(rows)), own) for key, own in types.items()]
                group.append(pa.record_batch(columns, schema=schema))
                if (size := size + group[-1].nbytes) > _ROW_GROUP_BYTES or at == len(sizes):
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0


def plain(table: pa.Table) -> pa.Table:
    """Convert the columns as the reader does, but keep their nulls and any raw bytes."""
    return pa.table(list(map(_plain, table.columns)), names=table.column_names)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not any(is_bytes(column.type) for is_bytes in _BYTES):
        with suppress(pa.ArrowException, ValueError, OverflowError):
            chunks = column.chunks or [pa.array([], column.type)]
            return pa.chunked_array([_with_nulls(each, as_column(each)) for each in chunks])
    return column


def _with_nulls(original: pa.Array, converted: pa.Array) -> pa.Array:
    if converted.type != TEXT or not original.null_count:
        return converted
    return pc.if_else(original.is_valid(), converted, None)


def _keys(schema: pa.Schema) -> Iterator[_Key]:
    seen = Counter[str]()
    for name in schema.names:
        yield name, seen[name]
        seen[name] += 1


def _common_types(
    schemas: Iterable[pa.Schema], again: Callable[[], Iterator[tuple[int, dict[_Key, pa.Array]]]]
) -> dict[_Key, pa.DataType]:
    """Give each column a type that holds all its values, which at worst is text."""
    found: dict[_Key, dict[pa.DataType, None]] = {}
    for schema in schemas:
        for key, type_ in zip(_keys(schema), schema.types, strict=True):
            found.setdefault(key, {})[type_] = None
    types = {key: _widest(own) for key, own in found.items()}
    widened = [key for key, own in found.items() if len(own.keys() - {pa.null()}) > 1]
    for _, columns in again() if widened else ():
        for key in columns.keys() & widened:
            try:
                _as(columns[key], types[key])
            except pa.ArrowException:  # Such as a whole number that a float would round.
                types[key] = TEXT
    return types


def _widest(types: Iterable[pa.DataType]) -> pa.DataType:
    try:
        schemas = [pa.schema([("", each)]) for each in types]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return TEXT


def _as(column: pa.Array, type_: pa.DataType) -> pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), type_)
    if type_ == TEXT and not any(is_bytes(column.type) for is_bytes in _BYTES):
        return _with_nulls(column, as_text(as_column(column)))
    if type_ == TEXT:
        return pa.array([each and each.decode(errors="replace") for each in column.tolist()], TEXT)
    return column.cast(type_)


def _declarations(schemas: Iterable[pa.Schema]) -> dict[str, str]:
    """Name the index and the categories as pandas does, since Parquet's own types do not."""
    index, categories = set[str](), set[str]()
    for schema in schemas:
        own_index, own_categories = declared_by_pandas(schema)
        index.update(each for each in own_index if isinstance(each, str))
        categories.update(own_categories)
        categories.update(each.name for each in schema if pa.types.is_dictionary(each.type))
    columns = [{"field_name": name, "pandas_type": "categorical"} for name in sorted(categories)]
    return {"pandas": json.dumps({"index_columns": sorted(index), "columns": columns})}
