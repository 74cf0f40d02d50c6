"""A whole column of text, read by the rules of `values` once per distinct cell."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldstack.arrays import Mask, Vector
from foldstack.tables import values

_CELLS_IN_A_BLOCK = 50_000


class Spellings:
    """The distinct cells of one column or of several, with what has been worked out about them.

    A call into Arrow costs as much as a thousand cells do, so short columns share their calls.
    """

    def __init__(self, texts: pa.Array) -> None:
        self.texts = pc.utf8_trim_whitespace(texts)
        self._matches: dict[str, Mask] = {}

    def matching(self, pattern: str) -> Mask:
        if pattern not in self._matches:
            matches = pc.match_substring_regex(self.texts, pattern)
            self._matches[pattern] = matches.to_numpy(zero_copy_only=False)
        return self._matches[pattern]

    @cached_property
    def filled(self) -> Mask:
        return pc.binary_length(self.texts).to_numpy() > 0

    @cached_property
    def numbers(self) -> Vector:
        plain = self.matching(f"^{values.NUMBER_PATTERN}$")
        numbers = np.full(len(plain), np.nan)
        numbers[plain] = self.texts.filter(plain).cast(pa.float64()).to_numpy()
        numbers[np.abs(numbers) > values.LARGEST_NUMBER] = np.nan
        exotic = self.matching(r"[$%)]|[[:^ascii:]]|,[0-9]{3}\.|\.[0-9]{3},")
        numbers[exotic] = self._parsed(exotic, values.parse_number)
        return numbers

    @cached_property
    def days(self) -> Vector:
        dated = self.matching(r"^\w{1,9}[-/. ]+\w{1,9}[-/., ]+[0-9]")
        days = np.full(len(dated), np.nan)
        days[dated] = self._parsed(dated, values.parse_days)
        return days

    def _parsed(self, chosen: Mask, parse: Callable[[str], float | None]) -> Vector:
        return np.array(list(map(parse, self.texts.filter(chosen).to_pylist())), float)


class Cells:
    """`distinct` holds each spelling once, and `index` points every row at its spelling."""

    def __init__(self, index: NDArray[np.int32], spellings: Spellings, own: slice) -> None:
        self.index, self._spellings, self._own = index, spellings, own
        self.distinct = spellings.texts[own]
        self.filled = spellings.filled[own]

    @classmethod
    def of_each(cls, columns: Iterable[pa.Array], row_count: int) -> Iterator["Cells"]:
        remaining = iter(columns)
        while block := list(islice(remaining, columns_in_a_block(row_count))):
            encoded = [column.dictionary_encode() for column in block]
            spellings = Spellings(pa.concat_arrays([each.dictionary for each in encoded]))
            bounds = pairwise([0, *accumulate(len(each.dictionary) for each in encoded)])
            for each, (start, stop) in zip(encoded, bounds, strict=True):
                yield cls(each.indices.to_numpy(), spellings, slice(start, stop))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.index, minlength=len(self.distinct))

    @cached_property
    def keys(self) -> list[str]:
        return [values.canonical(text) for text in self.distinct.to_pylist()]

    @property
    def numbers(self) -> Vector:
        """Each spelling as a number, or NaN."""
        return self._spellings.numbers[self._own]

    @property
    def days(self) -> Vector:
        """Each spelling as a date, or NaN."""
        return self._spellings.days[self._own]

    def matching(self, pattern: str) -> Mask:
        return self._spellings.matching(pattern)[self._own]

    def texts(self, chosen: Mask, most: int | None = None) -> list[str]:
        return self.distinct.filter(chosen)[:most].to_pylist() if chosen.any() else []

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
