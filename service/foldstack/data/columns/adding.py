"""Tables that join a model's own, so that what it reads alike is learnt alike."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from foldstack.data.columns.category import Category
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.table_encoding import as_in_training, encode_columns
from foldstack.data.joining import as_one
from foldstack.data.table import Table
from foldstack.schemas.models import Model
from foldstack.settings import Limits


@contextmanager
def joined_for(
    model: Model | None, tables: Sequence[Table], limits: Limits, target: str | None
) -> Iterator[Table]:
    """`as_one`, with all but the first table spelt as the model's was."""
    if model:
        tables = [tables[0], *(_in_the_spelling_of(model, table) for table in tables[1:])]
    with as_one(tables, limits, model.target if model else target) as table:
        yield table


def _in_the_spelling_of(model: Model, table: Table) -> Table:
    present = Encoder(model.all_columns).spelling(table.names)
    encoder = Encoder(column for column in model.all_columns if column.name in present)
    table, _ = as_in_training(encoder, table)
    synonyms: dict[str, Mapping[str, str]] = {}
    for kind in encoder.kinds:
        cells = table.cells(name := present[kind.column.name])
        synonyms[name] = {
            text: usual
            for text in cells.texts(kind.shortcut(cells)[1])
            if (usual := kind.usual_spelling(kind.read(text)[0])) not in (None, text)
        }
        if kind.broad_kind != Category.name:  # New categories are what a refit is for.
            faults = encode_columns(Encoder([kind.column]), [cells], table.row_count)[1]
            table.warnings += [faulty.warning() for faulty in faults]
    return table.replacing(synonyms)
