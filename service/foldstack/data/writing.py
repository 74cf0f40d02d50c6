"""Writing answers a batch at a time: as Parquet, Arrow, or CSV that is safe in a spreadsheet."""

import io
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic_core import to_json

from foldstack.data.arrow_types import TEXT, as_text, is_number, is_typed
from foldstack.data.parsing.values import NUMBER_PATTERN
from foldstack.schemas.predictions import OutputFormat
from foldstack.threads import overlapped

_TYPED_WRITERS: dict[OutputFormat, Callable[[io.BytesIO, pa.Schema], Any]] = {
    "parquet": pq.ParquetWriter,
    "arrow": pa.ipc.new_file,
}
_NOTHING, _COMMA, _QUOTE, _LINE_END = (pa.scalar(text, TEXT) for text in ("", ",", '"', "\r\n"))


def file_chunks(batches: Iterator[pa.RecordBatch], format_: OutputFormat) -> Iterator[bytes]:
    """Yield the bytes of a file. There must be at least one batch, since it gives the names."""
    first = next(batches)
    schema, batches = first.schema, chain([first], batches)
    if format_ == "csv":
        yield _csv_lines(pa.record_batch([[name] for name in schema.names], names=schema.names))
        yield from overlapped(_csv_lines, batches)
        return
    # Arrow keeps its own count of the bytes written, so the sink may be emptied as it goes.
    sink = io.BytesIO()
    with _TYPED_WRITERS[format_](sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _csv_lines(batch: pa.RecordBatch) -> bytes:
    """Format a batch as CSV. Arrow's own writer would quote either all text or none."""
    *cells, last = map(_as_cells, batch.columns)
    ended = pc.binary_join_element_wise(last, _LINE_END, _NOTHING)
    lines = pc.binary_join_element_wise(*cells, ended, _COMMA)
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()].to_pybytes()


def _as_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        column = pa.array([to_json(each).decode() for each in column.to_pylist()], TEXT)
    if is_number(column.type):
        return as_text(column)
    encoded = pc.dictionary_encode(as_text(column) if is_typed(column.type) else column)
    return _quoted(_inert(encoded.dictionary.cast(TEXT))).take(encoded.indices)


def _inert(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(texts, r"^(\s*[=+\-@]|[\t\r])")
    if not pc.any(formula).as_py():
        return texts
    number = pc.match_substring_regex(texts, rf"^ *(?:{NUMBER_PATTERN}|[-+]?[0-9.,]*) *$")
    guarded = pc.utf8_replace_slice(texts, 0, 0, "'")
    return pc.if_else(pc.and_not(formula, number), guarded, texts)


def _quoted(texts: pa.Array) -> pa.Array:
    if not pc.any(special := pc.match_substring_regex(texts, r'[",\r\n]')).as_py():
        return texts
    doubled = pc.replace_substring(texts, '"', '""')
    quoted = pc.binary_join_element_wise(_QUOTE, doubled, _QUOTE, _NOTHING)
    return pc.if_else(special, quoted, texts)
