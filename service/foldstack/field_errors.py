"""Restating pydantic's errors as plain sentences: first what is wrong, then what to set."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foldstack.errors import quoted

Location = tuple[str | int, ...]
Error = Mapping[str, Any]

_MOST_ERRORS = 20
_FIELD = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
# Pydantic adds to the location which alternative of a union it was trying.
_ALTERNATIVE = re.compile(r"int|float|str|bool|constrained-\w+|[a-z-]+\[.*\]")
_KEYED_BY_COLUMN = "column_kinds"
_INVALID, _WRONG_TYPE = "is not valid", "has the wrong type"
_TIME = "a date or time such as 2026-06-01 or 2026-06-01T12:00:00Z"
_BY_TYPE = {
    "greater_than": ("is too small", "a number above {gt}"),
    "greater_than_equal": ("is too small", "at least {ge}"),
    "less_than": ("is too large", "a number below {lt}"),
    "less_than_equal": ("is too large", "at most {le}"),
    "finite_number": ("is not a finite number", "a finite number"),
    "too_short": ("has too few items", "a list of at least {min_length}"),
    "too_long": ("has too many items", "a list of at most {max_length}"),
    "string_too_short": ("is too short", "a text of at least {min_length} characters"),
    "string_too_long": ("is too long", "a text of at most {max_length} characters"),
    "literal_error": ("is not one of the choices", "{expected}"),
}
_BY_FIRST_WORD = {
    "int": ("is not a whole number", "a whole number"),
    "float": ("is not a number", "a number"),
    "bool": (_WRONG_TYPE, "true or false"),
    "string": (_WRONG_TYPE, "a text"),
    **dict.fromkeys(("list", "tuple"), (_WRONG_TYPE, "a list")),
    **dict.fromkeys(("dict", "model", "dataclass"), (_WRONG_TYPE, "an object")),
    **dict.fromkeys(("date", "datetime"), ("is not a date or time", _TIME)),
}
_NAME = "up to 64 lower-case letters, digits, - and _, beginning with a letter or digit"
_PATTERNS = {
    **dict.fromkeys(("name", "alias", "model"), _NAME),
    "delimiter": "one character, or 'tab'",
    "decimal": "a point or a comma",
    "thousands": "a point, a comma, an apostrophe or a space",
}


def restated(errors: Sequence[Error], under: Location = ()) -> dict[Location, str]:
    """Return a message for each field that is at fault. It repeats no input but a number."""
    by_field: dict[Location, list[Error]] = {}
    for error in errors[:_MOST_ERRORS]:
        location = (*under, *_without_alternatives(error["loc"]))
        if error["type"] == "unknown_field":
            location += (error["ctx"]["key"],)
        by_field.setdefault(location, []).append(error)
    return {location: _message(own, location) for location, own in by_field.items()}


def _without_alternatives(location: Location) -> Iterable[str | int]:
    for before, step in zip((None, *location), location, strict=False):
        if before in (None, _KEYED_BY_COLUMN) or not _ALTERNATIVE.fullmatch(str(step)):
            yield step


def _message(errors: list[Error], location: Location) -> str:
    """Word the errors of one field. There are several if it takes values of several types."""
    kind, place = errors[0]["type"], _place(location)
    if kind == "missing":
        return f"A required value is missing. Set {place}."
    if kind in ("unknown_field", "extra_forbidden"):
        unknown = f"Unknown field {quoted(str(location[-1]))}."
        holder = f" Correct {_place(location[:-1])}." if location[:-1] else ""
        return f"{unknown} {errors[0].get('ctx', {}).get('hint', '')}".strip() + holder
    if kind == "value_error":  # Our own checks have written their message.
        message = str(errors[0]["msg"]).removeprefix("Value error, ").rstrip(".") + "."
        remedy = f" Correct {place}." if location and "`" not in message else ""
        return message[0].upper() + message[1:] + remedy
    faults, wanted = zip(*(_fault_and_remedy(each, location) for each in errors), strict=True)
    cause = f"{_subject(errors[0])} {faults[0] if len(errors) == 1 else _INVALID}."
    if not all(wanted):
        return f"{cause} Correct {place}."
    return f"{cause} Set {place} to {', or to '.join(dict.fromkeys(wanted))}."


def _fault_and_remedy(error: Error, location: Location) -> tuple[str, str]:
    kind = error["type"]
    if kind == "string_pattern_mismatch":
        return "is not allowed", _PATTERNS.get(str(location[-1]) if location else "", "")
    fault, wanted = _BY_TYPE.get(kind) or _BY_FIRST_WORD.get(kind.split("_")[0], (_INVALID, ""))
    bounds = {
        name: f"{value:,.15g}" if isinstance(value, int | float) else value
        for name, value in error.get("ctx", {}).items()
    }
    return fault, wanted.format(**bounds)


def _subject(error: Error) -> str:
    is_out_of_range = error["type"].startswith(("greater_than", "less_than"))
    value = error.get("input")
    if not is_out_of_range or (isinstance(value, int) and value.bit_length() > 64):
        return "A value"
    return f"The value {str(value).strip()[:30]}"


def _place(location: Location) -> str:
    """Name a field, with the list that it is in, as in "`max_depth` in item 2 of `members`"."""
    if not location:
        return "the input"
    *outer, last = location
    if isinstance(last, int):
        return f"item {last + 1} of {_place(tuple(outer))}"
    if outer[-1:] == [_KEYED_BY_COLUMN] or not _FIELD.fullmatch(last):
        return f"{quoted(last)} in {_place(tuple(outer))}"
    while outer and not isinstance(outer[-1], int):
        outer.pop()
    return f"`{last}` in {_place(tuple(outer))}" if outer else f"`{last}`"
