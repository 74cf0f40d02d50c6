"""Applying a `ColumnFormat` to a whole column at once."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from foldstack.data.arrow_types import TEXT, as_text
from foldstack.data.parsing.notation import GROUPING, ColumnFormat, NumberNotation
from foldstack.data.parsing.values import NUMBER_PATTERN


def normalise(column: pa.Array, column_format: ColumnFormat) -> pa.Array:
    if column.type != TEXT:  # It is in no notation, but may hold markers for missing values.
        if not column_format.missing_values:
            return column
        texts = normalise(as_text(column), ColumnFormat(column_format.missing_values))
        return pc.if_else(pc.equal(texts, ""), None, column)
    empty = pa.scalar("", TEXT)
    if column_format.missing_values:
        markers = pa.array(column_format.missing_values, column.type)
        column = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), markers), empty, column)
    if isinstance(column_format.notation, NumberNotation):
        column = _standard_numbers(column, column_format.notation)
    elif column_format.notation:
        encoded = pc.dictionary_encode(column)
        standard = map(column_format.notation.standard, encoded.dictionary.to_pylist())
        column = pa.array(standard, column.type).take(encoded.indices)
    if column_format.missing_numbers:
        is_missing = pc.match_substring_regex(
            pc.utf8_trim_whitespace(column), column_format.missing_numbers
        )
        column = pc.if_else(is_missing, empty, column)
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
