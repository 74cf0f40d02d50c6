"""Adding new tables to a model's training table, in the notation that the model knows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from foldstack.data.arrow_types import TEXT, as_text, no_cells
from foldstack.data.columns.base import Quantity
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.table_encoding import as_in_training, encode_cells
from foldstack.data.names import match_names
from foldstack.data.readers.source import check_width
from foldstack.data.table import Table, spool
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice, without_repeats
from foldstack.schemas.models import ModelColumn
from foldstack.settings import Limits


@contextmanager
def joined_for(
    columns: list[ModelColumn], tables: Sequence[Table], limits: Limits, targets: list[str]
) -> Iterator[Table]:
    """Concatenate tables, after rewriting all but the first as a model's `columns` read them."""
    if columns:
        tables = [
            tables[0],
            *(_in_the_spelling_of(columns, table, targets) for table in tables[1:]),
        ]
    labelled = [bool(match_names(targets, table.names)) for table in tables]
    if any(labelled) and not all(labelled):
        number = labelled.index(False) + 1
        raise InvalidInput(f"Table number {number} lacks the target {listed(targets)}.")
    if len(tables) == 1:
        yield tables[0]
    else:
        with _joined(tables, limits) as whole:
            yield whole


def _in_the_spelling_of(columns: list[ModelColumn], table: Table, targets: list[str]) -> Table:
    whole = Encoder(columns)
    present = whole.spelling(table.names)
    encoder = Encoder(column for column in columns if column.name in present)
    features = {kind.column.name for kind in whole.kinds if not kind.reading.is_key}
    if (features := features - {*targets}) and features.isdisjoint(present):
        raise InvalidInput(
            f"One of the tables has none of the model's columns, only {listed(table.names)}. If "
            "it holds the true outcomes of rows in the prediction log, send it as labels, and "
            "then retrain with the labelled rows."
        )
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
            faults = encode_cells(kind, cells, {})[1]
            table.warnings += [faulty.warning() for faulty in faults]
    return table.replacing(synonyms)


def _joined(tables: Sequence[Table], limits: Limits) -> Table:
    """Concatenate by column name. An absent column is missing, and mixed types become text."""
    names, spellings = list(tables[0].names), []
    for table in tables:
        matched = set(match_names(names, table.names).values())
        names += [name for name in table.names if name not in matched]
        spellings.append(match_names(names, table.names))
    check_width(len(names), limits)

    types: dict[str, pa.DataType] = {}
    for table, spelling in zip(tables, spellings, strict=True):
        for name, key in spelling.items():
            type_ = table.normalised(key, no_cells(0, table.types[key])).type
            types[name] = type_ if types.get(name, type_) == type_ else TEXT

    def batches() -> Iterator[list[pa.Array]]:
        for table, spelling in zip(tables, spellings, strict=True):
            for batch in table.raw_batches():
                columns = []
                for name in names:
                    if key := spelling.get(name):
                        column = table.normalised(key, batch.column(key))
                        columns.append(as_text(column) if types[name] == TEXT else column)
                    else:
                        columns.append(no_cells(len(batch), types[name]))
                yield columns

    whole = spool(names, batches(), tables[0].read_as)
    for table, spelling in reversed(list(zip(tables, spellings, strict=True))):
        for name, key in spelling.items():
            is_untyped = table.metadata[key].is_untyped or types[name] != table.types[key]
            whole.metadata[name] = replace(table.metadata[key], is_untyped=is_untyped)
    whole.warnings = without_repeats([warning for table in tables for warning in table.warnings])
    for name in names:
        if lacking := [str(at) for at, own in enumerate(spellings, 1) if name not in own]:
            message = (
                f"The column {quoted(name)} is absent from table {', '.join(lacking)} of "
                f"{len(tables)}, so its values count as missing there."
            )
            whole.warnings.append(Notice(code="absent_column", message=message, column=name))
    return whole
