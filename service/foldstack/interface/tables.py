"""Opening whatever a caller gives as a table."""

import os
from pathlib import Path
from typing import Any

from foldstack.data.parsing.values import cell_text
from foldstack.data.readers import frames, read_file, read_frame
from foldstack.data.table import Table
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document, validated
from foldstack.schemas.datasets import ReadOptions
from foldstack.settings import Limits

Data = Any
"""A pandas, Polars or Arrow frame, or the path of a file."""


def open_table(data: Data, reading: Document, limits: Limits) -> Table:
    if markers := reading.get("missing_values"):
        several = isinstance(markers, list | tuple | set)
        texts = [cell_text(marker) for marker in (markers if several else [markers])]
        reading = reading | {"missing_values": texts}
    options = validated(ReadOptions, reading)
    if isinstance(data, str | os.PathLike):
        with Path(data).expanduser().open("rb") as file:
            return read_file(file, options, limits)
    if frames.is_frame(data):
        return read_frame(frames.as_arrow(data), options, limits)
    raise InvalidInput(
        f"The table must be a pandas or Polars DataFrame or the path of a file, not a "
        f"{type(data).__name__}. Make one with pandas.DataFrame(…), or with .collect() if it is "
        "lazy. For NumPy arrays there is foldstack.sklearn."
    )
