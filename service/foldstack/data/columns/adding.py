"""Tables that join a model's own, so that what it reads alike is learnt alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from foldstack.data.columns.base import Quantity
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.table_encoding import as_in_training, encode_cells
from foldstack.data.joining import as_one
from foldstack.data.table import Table
from foldstack.schemas.models import ModelColumn
from foldstack.settings import Limits


@contextmanager
def joined_for(
    columns: list[ModelColumn], tables: Sequence[Table], limits: Limits, target: str | None
) -> Iterator[Table]:
    """Join tables, with all but the first spelt as a model's `columns` were in training."""
    if columns:
        tables = [tables[0], *(_in_the_spelling_of(columns, table) for table in tables[1:])]
    with as_one(tables, limits, target) as table:
        yield table


def _in_the_spelling_of(columns: list[ModelColumn], table: Table) -> Table:
    present = Encoder(columns).spelling(table.names)
    encoder = Encoder(column for column in columns if column.name in present)
    table, _ = as_in_training(encoder, table)
    synonyms: dict[str, Mapping[str, str]] = {}
    for kind in encoder.kinds:
        cells = table.cells(name := present[kind.column.name])
        synonyms[name] = {
            text: usual
            for text in cells.texts(kind.shortcut(cells)[1])
            if (usual := kind.usual_spelling(kind.read(text)[0])) not in (None, text)
        }
        if isinstance(kind, Quantity):  # New categories and words are what a refit is for.
            faults = encode_cells(kind, cells)[1]
            table.warnings += [faulty.warning() for faulty in faults]
    return table.replacing(synonyms)
