"""The options and results that several commands share."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, BadParameter, Option

from foldstack.errors import InvalidInput, quoted
from foldstack.sources.query import URL_VARIABLE, Query

if TYPE_CHECKING:
    from foldstack.schemas.datasets import ReadOptions

_REFERENCE = "A version, such as churn, churn:3 or churn@production."
_TABLE = "CSV, Excel, Parquet or JSON, a folder of Parquet files, or an s3:// or https:// address."
File = Annotated[str | None, Argument(help=f"A table: {_TABLE}")]
Files = Annotated[list[str] | None, Argument(help=f"One table, or several as one: {_TABLE}")]
Sql = Annotated[str | None, Option(help="A SELECT statement that gives the table.")]
Database = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="The database for --sql, such as postgresql://user@host/shop. Put a URL that has a "
        f"password in {URL_VARIABLE}.",
    ),
]
Reference = Annotated[str, Argument(help=_REFERENCE)]
ModelOption = Annotated[str, Option(help=_REFERENCE)]
Name = Annotated[str, Argument(help="The model's name.")]
OfModel = Annotated[str | None, Option(help="List only those of the model with this name.")]
Limit = Annotated[int, Option(min=1, help="How many of the newest to list.")]
Protected = Annotated[
    list[str] | None,
    Option(help="A column whose groups to compare, such as sex. Repeat it for each."),
]
Related = Annotated[
    list[str] | None,
    Option(metavar="[NAME=]FILE", help="A related table, such as orders.csv. Repeat it for each."),
]
Reason = Annotated[str | None, Option(help="The reason, which is kept in the model's history.")]
Time = Annotated[str | None, Option(help="A time such as 2026-06-03 or 2026-06-03T12:00, in UTC.")]
At = Annotated[str | None, Option(help="When the rows were scored, such as 2026-06-01.")]
AtColumn = Annotated[str | None, Option(help="The column with each row's time, in place of --at.")]
Config = Annotated[str | None, Option(help="JSON with any other field of the request.")]
Reading = Annotated[
    list[str] | None,
    Option("--read", metavar="OPTION=VALUE", help="A reading option, such as header_row=0."),
]


class WithExitCode(NamedTuple):
    """A command returns this to set its exit code. 1 is an error already, and 2 a usage error."""

    reply: Any
    exit_code: int


def table_from(file: str | None, sql: str | None, database: str | None) -> str | Query | None:
    if file and sql:
        raise InvalidInput("Give either a file or --sql.")
    return Query(sql, database) if sql else file


def required_table(file: str | None, sql: str | None, database: str | None) -> str | Query:
    if not (table := table_from(file, sql, database)):
        raise BadParameter("Give a file or --sql.")
    return table


def read_options(reading: list[str] | None) -> "ReadOptions":
    from foldstack.schemas.base import validated
    from foldstack.schemas.datasets import ReadOptions

    fields: dict[str, Any] = {"missing_values": []}
    for name, value in pairs("--read", reading or [], "header_row=0"):
        if name == "missing_values":
            fields[name].append(value)
        elif name in fields:
            raise InvalidInput(f"--read {name} may be given only once.")
        elif value:
            fields[name] = value
    return validated(ReadOptions, fields)


def related_tables(related: list[str] | None) -> dict[str, str]:
    """Return the files by name, which is that of the file unless one is given."""
    tables: dict[str, str] = {}
    for option in related or []:
        named = re.fullmatch(r"([\w -]+)=(.+)", option)
        name, file = named.groups() if named else (Path(option).name.partition(".")[0], option)
        if tables.setdefault(name, file) != file:
            raise InvalidInput(f"Two related tables are called {quoted(name)}. Write NAME=FILE.")
    return tables


def save(content: IO[bytes], path: Path) -> None:
    with path.open("wb") as destination:
        shutil.copyfileobj(content, destination)


def pairs(
    flag: str, options: list[str], example: str, of_columns: bool = False
) -> Iterator[tuple[str, str]]:
    """Split each option at an equals sign. A column's name may hold one, and else a value may."""
    for option in options:
        name, separator, value = option.rpartition("=") if of_columns else option.partition("=")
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
