"""Parsing JSON from a client, within a bound on its depth."""

import re
import secrets
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.cancellation import checkpoint
from foldstack.errors import InvalidInput, TooLarge

_PIECE = 128 << 10
_FARTHEST_CUT = 4 << 20
_CUTS_TO_TRY = 20
# Parsed, each takes some 200 bytes, however few it has in the text.
_CONTAINERS_IN_ANY_TEXT, _BYTES_PER_CONTAINER = 3_000_000, 32
_FIRST_RECORD = re.compile(rb"\[(?=\s*\{)")
_BETWEEN_RECORDS = re.compile(rb"(?<=\})\s*,(?=\s*\{)")
_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


def parse_json(text: bytes, max_depth: int, what: str = "The body") -> Any:
    containers = text.count(b"[") + text.count(b"{")
    if containers > max(_CONTAINERS_IN_ANY_TEXT, len(text) // _BYTES_PER_CONTAINER):
        raise TooLarge(
            f"{what} has more than {_CONTAINERS_IN_ANY_TEXT:,} objects and lists. Send fewer rows "
            "at a time, or send them as CSV."
        )
    try:
        parsed = _in_pieces(text) if len(text) > 8 * _PIECE else from_json(text)
    except ValueError as error:
        if "recursion limit" not in str(error):
            raise InvalidInput(f"{what} is not valid JSON: {error}.") from None
    else:
        if containers <= max_depth or nesting_depth(text) <= max_depth:
            return parsed
    raise InvalidInput(
        f"{what} is nested more than {max_depth} levels deep. Raise `FOLDSTACK_MAX_JSON_DEPTH` to "
        "allow more."
    )


def _in_pieces(text: bytes) -> Any:
    """Parse a long list of records in pieces, since the parser holds the GIL.

    A piece that begins at a record and parses as a list ends at a record too.
    """
    openings = islice(_FIRST_RECORD.finditer(text, 0, _PIECE), _CUTS_TO_TRY)
    first = next((m.end() for m in openings if _opens_the_records(text[: m.end()], text)), None)
    if first is None:
        return from_json(text)
    records, start = [], first
    while cut := _next_piece(text, start):
        piece, start = cut
        records += piece
        checkpoint()
    if not records:
        return from_json(text)
    # What was taken is blanked and not cut out, so that an error names the right line and column.
    marker = secrets.token_hex(16)
    blanked = text[first:start].translate(_BLANK).replace(b" ", b"", len(marker) + 3)
    document = from_json(b"".join([text[:first], f'"{marker}",'.encode(), blanked, text[start:]]))
    for value in document.values() if isinstance(document, dict) else [document]:
        if isinstance(value, list) and value[:1] == [marker]:
            value[:1] = records
    return document


def _opens_the_records(head: bytes, text: bytes) -> bool:
    """Tell whether a list of at least one piece begins here, at or just under the top level."""
    try:
        from_json(head + (b"]" if head.lstrip() == b"[" else b"]}"))
    except ValueError:
        return False
    return _next_piece(text, len(head)) is not None


def _next_piece(text: bytes, start: int) -> tuple[list[Any], int] | None:
    for cut in islice(
        _BETWEEN_RECORDS.finditer(text, start + _PIECE, start + _FARTHEST_CUT), _CUTS_TO_TRY
    ):
        with suppress(ValueError):
            return from_json(b"[%b]" % text[start : cut.start()]), cut.end()
    return None


def nesting_depth(text: bytes) -> int:
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b""))
    return int(_STEP[np.frombuffer(brackets, np.uint8)].cumsum(dtype=np.int32).max(initial=0))
