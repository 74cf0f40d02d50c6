"""Formats that declare their own columns: Parquet and ARFF."""

from collections.abc import Iterable, Iterator
from typing import IO

import pandas.core.arrays.arrow.extension_types  # noqa: F401 - or a period is read as its ordinal
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parquet_columns import TEXT
from foldstack.data.parsing.values import UNIT_SPACE, cell_text
from foldstack.data.readers.source import (
    Source,
    check_width,
    rows_per_batch,
    to_batches,
    unpacks_too_large,
)
from foldstack.data.table import no_cells
from foldstack.errors import UnreadableFile
from foldstack.schemas.datasets import ReadAs
from foldstack.settings import Limits
from foldstack.threads import overlapped


def read_parquet(file: IO[bytes], limits: Limits) -> Source:
    try:
        parquet = pq.ParquetFile(file, pre_buffer=False)
        names = parquet.schema_arrow.names
    except (pa.ArrowException, OSError) as error:
        raise _damaged_parquet(error) from None
    check_width(len(names), limits)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    unpacked = sum(group.total_byte_size for group in groups)
    if max(unpacked, parquet.metadata.num_rows * len(names)) > limits.max_upload_bytes:
        raise unpacks_too_large(limits)

    def record_batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from parquet.iter_batches(rows_per_batch(len(names)), use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise _damaged_parquet(error) from None

    return from_arrow(parquet.schema_arrow, record_batches(), ReadAs(format="parquet"))


def from_arrow(schema: pa.Schema, batches: Iterable[pa.RecordBatch], read_as: ReadAs) -> Source:
    metadata = _declared(schema)

    def texts(position: int, column: pa.Array) -> pa.Array:
        try:
            return as_text(column)
        except (pa.ArrowException, ValueError, OverflowError):
            metadata[position].why_no_feature = "it holds raw bytes or the like, and not values"
            return no_cells(len(column))

    def all_texts(batch: pa.RecordBatch) -> list[pa.Array]:
        return [texts(*each) for each in enumerate(batch.columns)]

    sizes = {
        position: max(1, type_.bit_width // 8)
        for position, type_ in enumerate(schema.types)
        if pa.types.is_primitive(type_) and not pa.types.is_null(type_)
    }
    columns = overlapped(all_texts, filter(len, batches))
    return Source(schema.names, columns, read_as, metadata=metadata, cell_sizes=sizes)


def _declared(schema: pa.Schema) -> dict[int, ColumnMetadata]:
    index, categories = _said_by_pandas(schema)
    metadata = {}
    for position, field in enumerate(schema):
        metadata[position] = own = ColumnMetadata()
        if field.name in index:
            own.why_no_feature = "it is the index of a data frame"
        elif field.name in categories or pa.types.is_dictionary(field.type):
            own.declared_kind = "category"
        elif pa.types.is_duration(field.type):
            own.declared_kind = "duration"
    return metadata


def _said_by_pandas(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """The index, and the categories: Parquet itself keeps those of numbers as plain numbers."""
    try:
        said = schema.pandas_metadata
        categorical = (each for each in said["columns"] if each["pandas_type"] == "categorical")
        return list(said["index_columns"]), [each["field_name"] for each in categorical]
    except (ValueError, LookupError, TypeError):
        return [], []


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null("")
    if getattr(column.type, "extension_name", None) == "pandas.period":
        return as_text(pa.array(column.to_pandas().dt.start_time))
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return pa.array(map(cell_text, column.to_pylist()), TEXT)
    if pa.types.is_duration(column.type):
        unit, space = (pa.scalar(text, TEXT) for text in (column.type.unit, UNIT_SPACE))
        return pc.binary_join_element_wise(column.cast(TEXT), unit, space).fill_null("")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(TEXT).fill_null("")


def _damaged_parquet(error: Exception) -> UnreadableFile:
    return UnreadableFile(f"The Parquet file is damaged: {error}")


def read_arff(text: IO[str]) -> Source:
    import arff

    try:
        content = arff.load(text)
    except (arff.ArffException, ValueError) as error:
        raise UnreadableFile(f"The ARFF file cannot be read: {error}") from None
    names = [name for name, _ in content["attributes"]]
    rows = ([cell_text(cell) for cell in row] for row in content["data"])
    nominal = (at for at, (_, type_) in enumerate(content["attributes"]) if isinstance(type_, list))
    metadata = {at: ColumnMetadata(declared_kind="category") for at in nominal}
    return Source(names, to_batches(rows, len(names)), ReadAs(format="arff"), metadata=metadata)
