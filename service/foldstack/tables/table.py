"""A table of text cells, kept on disk as Parquet so that its size never has to fit in memory."""

import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldstack.cancellation import checkpoint
from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import ReadAs
from foldstack.tables.cells import Cells, columns_in_a_block
from foldstack.tables.notation import Notation

TEXT = pa.large_string()
_CELLS_TO_KEEP = 500_000
_ROW_GROUP_BYTES = 32 << 20


@dataclass
class Table:
    """Cells stay as the file spelt them; a notation respells a column when it is read."""

    file: IO[bytes]
    read_as: ReadAs
    warnings: list[Notice] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._parquet = pq.ParquetFile(self.file, pre_buffer=False)
        self.names: list[str] = self._parquet.schema_arrow.names
        self._parquet_names = list(self.names)
        self._notations: dict[str, Notation] = {}
        self._read: dict[str, Cells] = {}
        self.row_count: int = self._parquet.metadata.num_rows
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()
        self._read.clear()
        pa.default_memory_pool().release_unused()

    def cells(self, name: str) -> Cells:
        checkpoint()
        if name not in self._read:
            self._read_around(self._positions[name])
        return self._read[name]

    def set_notation(self, name: str, notation: Notation) -> None:
        self._notations[name] = notation
        self._read.pop(name, None)

    def _read_around(self, position: int) -> None:
        """Short columns are read with their neighbours, and a small table is read only once."""
        if len(self._read) * self.row_count > _CELLS_TO_KEEP:
            self._read.clear()
        names, width = self._parquet_names, columns_in_a_block(self.row_count)
        first = position // width * width
        wanted = [
            at
            for at in range(first, first + width)
            if at < len(names) and names[at] not in self._read
        ]
        # By position: Parquet reads a dotted name as a path into nested columns.
        read = self._parquet.reader.read_all(wanted, use_threads=False).columns
        columns = (
            self.respelt(names[at], c.combine_chunks()) for at, c in zip(wanted, read, strict=True)
        )
        cells = Cells.of_each(columns, self.row_count)
        self._read.update(zip((names[at] for at in wanted), cells, strict=True))

    def raw_batches(self, cells_per_batch: int = 200_000) -> Iterator[pa.RecordBatch]:
        rows = max(256, cells_per_batch // len(self.names))
        return self._parquet.iter_batches(rows, use_threads=False)

    def respelt(self, name: str, column: pa.Array) -> pa.Array:
        if missing := self.read_as.missing_values:
            gaps = pc.is_in(pc.utf8_trim_whitespace(column), pa.array(missing, TEXT))
            column = pc.if_else(gaps, pa.scalar("", TEXT), column)
        return self._notations[name].respell(column) if name in self._notations else column

    def write(self, destination: IO[bytes]) -> None:
        """Write the respelt table, which then reads the same without any notation."""
        if not (self._notations or self.read_as.missing_values):
            self.file.seek(0)
            shutil.copyfileobj(self.file, destination, 1 << 20)
            return
        batches = (
            [self.respelt(name, batch.column(name)) for name in self.names]
            for batch in self.raw_batches()
        )
        _write_parquet(destination, self.names, batches)


@dataclass(frozen=True)
class PackedTable:
    """A respelt table as bytes, to keep in memory or to send to another process."""

    content: bytes
    names: list[str]
    read_as: ReadAs
    warnings: list[Notice]

    @classmethod
    def of(cls, table: Table) -> "PackedTable":
        table.write(file := io.BytesIO())
        return cls(file.getvalue(), table.names, table.read_as, table.warnings)

    def open(self) -> Table:
        return reopen(io.BytesIO(self.content), self.names, self.read_as, self.warnings)


def reopen(file: IO[bytes], names: list[str], read_as: ReadAs, warnings: list[Notice]) -> Table:
    """What `Table.write` wrote. Its cells are respelt already."""
    table = Table(file, read_as.model_copy(update={"missing_values": []}), list(warnings))
    table.names = names
    return table


def spool(names: list[str], batches: Iterable[Sequence[pa.Array]], read_as: ReadAs) -> Table:
    """Gather batches of columns in a nameless temporary file, which no crash can leave behind."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the table owns it
    try:
        _write_parquet(file, names, batches)
    except BaseException:
        file.close()
        raise
    return Table(file, read_as)


def _write_parquet(
    file: IO[bytes], names: list[str], batches: Iterable[Sequence[pa.Array]]
) -> None:
    schema = pa.schema([(name, TEXT) for name in names])
    with pq.ParquetWriter(file, schema, write_statistics=False) as writer:
        pending: list[pa.RecordBatch] = []
        size = 0
        for columns in batches:
            checkpoint()
            pending.append(pa.record_batch(list(columns), schema=schema))
            size += pending[-1].get_total_buffer_size()
            if size > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(pending))
                pending, size = [], 0
        writer.write_table(pa.Table.from_batches(pending, schema))
    file.flush()
