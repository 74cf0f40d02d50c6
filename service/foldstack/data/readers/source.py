"""The header and the batches of columns that each format's reader returns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from foldstack.data.arrow_types import TEXT
from foldstack.data.metadata import ColumnMetadata
from foldstack.data.parsing.values import tidy
from foldstack.errors import InvalidInput, TooLarge, quoted
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadAs
from foldstack.settings import Limits

_CELLS_PER_BATCH, _FEWEST_ROWS_PER_BATCH = 60_000, 64


@dataclass
class Source:
    header: list[str]
    batches: Iterator[list[pa.Array]]
    read_as: ReadAs
    warnings: list[Notice] = field(default_factory=list)
    """These are complete only once the batches have been consumed."""
    metadata: dict[int, ColumnMetadata] = field(default_factory=dict)
    """What the format declares about columns, by position. It too is complete only then."""


def rows_per_batch(width: int) -> int:
    return max(_FEWEST_ROWS_PER_BATCH, _CELLS_PER_BATCH // max(1, width))


def to_batches(rows: Iterable[Sequence[str]], width: int) -> Iterator[list[pa.Array]]:
    remaining = iter(rows)
    size = rows_per_batch(width)
    while cells := list(chain.from_iterable(islice(remaining, size))):
        flat = pa.array(cells, TEXT)
        yield [flat.take(np.arange(column, len(cells), width)) for column in range(width)]


def check_width(width: int, limits: Limits) -> None:
    if not width:
        raise InvalidInput("The table is empty: it has no columns.")
    if width > limits.max_columns:
        raise InvalidInput(
            f"The table has {width} columns or more, and the limit is {limits.max_columns}. Raise "
            "`FOLDSTACK_MAX_COLUMNS` to allow more."
        )


def column_names(source: Source, limits: Limits) -> list[str]:
    """Return a unique name for each column."""
    check_width(len(source.header), limits)
    written = [tidy(name) for name in source.header]
    taken = set(written)
    names: dict[str, None] = {}
    for position, original in enumerate(written, 1):
        name = original
        if not original or original in names:
            name = stem = original or f"column_{position}"
            copy = 1
            while name in taken:
                copy += 1
                name = f"{stem}_{copy}"
            taken.add(name)
        if original and name != original:
            message = (
                f"Column {position} repeats the name {quoted(original)}, so it was renamed "
                f"{name!r}."
            )
            source.warnings.append(Notice(code="repeated_name", message=message, column=name))
        names[name] = None
    return list(names)


def unpacks_too_large(limits: Limits) -> TooLarge:
    return TooLarge(
        f"The file unpacks to more than the limit of {limits.max_upload_mb:g} MiB. Raise "
        "`FOLDSTACK_MAX_UPLOAD_MB` to allow more."
    )
