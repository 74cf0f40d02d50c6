"""The options that several commands share."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from foldstack.errors import InvalidInput, quoted

_REFERENCE = "Such as churn, churn:3 or churn@production."
File = Annotated[Path, Argument(help="A table: CSV, Excel, Parquet or JSON.")]
OptionalFile = Annotated[Path | None, Argument(help="A table: CSV, Excel, Parquet or JSON.")]
Reference = Annotated[str, Argument(help=_REFERENCE)]
ModelOption = Annotated[str, Option(help=_REFERENCE)]
Name = Annotated[str, Argument(help="The model's name.")]
OfModel = Annotated[str | None, Option(help="Only those of the model with this name.")]
Limit = Annotated[int, Option(min=1, help="How many of the newest to list.")]
Reason = Annotated[str | None, Option(help="Why, for the history.")]
Time = Annotated[str | None, Option(help="Such as 2026-06-03 or 2026-06-03T12:00, in UTC.")]
Config = Annotated[str | None, Option(help="JSON with any other field of the request.")]
Reading = Annotated[
    list[str] | None, Option("--read", metavar="OPTION=VALUE", help="Such as header_row=0.")
]


def pairs(flag: str, options: list[str], example: str) -> Iterator[tuple[str, str]]:
    for option in options:
        name, separator, value = option.partition("=")
        if not separator:
            raise InvalidInput(
                f"{flag} takes OPTION=VALUE, such as {example}, not {quoted(option)}."
            )
        yield name, value


def json_object(flag: str, text: str | None) -> dict[str, Any]:
    try:
        fields = json.loads(text or "{}")
    except ValueError as error:
        raise InvalidInput(f"{flag} is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise InvalidInput(f"{flag} must be a JSON object.")
    return fields


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
