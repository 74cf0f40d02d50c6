from typing import Annotated

from pydantic import BeforeValidator, Field

from foldstack.errors import quoted
from foldstack.schemas.base import Request, Shape

MOST_RELATED_TABLES = 20
_LONGEST_NAME = 64


def checked_name(name: object) -> object:
    """Refuse a name that could not begin a feature's name, or name a file in a form."""
    if isinstance(name, str) and not (
        name[:1].isalnum()
        and name == name.strip() != "file"
        and len(name) <= _LONGEST_NAME
        and all(each.isalnum() or each in "_- " for each in name)
    ):
        raise ValueError(
            f"A related table cannot be called {quoted(name)}. Its name has up to {_LONGEST_NAME} "
            "letters, digits, spaces, - and _, and is not 'file'."
        )
    return name


def _as_pairs(on: object) -> object:
    """A plain name is held as a pair without its second name."""
    if isinstance(on, str):
        return {on: ""}
    if isinstance(on, list | tuple) and all(isinstance(each, str) for each in on):
        return dict.fromkeys(on, "")
    return {} if on is None else on


class RelatedData(Request):
    """A related table under its name."""

    name: Annotated[str, BeforeValidator(checked_name)]
    dataset_id: str | None = None
    """A form may send the table as a file under its name instead."""


class RelatedSource(RelatedData):
    """A related table to learn from."""

    on: Annotated[dict[str, str], BeforeValidator(_as_pairs), Field(max_length=10)] = {}
    """The name of the key column of both tables, or an object that maps the main table's column to
    this table's. The first may be in another related table. By default it is found."""
    time_column: str | None = None
    """When each row became known. By default it is the table's only column of dates, unless this
    is a look-up table. An empty text says that all its rows are always known."""


class Link(Shape):
    """How a related table is joined."""

    name: str
    parent: str | None = None
    """The related table that it is joined to, or null for the main table."""
    on: dict[str, str]
    """It maps each key column of that table to the one of this table."""
    time_column: str | None = None
    is_lookup: bool
    """Whether it has one row for each key, and no time."""


class RelatedTable(Link):
    """A related table that a model was trained with."""

    columns: list[str]
    """The columns that a prediction needs of it. If there are none, it may be left out."""
    features: list[str]
    """The model's columns that are computed from it."""
    dataset_ids: list[str] = []
