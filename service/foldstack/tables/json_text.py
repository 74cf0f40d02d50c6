"""Parsing JSON from a client, within a bound on its depth."""

import re
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.errors import InvalidInput

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEP = np.zeros(256, np.int8)
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


def parse_json(text: bytes, max_depth: int, what: str = "The body") -> Any:
    try:
        parsed = from_json(text)
    except ValueError as error:
        if "recursion limit" not in str(error):
            raise InvalidInput(f"{what} is not valid JSON: {error}.") from None
    else:
        if text.count(b"[") + text.count(b"{") <= max_depth or nesting_depth(text) <= max_depth:
            return parsed
    raise InvalidInput(
        f"{what} is nested more than {max_depth} levels deep (FOLDSTACK_MAX_JSON_DEPTH)."
    )


def nesting_depth(text: bytes) -> int:
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    brackets = re.sub(rb'"[^"]*"', b"", marks.replace(b'""', b""))
    return int(_STEP[np.frombuffer(brackets, np.uint8)].cumsum(dtype=np.int32).max(initial=0))
