"""The cells of a whole column. If they are text, each distinct value is parsed once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldstack.arrays import Mask, Vector
from foldstack.data.arrow_types import TEXT, as_floats, as_text, is_date, is_number, is_typed
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parsing.dates import SECONDS_PER_DAY, ZONED, parse_exported_days
from foldstack.data.parsing.notation import NumberNotation
from foldstack.data.parsing.unique_values import UniqueValues
from foldstack.data.parsing.values import LARGEST_NUMBER, canonical
from foldstack.data.storage import in_one_chunk
from foldstack.threads import unlocked_cached_property

_CELLS_IN_A_BLOCK = 200_000
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# From 1900 to 9998. Beyond these days lie the dates that stand for no date.
_ORDINARY_DAYS = -25_560, 2_932_000


class Cells:
    """A dictionary-encoded column: `values` are distinct, and `index` has each row's position."""

    is_typed = False
    seconds: Vector | None = None
    """The distinct values in seconds, if their type is a duration."""
    zone: str | None = None
    """The time zone, if their type has one."""

    def __init__(
        self, index: NDArray[np.int32], parsed: UniqueValues, own: slice = slice(None)
    ) -> None:
        self.index, self._parsed, self._own = index, parsed, own
        self.values, self.filled = parsed.values[own], parsed.filled[own]
        self.metadata = ColumnMetadata()

    @classmethod
    def of_each(cls, columns: Iterable[pa.Array], row_count: int) -> Iterator["Cells"]:
        """Yield the cells of each column. Short text columns are parsed together."""
        remaining = iter(columns)
        while block := list(islice(remaining, columns_in_a_block(row_count))):
            encoded = [pc.dictionary_encode(column, "encode") for column in block]
            texts = [e.dictionary.cast(TEXT) for e in encoded if not is_typed(e.dictionary.type)]
            shared, stop = UniqueValues(in_one_chunk(pa.chunked_array(texts, TEXT))), 0
            for each in encoded:
                if is_typed(each.dictionary.type):
                    yield TypedCells(each.indices.to_numpy(), each.dictionary)
                else:
                    start, stop = stop, stop + len(each.dictionary)
                    yield cls(each.indices.to_numpy(), shared, slice(start, stop))

    @classmethod
    def of(cls, texts: list[str]) -> "Cells":
        return next(cls.of_each([pa.array(texts, TEXT)], len(texts)))

    @classmethod
    def as_they_come(cls, column: pa.Array) -> "Cells":
        """Wrap a column. Plain text is not deduplicated, so each row gets a value of its own."""
        if column.type != TEXT:
            return next(cls.of_each([column], len(column)))
        return cls(np.arange(len(column), dtype=np.int32), UniqueValues(column))

    @unlocked_cached_property
    def distinct(self) -> pa.Array:
        """The distinct values as trimmed text."""
        return self._parsed.texts[self._own]

    @unlocked_cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.index, minlength=len(self.filled))

    @unlocked_cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The length of each distinct value in bytes."""
        return pc.binary_length(self.distinct).to_numpy()

    @unlocked_cached_property
    def keys(self) -> list[str]:
        return [canonical(text) for text in self.distinct.to_pylist()]

    @unlocked_cached_property
    def numbers(self) -> Vector:
        """Each distinct value as a number, or NaN."""
        return self._parsed.numbers[self._own]

    @unlocked_cached_property
    def days(self) -> Vector:
        """Each distinct value as days since 1970 by its own clock, or NaN."""
        return self._parsed.days[self._own]

    @property
    def utc_days(self) -> Vector:
        """Return `days` in UTC, but NaN for whatever is not a typed date or an ISO one."""
        return self._parsed.utc_days[self._own]

    def matching(self, pattern: str) -> Mask:
        return self._parsed.matching(pattern)[self._own]

    def texts(self, chosen: Mask, most: int | None = None) -> list[str]:
        return self.distinct.filter(chosen)[:most].to_pylist() if chosen.any() else []

    def sample(self, most: int) -> list[str]:
        """Return up to `most` distinct non-missing values, spread over the whole column."""
        filled = np.flatnonzero(self.filled)
        return self.distinct.take(filled[:: 1 + len(filled) // most]).to_pylist()

    def parsed(self, chosen: Mask, parse: Callable[[str], float | None]) -> Vector:
        """Parse the chosen distinct values as numbers, and return NaN for the rest."""
        numbers = np.full(len(chosen), np.nan)
        numbers[chosen] = np.array(list(map(parse, self.texts(chosen))), float)
        return numbers

    def days_in(self, zone: str) -> Vector:
        """Return `days` by the clocks of a zone, or NaN for a value that names no zone itself."""
        zoned = self.matching(ZONED) & ~np.isnan(self.days)
        in_utc = self.parsed(zoned, partial(parse_exported_days, local=False))
        ticks = np.nan_to_num(in_utc * SECONDS_PER_DAY * 1e3).round().astype(np.int64)
        moments = pa.array(ticks, pa.timestamp("ms", "UTC"), mask=np.isnan(in_utc))
        return TypedCells(self.index, moments).days_in(zone)

    def as_written(self) -> "Cells":
        """Return the cells with the marks that were taken for those of numbers, as in `1,3`."""
        notation = self.metadata.column_format.notation
        if self.is_typed or not isinstance(notation, NumberNotation):
            return self
        texts = [notation.written(text or "") for text in self.distinct.to_pylist()]
        return Cells(self.index, UniqueValues(pa.array(texts, TEXT)))

    def tally(self) -> Counter[str]:
        """Count the rows of each non-missing value, under its canonical form."""
        tally: Counter[str] = Counter()
        for key, count in zip(self.keys, self.counts.tolist(), strict=True):
            tally[key] += count
        del tally[""]
        return tally


class TypedCells(Cells):
    """A column of numbers, booleans, dates or durations. It is turned into text only on demand."""

    is_typed = True

    def __init__(self, index: NDArray[np.int32], values: pa.Array) -> None:
        self.index, self.values, self.metadata = index, values, ColumnMetadata()
        self.filled = ~pc.is_null(values, nan_is_null=True).to_numpy(zero_copy_only=False)
        self.zone = getattr(values.type, "tz", None)
        if pa.types.is_duration(values.type):
            self.seconds = as_floats(values.cast(pa.int64())) / _TICKS_PER_SECOND[values.type.unit]

    @unlocked_cached_property
    def distinct(self) -> pa.Array:
        return as_text(self.values)

    def matching(self, pattern: str) -> Mask:
        """Match nothing, since patterns are only for parsing text."""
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
        return self._by_the_clocks_of(self.zone)

    @property
    def utc_days(self) -> Vector:
        if not self.zone:
            return self.days
        days = self.days_in("UTC")  # Beyond the ordinary days it would be by the zone's own clock.
        return np.where(
            (_ORDINARY_DAYS[0] + 1 < days) & (days < _ORDINARY_DAYS[1] - 1), days, np.nan
        )

    def days_in(self, zone: str) -> Vector:
        return self._by_the_clocks_of(zone) if self.zone else np.full(len(self.values), np.nan)

    def _by_the_clocks_of(self, zone: str | None) -> Vector:
        local = self.values
        if zone:
            local = pc.local_timestamp(local.cast(pa.timestamp(local.type.unit, zone)))
        moments = local.to_numpy(zero_copy_only=False).astype("datetime64[us]")
        days = np.where(self.filled, moments.astype(np.int64) / 1e6 / SECONDS_PER_DAY, np.nan)
        if (odd := (days < _ORDINARY_DAYS[0]) | (days > _ORDINARY_DAYS[1])).any():
            days[odd] = UniqueValues(as_text(self.values.filter(odd))).days
        return days


def columns_in_a_block(row_count: int) -> int:
    return max(1, _CELLS_IN_A_BLOCK // max(row_count, 1))
