"""Opening whatever a caller gives as a table."""

import os
from functools import lru_cache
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


def open_table(data: Data, arguments: Document, limits: Limits) -> Table:
    """The reading options are picked from the `arguments` of a public function."""
    given = {k: v for k in ReadOptions.model_fields if (v := arguments.get(k)) is not None}
    if (markers := given.get("missing_values")) is not None:
        several = isinstance(markers, list | tuple | set)
        given["missing_values"] = [cell_text(each) for each in (markers if several else [markers])]
    options = validated(ReadOptions, given)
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


def current_limits() -> Limits:
    """Read them again only when a variable has changed, since that takes longer than a row does."""
    return _limits(*(os.environ.get(f"FOLDSTACK_{name.upper()}") for name in Limits.model_fields))


@lru_cache(1)
def _limits(*variables: str | None) -> Limits:
    return Limits.read()
