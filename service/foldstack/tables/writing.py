"""Writing answers as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from foldstack.tables.table import TEXT
from foldstack.tables.values import NUMBER_PATTERN


def csv_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    for number, batch in enumerate(batches):
        if not number:
            names = _inert(pa.array(batch.schema.names, TEXT))
            yield _as_csv([[name] for name in names.to_pylist()])
        yield _as_csv([_as_cells(column) for column in batch.columns])


def _as_cells(column: pa.Array) -> list[str]:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.cast(TEXT).to_pylist()
    encoded = pc.dictionary_encode(column)
    return _inert(encoded.dictionary).to_numpy(False)[encoded.indices.to_numpy()].tolist()


def _inert(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(texts, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(texts, rf"^ *(?:{NUMBER_PATTERN}|[-+]?[0-9.,]*) *$")
    guarded = pc.utf8_replace_slice(texts, 0, 0, "'")
    return pc.if_else(pc.and_not(formula, number), guarded, texts)


def _as_csv(columns: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue().encode()
