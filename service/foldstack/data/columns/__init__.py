"""The kinds of column, a file for each, and encoding rows and tables by them."""

from typing import Final

from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.duration import Duration
from foldstack.data.columns.item_list import ItemList
from foldstack.data.columns.number import Number
from foldstack.data.columns.text import Text
from foldstack.data.columns.time_of_day import TimeOfDay
from foldstack.data.columns.vector import Vector
from foldstack.schemas.models import ModelColumn

_IN_ORDER: list[type[ColumnKind]] = [
    Number,
    Datetime,
    TimeOfDay,
    Duration,
    Vector,
    ItemList,
    Text,
    Category,
]
KINDS = {kind.name: kind for kind in _IN_ORDER}
"""A column is of the first kind that recognises it. Anything will do for a category."""

IGNORED: Final = "ignored"


def kind_of(column: ModelColumn) -> ColumnKind:
    return KINDS[column.kind](column)
