"""Dates with an optional time, encoded as days since 1970."""

from typing import TYPE_CHECKING

import numpy as np

from foldstack.arrays import Vector
from foldstack.columns.base import Quantity
from foldstack.tables.values import SECONDS_PER_DAY, parse_days

if TYPE_CHECKING:
    from foldstack.tables.cells import Cells


class Datetime(Quantity):
    name = broad_kind = "datetime"
    inputs = ("datetime",)
    hint = "An ISO 8601 date."
    fault = "not_a_datetime", "is not a date that reads one way only"

    @classmethod
    def parsed(cls, cells: "Cells") -> Vector:
        return cells.days

    def encode_cell(self, text: str) -> tuple[float] | None:
        return None if (days := parse_days(text)) is None else (days,)

    def typical_cell(self, values: Vector) -> str:
        moment = np.datetime64(round(values[len(values) // 2] * SECONDS_PER_DAY), "s")
        return str(moment).removesuffix("T00:00:00")
