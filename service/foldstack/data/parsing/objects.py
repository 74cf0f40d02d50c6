"""The fields of an object inside a cell, under names such as `customer.age`."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

OBJECT_PATTERN = r'(?s)^\{\s*(?:".*)?\}$'


def fields_of(name: str, cell: Any) -> Iterator[tuple[str, Any]]:
    """The cell may be an object or its JSON text. Anything else has no fields."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        try:
            cell = from_json(cell)
        except ValueError:
            return
    for key, value in cell.items() if isinstance(cell, dict) else ():
        if isinstance(value, dict):
            yield from fields_of(f"{name}.{key}", value)
        else:
            yield f"{name}.{key}", value
