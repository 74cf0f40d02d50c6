"""Data frames in memory: pandas, and whatever gives Arrow data, as Polars does."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from foldstack.data.parquet_columns import TEXT
from foldstack.data.parsing.values import cell_text
from foldstack.data.readers.source import Source, rows_per_batch
from foldstack.data.readers.typed import from_arrow
from foldstack.schemas.datasets import ReadAs


def is_frame(value: object) -> bool:
    return hasattr(value, "__arrow_c_stream__") and hasattr(value, "columns")


def as_arrow(frame: Any) -> pa.Table:
    """A pandas index is no column."""
    if not isinstance(frame, pd.DataFrame):
        return pa.table(frame)
    columns = [_from_pandas(column) for _, column in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])


def read(table: pa.Table) -> Source:
    batches = table.to_batches(rows_per_batch(table.num_columns))
    return from_arrow(table.schema, batches, ReadAs(format="frame"))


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
