"""The kinds of column, a file for each, and encoding rows and tables by them."""

from typing import Final

from foldstack.columns.base import ColumnKind
from foldstack.columns.category import Category
from foldstack.columns.datetime import Datetime
from foldstack.columns.duration import Duration
from foldstack.columns.item_list import ItemList
from foldstack.columns.number import Number
from foldstack.columns.text import Text
from foldstack.columns.time_of_day import TimeOfDay
from foldstack.contracts.models import ModelColumn

_IN_ORDER: list[type[ColumnKind]] = [
    Number,
    Datetime,
    TimeOfDay,
    Duration,
    ItemList,
    Text,
    Category,
]
KINDS = {kind.name: kind for kind in _IN_ORDER}
"""A column is of the first kind that recognises it. Anything will do for a category."""

IGNORED: Final = "ignored"


def kind_of(column: ModelColumn) -> ColumnKind:
    return KINDS[column.holds or column.kind](column)
