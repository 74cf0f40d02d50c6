"""Opening the table that a request refers to, and storing a table as a data set."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import IO

from foldstack.data.cells import Cells
from foldstack.data.columns.base import Profile
from foldstack.data.columns.profiling import profile
from foldstack.data.metadata import METADATA_BY_NAME
from foldstack.data.readers import read_file, read_related, read_rows
from foldstack.data.readers.notation_guessing import Inspector
from foldstack.data.table import Table, reopen
from foldstack.data.writing import file_chunks
from foldstack.errors import Conflict, InvalidInput, quoted
from foldstack.model.specification import Specification
from foldstack.model.upgrade import documents
from foldstack.schemas.base import Row, new_id
from foldstack.schemas.datasets import Column, Dataset, Upload
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.related import without_data
from foldstack.schemas.warnings import OF_KIND, lacking
from foldstack.server.store import Store
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.disk import reporting_disk_faults

_TABLE_FILE, _METADATA_FILE = "table.parquet", "traits.json"


def open_upload(store: Store, upload: Upload, inspect: Inspector | None = None) -> Table:
    with reporting_disk_faults(), ExitStack() as on_error:
        table = read_file(upload.file, upload.options, store.settings, inspect)
        on_error.enter_context(table).related = open_related(store, upload.related)
        on_error.pop_all()
    return table


def open_related(store: Store, related: Mapping[str, Upload | str]) -> dict[str, Table]:
    def read(source: Upload | str) -> Table:
        return (
            open_dataset(store, source) if isinstance(source, str) else open_upload(store, source)
        )

    return read_related(related, read)


def sent_tables(request: LearningRequest, upload: Upload | None) -> dict[str, Upload | str]:
    """Return the file or the data set of each related table that a request names."""
    files = upload.related if upload else {}
    for each in request.related:
        if each.name in files and each.dataset_id:
            message = f"The related table {quoted(each.name)} has both a file and a `dataset_id`."
            raise InvalidInput.at("/related", message)
        if each.name not in files and not each.dataset_id:
            raise without_data(each.name)
    return {each.name: each.dataset_id or files[each.name] for each in request.related}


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


def related_ids(
    store: Store, parent: Specification | None, request: LearningRequest
) -> dict[str, list[str]]:
    """Return the data sets of each related table: the parent's, and then the request's."""
    joins = parent.related.tables if parent and parent.related else []
    ids = {join.name: join.dataset_ids for join in joins}
    for name, own in ids.items():
        if parent and (gone := {*own} - {*store.datasets.existing(own)}):
            if any(each.name == name for each in request.related):
                ids[name] = [id_ for id_ in own if id_ not in gone]
                continue
            raise Conflict(
                f"{parent.id} cannot be retrained, because the data set {min(gone)} of its related "
                f"table {quoted(name)} was deleted. Give that table again in `related`."
            )
    for each in request.related:
        new = [each.dataset_id] if each.dataset_id else []
        ids[each.name] = [id_ for id_ in ids.get(each.name, []) if id_ not in new] + new
    return ids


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
