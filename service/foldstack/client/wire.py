"""Paths and fields as the service takes them. This imports little, so that --help is quick."""

from datetime import date
from typing import Any
from urllib.parse import quote

from foldstack.errors import InvalidInput, quoted

MODEL_HEADER = "foldstack-model-id"


def path_to(*parts: str) -> str:
    """Join the parts into a URL path, escaping each so that it stays one segment."""
    return "".join("/" + quote(part, safe=":@").replace(".", "%2E") for part in parts)


def alias_path(reference: str) -> str:
    name, _, own = reference.partition("@")
    if not own:
        raise InvalidInput(
            f"{quoted(reference)} names no alias. Write the model's name, an @ and the alias, as "
            "in 'churn@production'."
        )
    return path_to("models", name, "aliases", own)


def given(**fields: Any) -> dict[str, Any]:
    """Leave out what is None, and write dates and times as text."""
    return {
        name: value.isoformat() if isinstance(value, date) else value
        for name, value in fields.items()
        if value is not None
    }
