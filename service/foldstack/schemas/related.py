from typing import Annotated

from pydantic import BeforeValidator, Field

from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.base import Request, Shape
from foldstack.schemas.datasets import ReadOptions

MOST_RELATED_TABLES = 20
_LONGEST_NAME = 64


def checked_name(name: object) -> object:
    """Refuse a name that could not begin a feature's name, or that of a form's field."""
    if isinstance(name, str) and not (
        name[:1].isalnum()
        and name == name.strip()
        and len(name) <= _LONGEST_NAME
        and all(each.isalnum() or each in "_- " for each in name)
    ):
        raise ValueError(
            f"A related table cannot be called {quoted(name)}. Its name has up to {_LONGEST_NAME} "
            "letters, digits, spaces, - and _."
        )
    return name


def _as_pairs(on: object) -> object:
    names = [on] if isinstance(on, str) else on
    if isinstance(names, list | tuple) and all(isinstance(each, str) for each in names):
        return {name: name for name in names}
    return {} if on is None else on


class RelatedData(Request):
    """A related table under its name."""

    name: Annotated[str, BeforeValidator(checked_name)]
    dataset_id: str | None = None
    """A form may send the table as the file `related.NAME` instead."""


class RelatedSource(RelatedData):
    """A related table to learn from."""

    on: Annotated[dict[str, str], BeforeValidator(_as_pairs), Field(max_length=10)] = {}
    """The name of the key column of both tables, or an object that maps the main table's column to
    this table's. The first may be in another related table. By default it is found."""
    time_column: str | None = None
    """When each row became known. By default it is the table's only column of dates, unless this
    is a look-up table. An empty text says that all its rows are always known."""


class RelatedForm(ReadOptions):
    """A form whose table may come with related ones, each as a file such as `related.orders`."""

    takes_related = True

    related: str | None = None
    """JSON text that names stored related tables: [{"name": "orders", "dataset_id": "…"}]."""


class StoredTables(Request):
    related: list[RelatedData] = Field([], max_length=MOST_RELATED_TABLES)
    """The related tables that the models need, unless each of the `rows` brings its own."""

    @property
    def related_ids(self) -> dict[str, str]:
        for each in (each for each in self.related if not each.dataset_id):
            raise without_data(each.name)
        return {each.name: each.dataset_id or "" for each in self.related}


def without_data(name: str) -> InvalidInput:
    message = (
        f"The related table {quoted(name)} was named and not sent. Give it a `dataset_id`. Or send "
        f"it in a form, as the file `related.{name}`."
    )
    return InvalidInput.at("/related", message)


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
