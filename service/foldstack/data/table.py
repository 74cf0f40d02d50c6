"""A table of typed columns. A file's table stays on disk, so it never has to fit in memory."""

import copy
import io
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import IO, Any, TypeVar

import pyarrow as pa

from foldstack.arrays import Mask
from foldstack.cancellation import checkpoint
from foldstack.data.arrow_types import TEXT, as_text, no_cells
from foldstack.data.cells import Cells, columns_in_a_block
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.normalising import normalise, replace_cells
from foldstack.data.parsing.notation import ColumnFormat
from foldstack.data.storage import (
    Columns,
    MemoryColumns,
    ParquetColumns,
    WiderColumns,
    write_parquet,
)
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadAs
from foldstack.threads import overlapped

K = TypeVar("K")
R = TypeVar("R")

_CELLS_TO_KEEP, _CELLS_PER_BATCH = 500_000, 200_000
_ROWS_IN_A_PIECE = 200_000


@dataclass
class Found:
    count: int = 0
    example: str = ""
    """The first matching cell."""
    row: int = 0
    """The row of that cell, counted from 1."""

    def __bool__(self) -> bool:
        return self.count > 0


class Table:
    """A table keeps text as the file wrote it, and normalises a column when it is read."""

    def __init__(self, storage: Columns, read_as: ReadAs) -> None:
        self.storage, self.read_as = storage, read_as
        self.warnings: list[Notice] = []
        self.names: list[str] = self.storage.schema.names
        self.types = dict(zip(self.names, self.storage.schema.types, strict=True))
        self.metadata = {name: ColumnMetadata() for name in self.names}
        self.pending_formats: dict[str, ColumnFormat] = {}
        """The formats that reading must still apply. A reopened table has none."""
        self.related: dict[str, Table] = {}
        """The related tables that came with it, which are closed with it."""
        self._synonyms: dict[str, Mapping[str, str]] = {}
        self._read: dict[str, Cells] = {}
        self.row_count = self.storage.row_count
        self._positions = {name: position for position, name in enumerate(self.names)}

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        self.storage.close()
        self._read.clear()
        for each in self.related.values():
            each.__exit__()

    def cells(self, name: str) -> Cells:
        checkpoint()
        if name not in self._read:
            self._read_around(self._positions[name])
        self._read[name].metadata = self.metadata[name]
        return self._read[name]

    def pieces(self, name: str) -> Iterator[Cells]:
        """Yield `cells` for some rows at a time, so that memory does not grow with the table.

        Deduplicating would take longer than a search, so a value may occur twice in a piece.
        A column that is in memory already is one piece.
        """
        if self.row_count <= _ROWS_IN_A_PIECE or name in self._read:
            yield self.cells(name)
            return
        for column in self.raw_pieces(name):
            yield Cells.as_they_come(self.normalised(name, column))

    def raw_pieces(self, name: str) -> Iterator[pa.Array]:
        return self.storage.pieces(self._positions[name], _ROWS_IN_A_PIECE)

    def search(self, name: str, ask: Callable[[Cells], Mapping[K, Mask]]) -> dict[K, Found]:
        """Count the cells that `ask` marks under each key. It is called for each piece."""
        found: dict[K, Found] = defaultdict(Found)
        first_row = 1
        for cells in self.pieces(name):
            for key, chosen in ask(cells).items():
                if not chosen.any():
                    continue
                if not (own := found[key]):
                    first = int(chosen.argmax())
                    own.example = cells.distinct[first].as_py()
                    own.row = first_row + int((cells.index == first).argmax())
                own.count += int(cells.counts @ chosen)
            first_row += len(cells.index)
        return found

    def has_match(self, name: str, pattern: str) -> bool:
        return any(cells.matching(pattern).any() for cells in self.pieces(name))

    def for_each(self, work: Callable[["Table", str], R], names: Sequence[str]) -> list[R]:
        """Call `work` for each named column, in parallel if the table is large."""
        if self.row_count * len(self.types) <= _CELLS_TO_KEEP:
            return [work(self, name) for name in names]

        def for_block(block: list[str]) -> list[R]:
            view = self.with_formats({})  # With its own columns in memory.
            return [work(view, name) for name in block]

        width = columns_in_a_block(self.row_count)
        blocks = groupby(names, lambda name: self._positions[name] // width)
        results = overlapped(for_block, (list(block) for _, block in blocks), ahead=len(names))
        return list(chain.from_iterable(results))

    def set_format(self, name: str, **changes: Any) -> None:
        """Change some fields of a column's `ColumnFormat`."""
        column_format = replace(self.metadata[name].column_format, **changes)
        self.pending_formats[name] = self.metadata[name].column_format = column_format
        self._read.pop(name, None)

    def with_formats(self, formats: Mapping[str, ColumnFormat]) -> "Table":
        """Return a view of the table in which some columns have another format."""
        view = copy.copy(self)
        view.pending_formats = self.pending_formats | dict(formats)
        view._read = {name: cells for name, cells in self._read.items() if name not in formats}
        return view

    def replacing(self, synonyms: dict[str, Mapping[str, str]]) -> "Table":
        """Return a view of the table in which some values are replaced by their synonyms."""
        view = self.with_formats({})
        view._synonyms, view._read = synonyms, {}
        return view

    def with_columns(
        self, columns: Mapping[str, pa.Array], metadata: Mapping[str, ColumnMetadata]
    ) -> "Table":
        """Return a view of the table with more columns, which replace any of the same name."""
        view = Table(WiderColumns(self.storage, pa.record_batch(dict(columns))), self.read_as)
        view.names = [*(name for name in self.names if name not in columns), *columns]
        view.metadata, view.related = self.metadata | dict(metadata), self.related
        view.pending_formats = {k: v for k, v in self.pending_formats.items() if k not in columns}
        view.warnings = [each for each in self.warnings if each.column not in columns]
        return view

    def only(self, kept: Mask) -> "Table":
        """Return a copy of some rows."""
        columns = pa.Table.from_batches(self.raw_batches()).filter(kept)
        batches = (each.columns for each in columns.to_batches())
        write_parquet(file := io.BytesIO(), columns.column_names, batches)
        copied = reopen(file, self.names, self.read_as, self.warnings, self.metadata)
        copied.pending_formats = self.pending_formats
        return copied

    def _read_around(self, position: int) -> None:
        """Read a column with its neighbours if they are short. A small table is read only once."""
        if len(self._read) * self.row_count > _CELLS_TO_KEEP:
            self._read.clear()
        names, width = list(self.types), columns_in_a_block(self.row_count)
        first = position // width * width
        wanted = [name for name in names[first : first + width] if name not in self._read]
        columns = self.storage.columns([self._positions[name] for name in wanted])
        cells = Cells.of_each(map(self.normalised, wanted, columns), self.row_count)
        self._read.update(zip(wanted, cells, strict=True))

    def raw_batches(self, most_rows: int = _CELLS_PER_BATCH) -> Iterator[pa.RecordBatch]:
        rows = max(256, min(most_rows, _CELLS_PER_BATCH // len(self.names)))
        return self.storage.batches(rows)

    def normalised(self, name: str, column: pa.Array) -> pa.Array:
        column_format, synonyms = self.pending_formats.get(name), self._synonyms.get(name)
        if (column_format or synonyms) and pa.types.is_dictionary(column.type):
            distinct = self.normalised(name, column.dictionary.cast(TEXT))
            return distinct.dictionary_encode().take(column.indices)
        if column_format:
            column = normalise(column, column_format)
        return replace_cells(as_text(column), synonyms) if synonyms else column

    def write(self, destination: IO[bytes]) -> None:
        """Write the normalised table, which then reads the same without any notation."""
        if isinstance(self.storage, ParquetColumns) and not any(self.pending_formats.values()):
            self.storage.file.seek(0)
            shutil.copyfileobj(self.storage.file, destination, 1 << 20)
            return

        def normalised(batch: pa.RecordBatch) -> list[pa.Array]:
            return [self.normalised(name, batch.column(name)) for name in self.names]

        write_parquet(destination, self.names, overlapped(normalised, self.raw_batches()))


@dataclass(frozen=True)
class PackedTable:
    """A normalised table as bytes, to keep in memory or to send to another process."""

    content: bytes
    names: list[str]
    read_as: ReadAs
    warnings: list[Notice]
    metadata: dict[str, ColumnMetadata]

    @classmethod
    def of(cls, table: Table) -> "PackedTable":
        table.write(file := io.BytesIO())
        return cls(file.getvalue(), table.names, table.read_as, table.warnings, table.metadata)

    def open(self) -> Table:
        file = io.BytesIO(self.content)
        return reopen(file, self.names, self.read_as, self.warnings, self.metadata)


def reopen(
    file: IO[bytes],
    names: list[str],
    read_as: ReadAs,
    warnings: list[Notice],
    metadata: dict[str, ColumnMetadata],
) -> Table:
    """Open a file that `Table.write` wrote, whose cells are normalised already."""
    table = Table(ParquetColumns(file), read_as)
    table.names, table.warnings = names, list(warnings)
    table.metadata |= metadata
    return table


def spool(names: list[str], batches: Iterable[Sequence[pa.Array]], read_as: ReadAs) -> Table:
    """Gather batches of columns in a nameless temporary file, which no crash can leave behind.

    A frame is in memory already, and stays there.
    """
    if read_as.format == "frame":
        parts = [pa.record_batch(list(columns), names=names) for columns in batches]
        parts = parts or [pa.record_batch([no_cells(0)] * len(names), names=names)]
        return Table(MemoryColumns(*parts), read_as)
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the table owns it
    try:
        write_parquet(file, names, batches)
    except BaseException:
        file.close()
        raise
    return Table(ParquetColumns(file), read_as)
