"""Storing a table's columns in memory, or in a Parquet file that threads may share."""

import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from foldstack.cancellation import checkpoint
from foldstack.data.arrow_types import TEXT

# Small groups let writing overlap parsing, but each costs something for every column.
_ROW_GROUP_BYTES, _ROW_GROUP_BYTES_PER_COLUMN = 8 << 20, 8 << 10
_ROWS_TO_JUDGE_REPEATS, _ROWS_OF_A_LONG_PART = 2000, 100_000


class _Cursor(io.RawIOBase):
    """One reader's own position in a shared file.

    Arrow locks its reads of a Python file, but seeks without that lock to learn the size.
    """

    def __init__(self, file: IO[bytes], lock: threading.Lock) -> None:
        self._file, self._lock, self._position = file, lock, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._lock:
            self._file.seek(self._position)
            content = self._file.read(size)
        self._position += len(content)
        return content


class MemoryColumns:
    def __init__(self, *parts: pa.RecordBatch) -> None:
        self.schema, self.row_count = parts[0].schema, sum(map(len, parts))
        # Joining copies every cell, which pays only if the parts are short.
        if len(parts) > 1 and self.row_count < _ROWS_OF_A_LONG_PART * len(parts):
            parts = pa.Table.from_batches(parts).combine_chunks().to_batches()
        self._parts = parts

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        return (e.slice(start, rows) for e in self._parts for start in range(0, len(e), rows))

    def columns(self, positions: list[int]) -> list[pa.Array]:
        if len(self._parts) == 1:
            return [self._parts[0].column(position) for position in positions]
        return [pa.concat_arrays([each.column(at) for each in self._parts]) for at in positions]

    def pieces(self, position: int, fewest_rows: int) -> Iterator[pa.Array]:
        return (batch.column(position) for batch in self.batches(fewest_rows))

    def close(self) -> None:
        pass


class ParquetColumns:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self._lock = file, threading.Lock()
        parquet = self._opened()
        self._metadata, self._of_thread = parquet.metadata, threading.local()
        self.schema = parquet.schema_arrow
        self.row_count: int = self._metadata.num_rows

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        return self._opened(metadata=self._metadata).iter_batches(rows, use_threads=False)

    def columns(self, positions: list[int]) -> list[pa.Array]:
        """Read whole columns. Repetitive text may come as a dictionary, in order of appearance."""
        return self._read(range(self._metadata.num_row_groups), positions)

    def pieces(self, position: int, fewest_rows: int) -> Iterator[pa.Array]:
        """Read one column a few row groups at a time."""
        groups, rows, count = [], 0, self._metadata.num_row_groups
        for group in range(count):
            groups.append(group)
            rows += self._metadata.row_group(group).num_rows
            if rows >= fewest_rows or (rows and group == count - 1):
                yield from self._read(groups, [position])
                groups, rows = [], 0

    def close(self) -> None:
        self.file.close()
        pa.default_memory_pool().release_unused()

    def _read(self, groups: Sequence[int], positions: list[int]) -> list[pa.Array]:
        checkpoint()
        if not hasattr(self._of_thread, "parquet"):
            first = self._metadata.row_group(0)
            coded = [
                at
                for at, type_ in enumerate(self.schema.types)
                if type_ == TEXT and first.column(at).has_dictionary_page
            ]
            self._of_thread.parquet = self._opened(metadata=self._metadata, read_dictionary=coded)
        # By position: Parquet reads a dotted name as a path into nested columns.
        table = self._of_thread.parquet.reader.read_row_groups(groups, positions, False)
        return [in_one_chunk(column) for column in table.unify_dictionaries().columns]

    def _opened(self, **options: object) -> pq.ParquetFile:
        source = pa.PythonFile(_Cursor(self.file, self._lock), "r")
        return pq.ParquetFile(source, pre_buffer=False, **options)


class WiderColumns:
    """Some of another storage's columns, followed by more that are in memory."""

    def __init__(self, base: "Columns", more: pa.RecordBatch) -> None:
        self._base, self._more = base, MemoryColumns(more)
        self.row_count: int = base.row_count
        self._kept = [
            at for at, name in enumerate(base.schema.names) if name not in more.schema.names
        ]
        self.schema: pa.Schema = pa.schema([*map(base.schema.field, self._kept), *more.schema])

    def batches(self, rows: int) -> Iterator[pa.RecordBatch]:
        first, more = 0, self._more.columns(list(range(len(self._more.schema))))
        for batch in self._base.batches(rows):
            own = [each.slice(first, len(batch)) for each in more]
            yield pa.record_batch([*map(batch.column, self._kept), *own], names=self.schema.names)
            first += len(batch)

    def columns(self, positions: list[int]) -> list[pa.Array]:
        """The positions must be in order."""
        kept = [self._kept[at] for at in positions if at < len(self._kept)]
        more = [at - len(self._kept) for at in positions[len(kept) :]]
        return (self._base.columns(kept) if kept else []) + self._more.columns(more)

    def pieces(self, position: int, fewest_rows: int) -> Iterator[pa.Array]:
        if position < len(self._kept):
            return self._base.pieces(self._kept[position], fewest_rows)
        return self._more.pieces(position - len(self._kept), fewest_rows)

    def close(self) -> None:
        self._base.close()


Columns = MemoryColumns | ParquetColumns | WiderColumns


def in_one_chunk(column: pa.ChunkedArray) -> pa.Array:
    """Combine the chunks, without the copy that `combine_chunks` makes even of a lone one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def write_parquet(file: IO[bytes], names: list[str], batches: Iterable[Sequence[pa.Array]]) -> None:
    groups = _row_groups(names, batches)
    first = next(groups)
    some = first[:_ROWS_TO_JUDGE_REPEATS]
    repeating = [name for name in names if len(some[name].unique()) <= len(some) / 2]
    with (
        # LZ4 packs about as well as the default, Snappy, and is read in less than half the time.
        pq.ParquetWriter(
            file, first.schema, write_statistics=False, use_dictionary=repeating, compression="lz4"
        ) as writer,
        ThreadPoolExecutor(1, thread_name_prefix="spool") as writing,
    ):
        written = writing.submit(writer.write_table, first)
        for group in groups:  # Each is gathered while the last is written.
            written.result()
            written = writing.submit(writer.write_table, group)
        written.result()
    file.flush()


def _row_groups(names: list[str], batches: Iterable[Sequence[pa.Array]]) -> Iterator[pa.Table]:
    pending: list[pa.RecordBatch] = []
    size, enough = 0, max(_ROW_GROUP_BYTES, _ROW_GROUP_BYTES_PER_COLUMN * len(names))
    for columns in batches:
        checkpoint()
        if size > enough:
            yield pa.Table.from_batches(pending)
            pending, size = [], 0
        pending.append(pa.record_batch(list(columns), names=names))
        size += pending[-1].get_total_buffer_size()
    yield pa.Table.from_batches(
        pending, None if pending else pa.schema([(name, TEXT) for name in names])
    )
