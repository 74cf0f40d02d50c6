"""A whole column of text, read by the rules of `values` once per distinct cell."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldstack.arrays import Mask, Vector
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parquet_columns import TEXT, in_one_chunk
from foldstack.data.parsing import values
from foldstack.data.parsing.unique_values import UniqueValues
from foldstack.threads import unlocked_cached_property

_CELLS_IN_A_BLOCK = 200_000


class Cells:
    """`distinct` holds each spelling once, and `index` points every row at its spelling."""

    def __init__(self, index: NDArray[np.int32], spellings: UniqueValues, own: slice) -> None:
        self.index, self._values, self._own = index, spellings, own
        self.distinct = spellings.texts[own]
        self.filled = spellings.filled[own]
        self.metadata = ColumnMetadata()

    @classmethod
    def of_each(cls, columns: Iterable[pa.Array], row_count: int) -> Iterator["Cells"]:
        remaining = iter(columns)
        while block := list(islice(remaining, columns_in_a_block(row_count))):
            encoded = [column.dictionary_encode() for column in block]
            texts = [each.dictionary.cast(TEXT) for each in encoded]
            spellings = UniqueValues(in_one_chunk(pa.chunked_array(texts)))
            bounds = pairwise([0, *accumulate(len(each.dictionary) for each in encoded)])
            for each, (start, stop) in zip(encoded, bounds, strict=True):
                yield cls(each.indices.to_numpy(), spellings, slice(start, stop))

    @classmethod
    def of(cls, texts: list[str]) -> "Cells":
        return next(cls.of_each([pa.array(texts, TEXT)], len(texts)))

    @classmethod
    def as_they_come(cls, column: pa.Array) -> "Cells":
        """Unless the column is a dictionary already, each row has a spelling of its own."""
        if pa.types.is_dictionary(column.type):
            return next(cls.of_each([column], len(column)))
        return cls(np.arange(len(column), dtype=np.int32), UniqueValues(column), slice(None))

    @unlocked_cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.index, minlength=len(self.distinct))

    @unlocked_cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Of each spelling, in bytes."""
        return pc.binary_length(self.distinct).to_numpy()

    @unlocked_cached_property
    def keys(self) -> list[str]:
        return [values.canonical(text) for text in self.distinct.to_pylist()]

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
