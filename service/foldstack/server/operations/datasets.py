"""Opening the table that a request refers to, and storing a table as a data set."""

import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import IO

from foldstack.data.cells import Cells
from foldstack.data.columns.base import Profile
from foldstack.data.columns.profiling import profile
from foldstack.data.metadata import METADATA_BY_NAME
from foldstack.data.readers import read_file, read_rows
from foldstack.data.readers.notation_guessing import Inspector
from foldstack.data.table import Table, reopen
from foldstack.data.writing import file_chunks
from foldstack.errors import InvalidInput
from foldstack.model.upgrade import documents
from foldstack.schemas.base import Row, new_id
from foldstack.schemas.datasets import Column, Dataset, Upload
from foldstack.schemas.warnings import OF_KIND, lacking
from foldstack.server.store import Store
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.disk import reporting_disk_faults

_TABLE_FILE, _METADATA_FILE = "table.parquet", "traits.json"


def open_upload(store: Store, upload: Upload, inspect: Inspector | None = None) -> Table:
    with reporting_disk_faults():
        return read_file(upload.file, upload.options, store.settings, inspect)


def open_dataset(store: Store, dataset_id: str) -> Table:
    dataset, folder = store.datasets.get(dataset_id)
    # What was said of columns is said anew by whatever uses them.
    of_reading, stored = lacking(OF_KIND, dataset.warnings), None
    if _METADATA_FILE in folder.checksums:
        with folder.open(_METADATA_FILE) as file:
            stored = json.load(file)
    metadata = METADATA_BY_NAME.validate_python(documents.column_metadata(stored, dataset))
    names = [column.name for column in dataset.columns]
    return reopen(folder.open(_TABLE_FILE), names, dataset.read_as, of_reading, metadata)


def files_of(table: Table) -> dict[str, Writer]:
    metadata = METADATA_BY_NAME.dump_json(table.metadata)
    return {_TABLE_FILE: table.write, _METADATA_FILE: lambda file: file.write(metadata)}


def open_data(
    store: Store, dataset_id: str | None, rows: list[Row] | None, upload: Upload | None
) -> Table:
    if [dataset_id, rows, upload].count(None) != 2:
        raise InvalidInput(
            "The request has no table, or more than one. "
            "Send exactly one of `dataset_id`, `rows` and `file`."
        )
    if upload:
        return open_upload(store, upload)
    if dataset_id is not None:
        return open_dataset(store, dataset_id)
    if not rows:
        raise InvalidInput.at("/rows", "The table has no rows. Put at least one in `rows`.")
    with reporting_disk_faults():
        return read_rows(rows, store.settings)


def describe(
    table: Table, file_name: str | None = None, known: Mapping[str, Profile] = {}
) -> Dataset:
    """Describe a table. The columns that have a `known` profile are not read again."""

    def profile_of(own: Table, name: str) -> Profile:
        return known.get(name) or profile(name, own.cells(name))

    columns, warnings = [], list(table.warnings)
    for described in table.for_each(profile_of, table.names):
        columns.append(Column(**described.column.model_dump(include=set(Column.model_fields))))
        warnings += described.warnings
    return Dataset(
        id=new_id(),
        created_at=datetime.now(UTC),
        file_name=file_name,
        row_count=table.row_count,
        columns=columns,
        read_as=table.read_as,
        warnings=warnings,
    )


def create_dataset(store: Store, upload: Upload) -> Dataset:
    profiles: dict[str, Profile] = {}

    def inspect(name: str, cells: Cells) -> None:
        profiles[name] = profile(name, cells)

    with open_upload(store, upload, inspect) as table:
        dataset = describe(table, upload.name, profiles)
        with store.datasets.adding(dataset, files_of(table)):
            return dataset


def dataset_csv(store: Store, dataset_id: str) -> Iterator[bytes]:
    table = open_dataset(store, dataset_id)
    batches = (each.select(table.names) for each in table.raw_batches())
    return closing_after(file_chunks(batches, "csv"), table)


def closing_after(chunks: Iterator[bytes], source: Table | IO[bytes]) -> Iterator[bytes]:
    """Yield the chunks of a reply, and then close what they were read from."""
    with source:
        yield from chunks
