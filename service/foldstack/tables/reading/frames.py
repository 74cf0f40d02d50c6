"""Data frames in memory: pandas, and whatever gives Arrow data, as Polars does."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.contracts.datasets import ReadAs
from foldstack.errors import InvalidInput, quoted
from foldstack.tables.reading.source import CELLS_PER_BATCH, Source
from foldstack.tables.reading.typed import as_text
from foldstack.tables.table import TEXT
from foldstack.tables.values import cell_text


def is_frame(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def as_arrow(frame: Any) -> pa.Table:
    """A pandas index is no column."""
    if not isinstance(frame, pd.DataFrame):
        return pa.table(frame)
    columns = [_from_pandas(column) for _, column in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def read(table: pa.Table) -> Source:
    names = table.column_names
    batches = (
        [_as_text(name, column) for name, column in zip(names, batch.columns, strict=True)]
        for batch in table.to_batches(max(64, CELLS_PER_BATCH // max(1, len(names))))
        if batch.num_rows
    )
    return Source(names, batches, ReadAs(format="frame"))


def _from_pandas(column: pd.Series) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True)
        # Arrow keeps periods and intervals as numbers, where their text is what the user sees.
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except (pa.ArrowException, TypeError, OverflowError):
        pass  # Such as numbers among text, which Arrow has no type for.
    cells = column.astype(object).where(column.notna(), None)
    return pa.array((cell_text(c.item() if isinstance(c, np.generic) else c) for c in cells), TEXT)


def _as_text(name: str, column: pa.Array) -> pa.Array:
    try:
        return as_text(column)
    except pa.ArrowException as error:
        raise InvalidInput(
            f"The column {quoted(name)} holds what is not a value ({error}). Leave it out."
        ) from None
