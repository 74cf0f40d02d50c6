"""One reader for every route that takes a table. The content tells the format, not the name."""

import io
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import compress, filterfalse, islice
from typing import IO, TypeVar

import chardet
import pyarrow as pa

from foldstack.data.arrow_types import TEXT
from foldstack.data.parsing.values import tidy
from foldstack.data.readers import delimited, records, typed, workbook
from foldstack.data.readers.notation_guessing import Inspector, settle_notations
from foldstack.data.readers.packed import magic_of, unpack
from foldstack.data.readers.source import Source, column_names, unpacks_too_large
from foldstack.data.readers.unnesting import may_hold_objects, unnested
from foldstack.data.table import Table, spool
from foldstack.errors import InvalidInput, NoRows, UnreadableFile, quoted
from foldstack.schemas.base import Notice, Row
from foldstack.schemas.datasets import ReadAs, ReadOptions
from foldstack.settings import Limits

T = TypeVar("T")

# A table has too little prose to tell code pages of one script apart: given them all, chardet
# takes £ for Polish and € for Hebrew.
_GUESSABLE = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_BLOCK, _TELLING_BLOCKS = 1 << 18, 4
_JSON_START = re.compile(r'\s*(\[\s*([\[{\]]|$)|\{\s*["}])')
_ARFF_START = re.compile(r"(?:\s|%[^\n]*\n)*+@relation\b", re.IGNORECASE)


def read_file(
    file: IO[bytes], options: ReadOptions, limits: Limits, inspect: Inspector | None = None
) -> Table:
    """Read a table. `inspect` sees the text columns that need no converting, to save a pass."""
    with ExitStack() as cleanup:
        unpacked = cleanup.enter_context(tempfile.TemporaryFile())
        if compression := unpack(file, unpacked, limits):
            file = unpacked
        try:
            source = _open(file, options, limits, cleanup)
            source.read_as.compression = compression
            return _to_table(source, options, limits, inspect)
        except UnicodeError as error:
            raise UnreadableFile(
                f"The file is not text in the expected encoding ({error}). Set `encoding` to the "
                "one that it was saved in."
            ) from None


def read_rows(rows: Sequence[Row], limits: Limits) -> Table:
    source = records.from_records(lambda: rows, ReadAs(format="json"), limits)
    return _to_table(source, ReadOptions(), limits)


def read_frame(frame: pa.Table, options: ReadOptions, limits: Limits) -> Table:
    source = typed.from_arrow(frame.schema, frame.to_batches(), ReadAs(format="frame"))
    return _to_table(source, options, limits)


def read_related(sources: Mapping[str, T], read: Callable[[T], Table]) -> dict[str, Table]:
    """Read related tables. One without rows is a history that is empty."""
    tables = {}
    with ExitStack() as on_error:
        for name, source in sources.items():
            try:
                tables[name] = on_error.enter_context(read(source))
            except NoRows:
                tables[name] = spool([name], [], ReadAs(format="frame"))
            except InvalidInput as error:
                error.args = (f"Related table {quoted(name)}: {error}",)
                raise
        on_error.pop_all()
    return tables


def _open(file: IO[bytes], options: ReadOptions, limits: Limits, cleanup: ExitStack) -> Source:
    magic = magic_of(file)
    if not magic:
        raise UnreadableFile("The file is empty.")
    if magic.startswith(workbook.MAGICS):
        return workbook.read(file, options, limits)
    if magic.startswith(b"PAR1\x15"):
        return typed.read_parquet(file, limits)

    text = _decode(file, options.encoding)
    cleanup.callback(text.detach)
    start = text.read(1 << 16).removeprefix("\ufeff")
    text.seek(0)
    if _JSON_START.match(start):
        source = records.read(text, limits)
    elif _ARFF_START.match(start):
        source = typed.read_arff(text)
    else:
        source = delimited.read(text, options, limits)
    source.read_as.encoding = text.encoding
    if not options.encoding and not text.encoding.startswith(("ascii", "utf")):
        message = (
            f"The file is not Unicode, so its encoding was guessed to be {text.encoding}. If "
            "letters come out wrong, set `encoding`, for example to 'cp1250' for Central Europe."
        )
        source.warnings.append(Notice(code="guessed_encoding", message=message))
    return source


def _decode(file: IO[bytes], encoding: str | None) -> io.TextIOWrapper:
    if encoding is None:
        sample = _telling_sample(file)
        guess = chardet.detect(sample, max_bytes=len(sample), include_encodings=_GUESSABLE)
        encoding = guess["encoding"]
        file.seek(0)
    if encoding is None:
        raise UnreadableFile(
            "The file is not a table. Send CSV, TSV, Excel, Parquet, JSON, JSON Lines or ARFF. If "
            "it is a text file, set `encoding`."
        )
    try:
        return io.TextIOWrapper(file, encoding.lower(), newline="")
    except (LookupError, ValueError):
        raise InvalidInput.at("/encoding", f"{quoted(encoding)} is not a text encoding.") from None


def _telling_sample(file: IO[bytes]) -> bytes:
    """Return the file's start and its first blocks that are not ASCII, however late they come."""
    blocks = iter(lambda: file.read(_BLOCK) + file.readline(_BLOCK), b"")
    return b"".join([next(blocks), *islice(filterfalse(bytes.isascii, blocks), _TELLING_BLOCKS)])


def _to_table(
    source: Source, options: ReadOptions, limits: Limits, inspect: Inspector | None = None
) -> Table:
    names = column_names(source, limits)
    source.read_as.missing_values = [tidy(marker) for marker in options.missing_values]
    with_braces: set[str] = set()

    def batches() -> Iterator[list[pa.Array]]:
        size = 0
        for columns in source.batches:
            # A frame is in memory already, so it needs no guard against a compression bomb.
            if source.read_as.format != "frame":
                # The size of text counts eight bytes of offset for each cell, where a file has one.
                size += sum(each.nbytes - 7 * len(each) * (each.type == TEXT) for each in columns)
                if size > limits.max_upload_bytes:
                    raise unpacks_too_large(limits)
            with_braces.update(compress(names, map(may_hold_objects, columns)))
            yield columns

    table = spool(names, batches(), source.read_as)
    if not table.row_count:
        table.storage.close()
        raise NoRows("The table has column names but no rows.")
    table.metadata |= {names[at]: metadata for at, metadata in source.metadata.items()}
    # A separator at the end of each line, or a margin left of the table, is no column.
    table.names = [
        name
        for name, written in zip(names, source.header, strict=True)
        if written.strip() or any(cells.filled.any() for cells in table.pieces(name))
    ]
    for metadata in table.metadata.values():
        metadata.is_untyped = source.read_as.format not in ("frame", "parquet")
    table = unnested(table, with_braces, limits)
    if markers := tuple(source.read_as.missing_values):
        for name in table.names:
            table.set_format(name, missing_values=markers)
    table.warnings = source.warnings
    settle_notations(table, options, inspect)
    return table
