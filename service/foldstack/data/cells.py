"""A whole column. If it is text, each distinct cell is parsed once."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldstack.arrays import Mask, Vector
from foldstack.data.arrow_types import TEXT, is_typed
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parsing.unique_values import UniqueValues
from foldstack.data.parsing.values import canonical
from foldstack.data.storage import in_one_chunk
from foldstack.data.typed_values import TypedValues
from foldstack.threads import unlocked_cached_property

_CELLS_IN_A_BLOCK = 200_000


class Cells:
    """`values` holds each distinct cell once, and `index` points every row at its cell."""

    def __init__(
        self, index: NDArray[np.int32], values: UniqueValues | TypedValues, own: slice = slice(None)
    ) -> None:
        self.index, self._values, self._own = index, values, own
        self.values, self.filled = values.values[own], values.filled[own]
        self.is_typed = isinstance(values, TypedValues)
        self.metadata = ColumnMetadata()

    @classmethod
    def of_each(cls, columns: Iterable[pa.Array], row_count: int) -> Iterator["Cells"]:
        """Short columns of text are parsed together."""
        remaining = iter(columns)
        while block := list(islice(remaining, columns_in_a_block(row_count))):
            encoded = [pc.dictionary_encode(column, "encode") for column in block]
            texts = [e.dictionary.cast(TEXT) for e in encoded if not is_typed(e.dictionary.type)]
            shared, stop = UniqueValues(in_one_chunk(pa.chunked_array(texts, TEXT))), 0
            for each in encoded:
                if is_typed(each.dictionary.type):
                    yield cls(each.indices.to_numpy(), TypedValues(each.dictionary))
                else:
                    yield cls(
                        each.indices.to_numpy(),
                        shared,
                        slice(stop, stop := stop + len(each.dictionary)),
                    )

    @classmethod
    def of(cls, texts: list[str]) -> "Cells":
        return next(cls.of_each([pa.array(texts, TEXT)], len(texts)))

    @classmethod
    def as_they_come(cls, column: pa.Array) -> "Cells":
        """Unless the column is a dictionary already, each row has a spelling of its own."""
        if column.type != TEXT:
            return next(cls.of_each([column], len(column)))
        return cls(np.arange(len(column), dtype=np.int32), UniqueValues(column))

    @property
    def distinct(self) -> pa.Array:
        """The distinct cells as trimmed text."""
        return self._values.texts[self._own]

    @property
    def seconds(self) -> Vector | None:
        """The distinct cells, if their type is a duration."""
        own = self._values
        return (
            own.seconds
            if isinstance(own, TypedValues) and pa.types.is_duration(own.values.type)
            else None
        )

    @unlocked_cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.index, minlength=len(self.filled))

    @unlocked_cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The length of each distinct cell in bytes."""
        return pc.binary_length(self.distinct).to_numpy()

    @unlocked_cached_property
    def keys(self) -> list[str]:
        return [canonical(text) for text in self.distinct.to_pylist()]

    @property
    def numbers(self) -> Vector:
        """Each spelling as a number, or NaN."""
        return self._values.numbers[self._own]

    @property
    def days(self) -> Vector:
        """Each spelling as a date, or NaN."""
        return self._values.days[self._own]

    def matching(self, pattern: str) -> Mask:
        return self._values.matching(pattern)[self._own]

    def equal_to(self, text: str) -> Mask:
        return pc.equal(self.distinct, text).to_numpy(zero_copy_only=False)

    def texts(self, chosen: Mask, most: int | None = None) -> list[str]:
        return self.distinct.filter(chosen)[:most].to_pylist() if chosen.any() else []

    def sample(self, most: int) -> list[str]:
        """Distinct filled cells from all through the column."""
        filled = np.flatnonzero(self.filled)
        return self.distinct.take(filled[:: 1 + len(filled) // most]).to_pylist()

    def parsed(self, chosen: Mask, parse: Callable[[str], float | None]) -> Vector:
        """Each chosen spelling's amount. NaN for the rest."""
        amounts = np.full(len(chosen), np.nan)
        amounts[chosen] = np.array(list(map(parse, self.texts(chosen))), float)
        return amounts

    def tally(self) -> Counter[str]:
        """How many rows hold each value, under its canonical spelling."""
        tally: Counter[str] = Counter()
        for key, count in zip(self.keys, self.counts.tolist(), strict=True):
            tally[key] += count
        del tally[""]
        return tally

    def codes(self, known: dict[str, int], unknown: float) -> Vector:
        """Each spelling's position among the known values. NaN if it is empty."""
        return np.array([known.get(key, unknown) if key else np.nan for key in self.keys], float)


def columns_in_a_block(row_count: int) -> int:
    return max(1, _CELLS_IN_A_BLOCK // row_count)
