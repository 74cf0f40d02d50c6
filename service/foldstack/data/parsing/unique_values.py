"""Parsing many texts at once by the rules of `values` and `dates`, in Arrow where possible."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Mask, Vector
from foldstack.data.parsing import dates, values
from foldstack.threads import unlocked_cached_property

_FEWEST_TEXTS_FOR_SHAPES = 2000
_TREATS_DIGITS_ALIKE = re.compile(r"[01]-9|\{[0-9,]+\}")
_TOKEN = re.compile(r"\\.|\{[0-9,]+\}|(\[(?:\\.|[^]\\])*\]|[2-9])")
"""An escape or a count, which stays as it is, or else a character class or a digit."""
_CURRENCY = f"[{values.CURRENCY_SIGNS}]"
_PLAIN_AMOUNT = f"^(?:{_CURRENCY} ?{values.NUMBER_PATTERN}|{values.NUMBER_PATTERN} ?{_CURRENCY})$"
_ISO_ZONE = "(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)$"
_ZONED_ISO = f"^{dates.ISO_DAY}{dates.ISO_CLOCK}{_ISO_ZONE}"
_MICROSECONDS = 1e6


class UniqueValues:
    """The distinct values of one or more text columns, with the cached results of parsing them.

    A call into Arrow costs as much as a thousand cells do, so short columns share their calls.
    """

    def __init__(self, texts: pa.Array) -> None:
        self.values, self.texts = texts, pc.utf8_trim_whitespace(texts)
        self._matches: dict[str, Mask] = {}

    def matching(self, pattern: str) -> Mask:
        if pattern not in self._matches:
            self._matches[pattern] = self._among(np.ones(len(self.texts), bool), pattern)
        return self._matches[pattern]

    @unlocked_cached_property
    def _shapes(self) -> pa.DictionaryArray:
        """The texts with each digit but 0 turned into 1. A million numbers or dates have few."""
        texts = self.texts
        validity, offsets, content = texts.buffers()
        characters = np.frombuffer(content, np.uint8)
        shaped = characters - np.uint8(ord("1"))
        shaped *= shaped < 9
        np.subtract(characters, shaped, out=shaped)
        buffers = [validity, offsets, pa.py_buffer(shaped)]
        shapes = pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
        return shapes.dictionary_encode()

    @unlocked_cached_property
    def filled(self) -> Mask:
        return pc.binary_length(self.texts).to_numpy() > 0

    @unlocked_cached_property
    def numbers(self) -> Vector:
        plain, amounts = self.matching(f"^{values.NUMBER_PATTERN}$"), self.matching(_PLAIN_AMOUNT)
        numbers = np.full(len(plain), np.nan)
        numbers[plain] = self._chosen(plain).cast(pa.float64()).to_numpy()
        bare = pc.utf8_trim(self._chosen(amounts), f"{values.CURRENCY_SIGNS} ")
        numbers[amounts] = bare.cast(pa.float64()).to_numpy()
        numbers[np.abs(numbers) > values.LARGEST_NUMBER] = np.nan
        exotic = self.matching(r"[$%)]|[[:^ascii:]]|,[0-9]{3}\.|\.[0-9]{3},") & ~amounts
        numbers[exotic] = self._parsed(exotic, values.parse_number)
        return numbers

    @unlocked_cached_property
    def days(self) -> Vector:
        days = self._iso_days(None)
        others = np.isnan(days) & ~self.matching(f"^{values.NUMBER_PATTERN}$")
        dated = self.matching(r"^\w{1,9}[-/. ]+\w{1,9}[-/., ]+[0-9]") & others
        dated |= self._among(others, dates.EXPORTED_DATE)
        days[dated] = self._parsed(dated, dates.parse_exported_days)
        days[self._among(~np.isnan(days), dates.NO_DATE)] = np.nan
        return days

    @unlocked_cached_property
    def utc_days(self) -> Vector:
        days = self._iso_days("UTC")
        days[self._among(~np.isnan(days), dates.NO_DATE)] = np.nan
        return days

    def _iso_days(self, zone: str | None) -> Vector:
        """Read the ISO dates by the clocks of a zone, or else each by its own."""
        days = np.full(len(self.texts), np.nan)
        naive, zoned = self.matching(dates.NAIVE_ISO), self.matching(_ZONED_ISO)
        zoned = zoned & ~self._among(zoned, dates.SPAN)
        clocks = self._chosen(zoned)
        clocks = clocks if zone else pc.replace_substring_regex(clocks, _ISO_ZONE, "")
        for iso, texts, own in ((naive, self._chosen(naive), None), (zoned, clocks, zone)):
            with suppress(pa.ArrowInvalid):  # One impossible date leaves them all to the parser.
                ticks = texts.cast(pa.timestamp("us", own)).cast(pa.int64()).to_numpy()
                days[iso] = ticks / _MICROSECONDS / dates.SECONDS_PER_DAY
        return days

    def _chosen(self, chosen: Mask) -> pa.Array:
        if not chosen.any():
            return self.texts[:0]
        return self.texts if chosen.all() else self.texts.filter(chosen)

    def _among(self, chosen: Mask, pattern: str) -> Mask:
        """Mark the chosen texts that match. Only those that their shapes leave open are read."""
        if len(self.texts) >= _FEWEST_TEXTS_FOR_SHAPES and chosen.any():
            if not _tells_digits_apart(pattern):
                return chosen & self._of_shape(pattern)
            chosen = chosen & self._of_shape(_for_shapes(pattern))
        matches = chosen.copy()
        matches[chosen] = _matching(self._chosen(chosen), pattern)
        return matches

    def _of_shape(self, pattern: str) -> Mask:
        matches = _matching(self._shapes.dictionary, pattern)
        if matches.all() or not matches.any():
            return np.full(len(self.texts), matches[0])
        return matches.take(self._shapes.indices.to_numpy())

    def _parsed(self, chosen: Mask, parse: Callable[[str], float | None]) -> Vector:
        return np.array(list(map(parse, self._chosen(chosen).to_pylist())), float)


def _tells_digits_apart(pattern: str) -> bool:
    return bool(re.search("[1-9]", _TREATS_DIGITS_ALIKE.sub("", pattern)))


def _for_shapes(pattern: str) -> str:
    """Widen a pattern, so that it matches the shape of every text that it matches."""

    def widened(token: re.Match[str]) -> str:
        return f"(?:{token[0]}|1)" if re.search("[1-9]", token[1] or "") else token[0]

    return _TOKEN.sub(widened, pattern)


def _matching(texts: pa.Array, pattern: str) -> Mask:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
