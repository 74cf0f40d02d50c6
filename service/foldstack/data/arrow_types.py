"""The Arrow types that a table's columns have: text, or one whose cells need no parsing."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Vector
from foldstack.data.parsing.values import UNIT_SPACE, cell_text

TEXT = pa.large_string()
"""In a text column a missing value is the empty string. In any other it is null or NaN."""


def is_number(type_: pa.DataType) -> bool:
    return pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)


def is_date(type_: pa.DataType) -> bool:
    return pa.types.is_timestamp(type_) or pa.types.is_date(type_)


def is_typed(type_: pa.DataType) -> bool:
    return (
        is_number(type_)
        or is_date(type_)
        or pa.types.is_boolean(type_)
        or pa.types.is_duration(type_)
    )


def as_column(array: pa.Array) -> pa.Array:
    """Keep numbers, booleans, dates and durations as they are, and convert the rest to text."""
    if is_typed(array.type) and not pa.types.is_float16(array.type):
        return array
    if pa.types.is_dictionary(array.type):
        values = as_column(array.dictionary).take(array.indices)
        return values.fill_null("") if values.type == TEXT else values
    if getattr(array.type, "extension_name", None) == "pandas.period":
        return pa.array(array.to_pandas().dt.start_time)
    if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return pa.array((cell_text(_plain(cell, array.type)) for cell in array.to_pylist()), TEXT)
    return array.cast(pa.float32()) if pa.types.is_float16(array.type) else as_text(array)


def _plain(cell: Any, type_: pa.DataType) -> Any:
    """Turn a map's pairs into an object, and a float32 into the number that it shows."""
    if cell is None:
        return None
    if pa.types.is_map(type_):
        return {cell_text(key): _plain(item, type_.item_type) for key, item in cell}
    if pa.types.is_struct(type_):
        return {field.name: _plain(cell[field.name], field.type) for field in type_}
    if isinstance(cell, list) and getattr(type_, "value_type", None) == pa.float32():
        return [None if each is None else float(str(np.float32(each))) for each in cell]
    return cell


def as_text(column: pa.Array) -> pa.Array:
    """Convert a column to the text that a CSV file would hold."""
    if pa.types.is_duration(column.type):
        unit, space = (pa.scalar(text, TEXT) for text in (column.type.unit, UNIT_SPACE))
        return pc.binary_join_element_wise(column.cast(TEXT), unit, space).fill_null("")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    return column.cast(TEXT).fill_null("")


def as_floats(numbers: pa.Array) -> Vector:
    """Convert to float64. A float32 or a decimal goes through its text, so that 0.1 stays 0.1."""
    if numbers.type != pa.float64() and not pa.types.is_integer(numbers.type):
        numbers = numbers.cast(TEXT)
    return numbers.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def no_cells(row_count: int, type_: pa.DataType = TEXT) -> pa.Array:
    return pa.repeat(pa.scalar("" if type_ == TEXT else None, type_), row_count)
