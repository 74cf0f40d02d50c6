"""`Habits.standard` for a whole column at once."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from foldstack.data.parsing.notation import GROUPING, Habits, NumberNotation
from foldstack.data.parsing.values import NUMBER_PATTERN


def respell(column: pa.Array, habits: Habits) -> pa.Array:
    empty = pa.scalar("", column.type)
    if habits.missing_values:
        markers = pa.array(habits.missing_values, column.type)
        column = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), markers), empty, column)
    if isinstance(habits.notation, NumberNotation):
        column = _standard_numbers(column, habits.notation)
    elif habits.notation:
        encoded = pc.dictionary_encode(column)
        standard = map(habits.notation.standard, encoded.dictionary.to_pylist())
        column = pa.array(standard, column.type).take(encoded.indices)
    if habits.missing_numbers:
        gaps = pc.match_substring_regex(pc.utf8_trim_whitespace(column), habits.missing_numbers)
        column = pc.if_else(gaps, empty, column)
    return column


def replace_cells(column: pa.Array, synonyms: Mapping[str, str]) -> pa.Array:
    old, new = (pa.array(list(texts), column.type) for texts in (synonyms, synonyms.values()))
    return pc.coalesce(new.take(pc.index_in(pc.utf8_trim_whitespace(column), old)), column)


def _standard_numbers(column: pa.Array, notation: NumberNotation) -> pa.Array:
    text = pc.utf8_trim_whitespace(column)
    fits = pc.match_substring_regex(text, notation.pattern)
    if notation.spare_plain_numbers:
        fits = pc.and_not(fits, pc.match_substring_regex(text, f"^{NUMBER_PATTERN}$"))
    if notation.thousands:
        text = pc.replace_substring_regex(text, GROUPING[notation.thousands], "")
    return pc.if_else(fits, pc.replace_substring(text, notation.decimal, "."), column)
