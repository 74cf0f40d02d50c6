"""Reading whatever a caller gives as a table."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial

from foldstack.data.readers import frames, read_file, read_frame, read_related
from foldstack.data.table import Table
from foldstack.interface.arguments import read_options
from foldstack.schemas.base import Document
from foldstack.schemas.datasets import ReadOptions
from foldstack.settings import Limits
from foldstack.sources.opening import Data, opened


def open_table(
    data: Data, arguments: Document, limits: Limits, related: Mapping[str, Data] = {}
) -> Table:
    """Read the table, with the reading options among a public function's `arguments`."""
    options = read_options(arguments)
    table = _read(data, options, limits)
    table.related = open_related(related, options, limits) if related else {}
    return table


def open_related(
    related: Mapping[str, Data], options: ReadOptions, limits: Limits
) -> dict[str, Table]:
    return read_related(related, partial(_read, options=options.for_related, limits=limits))


def _read(data: Data, options: ReadOptions, limits: Limits) -> Table:
    if frames.is_frame(data):
        return read_frame(frames.as_arrow(data), options, limits)
    with opened(data, limits.max_upload_bytes) as file:
        return read_file(file.content, options, limits)


def fetched(data: Data, limits: Limits) -> AbstractContextManager[Data]:
    """Give the table in a form that can be read twice: a frame as it is, and else a file."""
    return nullcontext(data) if frames.is_frame(data) else opened(data, limits.max_upload_bytes)


def current_limits() -> Limits:
    """Return the limits. They are cached, since reading them is slower than predicting a row."""
    return _limits(*(os.environ.get(f"FOLDSTACK_{name.upper()}") for name in Limits.model_fields))


@lru_cache(1)
def _limits(*variables: str | None) -> Limits:
    return Limits.read()
