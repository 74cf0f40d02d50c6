"""Parsing CSV with Arrow, where it is sure to read the text as Python's `csv` module would."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from foldstack.data.arrow_types import TEXT
from foldstack.data.storage import in_one_chunk


def parse_regular(piece: str, delimiter: str, width: int) -> pa.RecordBatch | None:
    """Parse whole lines, or return None if one has another width or the parsers might differ."""
    # Python runs spaces together, and Arrow drops a byte order mark.
    if delimiter == " " or not delimiter.isascii() or piece.startswith("\ufeff"):
        return None
    content, has_quotes = piece.encode(), '"' in piece
    if has_quotes and not _has_regular_quotes(content, delimiter):
        return None
    names = [str(position) for position in range(width)]
    try:
        table = csv.read_csv(
            pa.py_buffer(content),
            csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
    except pa.ArrowInvalid:
        return None
    columns = [in_one_chunk(column) for column in table.columns]
    if not has_quotes and " " in piece:
        columns = [_without_initial_spaces(column) for column in columns]
    return pa.record_batch(columns, names=names)


def _has_regular_quotes(content: bytes, delimiter: str) -> bool:
    """Check that quoted cells end at their quote, and no other cell starts with a space.

    Such a space might hide a quote. In TSV, quotes around a line end may be there by chance, so
    those are left to the slow parser.
    """
    ends = rf"{re.escape(delimiter)}\r\n"
    inside = r'[^"\r\n]' if delimiter == "\t" else '[^"]'
    cell = rf'(?:"(?:{inside}|"")*"|[^" {ends}][^{ends}]*)?'
    text = pa.scalar(content, pa.large_binary())
    return pc.match_substring_regex(text, f"^{cell}(?:[{ends}]{cell})*$").as_py()


def _without_initial_spaces(column: pa.Array) -> pa.Array:
    return pc.ascii_ltrim(column, " ") if pc.any(pc.starts_with(column, " ")).as_py() else column
