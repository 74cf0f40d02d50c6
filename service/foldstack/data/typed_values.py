"""The distinct values of a column that has a type. They are spelt as text only on demand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Mask, Vector
from foldstack.data.arrow_types import as_floats, as_text, is_date, is_number
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.data.parsing.unique_values import UniqueValues
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.threads import unlocked_cached_property

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# From 1900 to 9998. Beyond these days lie the dates that stand for no date.
_ORDINARY_DAYS = -25_560, 2_932_000


class TypedValues:
    """It answers as `UniqueValues` does for text."""

    def __init__(self, values: pa.Array) -> None:
        self.values = values

    @unlocked_cached_property
    def texts(self) -> pa.Array:
        return as_text(self.values)

    @unlocked_cached_property
    def filled(self) -> Mask:
        return ~pc.is_null(self.values, nan_is_null=True).to_numpy(zero_copy_only=False)

    def matching(self, pattern: str) -> Mask:
        """Patterns are for parsing, so only text matches them."""
        return np.zeros(len(self.values), bool)

    @unlocked_cached_property
    def numbers(self) -> Vector:
        if not is_number(self.values.type):
            return np.full(len(self.values), np.nan)
        numbers = as_floats(self.values)
        return np.where(np.abs(numbers) <= LARGEST_NUMBER, numbers, np.nan)

    @unlocked_cached_property
    def days(self) -> Vector:
        if not is_date(self.values.type):
            return np.full(len(self.values), np.nan)
        moments = self.values.to_numpy(zero_copy_only=False).astype("datetime64[us]")
        days = np.where(self.filled, moments.astype(np.int64) / 1e6 / SECONDS_PER_DAY, np.nan)
        if (odd := (days < _ORDINARY_DAYS[0]) | (days > _ORDINARY_DAYS[1])).any():
            days[odd] = UniqueValues(as_text(self.values.filter(odd))).days
        return days

    @property
    def seconds(self) -> Vector:
        """The values of a column of durations."""
        return as_floats(self.values.cast(pa.int64())) / _TICKS_PER_SECOND[self.values.type.unit]
