"""Data frames in memory: pandas, and whatever gives Arrow data, as Polars does."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.data.arrow_types import TEXT
from foldstack.data.parsing.values import cell_text
from foldstack.errors import UnreadableFile

_PLAIN_TYPES = {np.dtype(np.float64), np.dtype(np.int64)}
_FEW_ROWS = 50


def is_frame(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def as_arrow(frame: Any, periods_as_text: bool = False) -> pa.Table:
    """Convert a frame to an Arrow table, without its pandas index."""
    if not isinstance(frame, pd.DataFrame):
        return _from_a_stream(frame)
    if len(frame) > _FEW_ROWS:
        columns = [_from_pandas(column, periods_as_text) for _, column in frame.items()]
    else:  # Taking out a Series for each column would cost more than all the rest of a prediction.
        types = frame.dtypes.tolist()
        columns = [
            pa.array(cells.astype(type_))
            if type_ in _PLAIN_TYPES
            else _from_pandas(frame.iloc[:, at], periods_as_text)
            for at, (type_, cells) in enumerate(zip(types, frame.to_numpy(object).T, strict=True))
        ]
    return pa.table(columns, names=[str(name) for name in frame.columns.tolist()])


def _from_a_stream(frame: Any) -> pa.Table:
    # Arrow has no type for Polars' widest integers, whose text loses nothing.
    types = frame.schema.items() if hasattr(frame, "with_columns") else ()
    if wide := {name: str for name, type_ in types if str(type_) in ("Int128", "UInt128")}:
        frame = frame.cast(wide)
    try:
        return pa.table(frame)
    except pa.ArrowException as error:
        raise UnreadableFile(
            f"The frame has a column of a type that cannot be converted to Arrow: {error}."
        ) from None


def _from_pandas(column: pd.Series, periods_as_text: bool) -> pa.Array:
    if column.dtype in _PLAIN_TYPES:  # NaN may stay, so nothing need be searched for it.
        return pa.array(column.to_numpy())
    if isinstance(column.dtype, pd.PeriodDtype) and not periods_as_text:
        column = column.dt.start_time
    try:
        array = pa.array(column, from_pandas=True)
        # Arrow keeps periods and intervals as numbers, where their text is what the user sees.
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):
        pass  # Such as numbers among text, which Arrow has no type for.
    cells = column.astype(object).where(column.notna(), None)
    return pa.array((cell_text(c.item() if isinstance(c, np.generic) else c) for c in cells), TEXT)
