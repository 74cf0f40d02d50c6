"""A whole column of text, read by the rules of `values` once per distinct cell."""

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldstack.arrays import Mask, Vector
from foldstack.tables import values


class Cells:
    """`distinct` holds each spelling once, and `index` points every row at its spelling."""

    def __init__(self, column: pa.Array) -> None:
        encoded = pc.dictionary_encode(column)
        self.distinct = pc.utf8_trim_whitespace(encoded.dictionary)
        self.index: NDArray[np.int32] = encoded.indices.to_numpy()

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        return np.bincount(self.index, minlength=len(self.distinct))

    @cached_property
    def filled(self) -> Mask:
        return pc.binary_length(self.distinct).to_numpy() > 0

    @cached_property
    def keys(self) -> list[str]:
        return [values.canonical(text) for text in self.distinct.to_pylist()]

    @cached_property
    def numbers(self) -> Vector:
        """Each spelling as a number, or NaN."""
        plain = self.matching(f"^{values.NUMBER_PATTERN}$")
        numbers = np.full(len(plain), np.nan)
        numbers[plain] = self.distinct.filter(plain).cast(pa.float64()).to_numpy()
        numbers[np.abs(numbers) > values.LARGEST_NUMBER] = np.nan
        exotic = self.matching(r"[$%)]|[[:^ascii:]]|,[0-9]{3}\.|\.[0-9]{3},")
        numbers[exotic] = np.array(list(map(values.parse_number, self.texts(exotic))), float)
        return numbers

    @cached_property
    def days(self) -> Vector:
        """Each spelling as a date, or NaN."""
        dated = self.matching(r"^\w{1,9}[-/. ]+\w{1,9}[-/., ]+[0-9]")
        days = np.full(len(dated), np.nan)
        days[dated] = np.array(list(map(values.parse_days, self.texts(dated))), float)
        return days

    def matching(self, pattern: str) -> Mask:
        return pc.match_substring_regex(self.distinct, pattern).to_numpy(zero_copy_only=False)

    def texts(self, chosen: Mask, most: int | None = None) -> list[str]:
        return self.distinct.filter(chosen)[:most].to_pylist()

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
