"""Formats that declare their own columns: Parquet and ARFF."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldstack.contracts.datasets import ReadAs
from foldstack.errors import UnreadableFile
from foldstack.settings import Limits
from foldstack.tables.reading.source import (
    CELLS_PER_BATCH,
    Source,
    check_width,
    to_batches,
    unpacks_too_large,
)
from foldstack.tables.table import TEXT
from foldstack.tables.values import cell_text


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

    def batches() -> Iterator[list[pa.Array]]:
        size = max(64, CELLS_PER_BATCH // len(names))
        try:
            for batch in parquet.iter_batches(size, use_threads=False):
                if batch.num_rows:
                    yield [as_text(column) for column in batch.columns]
        except (pa.ArrowException, OSError) as error:
            raise _damaged_parquet(error) from None

    return Source(names, batches(), ReadAs(format="parquet"))


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices).fill_null("")
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return pa.array(map(cell_text, column.to_pylist()), TEXT)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(TEXT).fill_null("")


def _damaged_parquet(error: Exception) -> UnreadableFile:
    return UnreadableFile(f"The Parquet file is damaged or holds what is not a value: {error}")


def read_arff(text: IO[str]) -> Source:
    import arff

    try:
        content = arff.load(text)
    except (arff.ArffException, ValueError) as error:
        raise UnreadableFile(f"The ARFF file cannot be read: {error}") from None
    names = [name for name, _ in content["attributes"]]
    rows = ([cell_text(cell) for cell in row] for row in content["data"])
    return Source(names, to_batches(rows, len(names)), ReadAs(format="arff"))
