"""Formats that declare their own columns: Parquet and ARFF."""

from collections.abc import Iterable, Iterator
from typing import IO

import pandas.core.arrays.arrow.extension_types  # noqa: F401 - or a period is read as its ordinal
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldstack.data.arrow_types import as_column, is_typed, no_cells
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parsing.values import cell_text
from foldstack.data.readers.source import (
    Source,
    check_width,
    rows_per_batch,
    to_batches,
    unpacks_too_large,
)
from foldstack.errors import UnreadableFile, quoted
from foldstack.schemas.datasets import ReadAs
from foldstack.settings import Limits


def read_parquet(file: IO[bytes], limits: Limits) -> Source:
    try:
        # Spark's old timestamps would overflow in nanoseconds.
        parquet = pq.ParquetFile(file, pre_buffer=False, coerce_int96_timestamp_unit="us")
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
    metadata, filled = _declared(schema), set[int]()

    def converted(position: int, column: pa.Array) -> pa.Array:
        _refuse_if_unreadable(schema.names[position], column)
        try:
            column = as_column(column)
        except (pa.ArrowException, ValueError, OverflowError):
            metadata[
                position
            ].why_no_feature = "it holds raw bytes or another type that cannot be used"
            return no_cells(len(column))
        if is_typed(column.type):
            if not _is_empty(column):
                filled.add(position)
            metadata[position].is_empty = position not in filled
        return column

    columns = ([converted(*each) for each in enumerate(b.columns)] for b in batches if len(b))
    return Source(schema.names, columns, read_as, metadata=metadata)


def _refuse_if_unreadable(name: str, column: pa.Array) -> None:
    """Validate text and time zones now, since Arrow checks them only when they are used."""
    try:
        if getattr(column.type, "tz", None):
            pc.local_timestamp(pa.array([0], column.type))
        elif not is_typed(column.type):
            column.validate(full=True)
    except pa.ArrowInvalid as error:
        raise UnreadableFile(f"The column {quoted(name)} cannot be read: {error}.") from None


def _is_empty(column: pa.Array) -> bool:
    first = column[0].as_py() if pa.types.is_floating(column.type) else None
    if first is not None and first == first:  # It is not NaN, which spares a pass.
        return False
    return pc.all(pc.is_null(column, nan_is_null=True)).as_py()


def _declared(schema: pa.Schema) -> dict[int, ColumnMetadata]:
    index, categories = declared_by_pandas(schema)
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


def declared_by_pandas(schema: pa.Schema) -> tuple[list[str], list[str]]:
    """Return the index and the categorical columns. Parquet alone loses numeric categories."""
    try:
        said = schema.pandas_metadata
        categorical = (each for each in said["columns"] if each["pandas_type"] == "categorical")
        return list(said["index_columns"]), [each["field_name"] for each in categorical]
    except (ValueError, LookupError, TypeError):
        return [], []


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
