"""Getting at the table that a request means, and keeping one as a data set."""

from datetime import UTC, datetime

from foldstack.columns.profiling import profile
from foldstack.contracts.base import Row, new_id
from foldstack.contracts.datasets import Column, Dataset, Upload
from foldstack.errors import InvalidInput
from foldstack.store import Store
from foldstack.store.datasets import TABLE_FILE
from foldstack.store.disk import reporting_disk_faults
from foldstack.tables.reading import read_file, read_rows
from foldstack.tables.table import Table, reopen


def open_upload(store: Store, upload: Upload) -> Table:
    with reporting_disk_faults():
        return read_file(upload.file, upload.options, store.settings)


def open_dataset(store: Store, dataset_id: str) -> Table:
    dataset, folder = store.datasets.get(dataset_id)
    # What was said of columns is said anew by whatever uses them.
    of_reading = [w for w in dataset.warnings if w.code not in _COLUMN_WARNINGS]
    names = [column.name for column in dataset.columns]
    return reopen(folder.open(TABLE_FILE), names, dataset.read_as, of_reading)


_COLUMN_WARNINGS = frozenset(
    {"ignored_column", "not_a_number", "not_a_datetime"}
    | {"lookalike_values", "numbers_as_categories", "numbers_with_unit"}
)


def open_data(
    store: Store, dataset_id: str | None, rows: list[Row] | None, upload: Upload | None
) -> Table:
    if [dataset_id, rows, upload].count(None) != 2:
        raise InvalidInput("Send the table in exactly one way: `dataset_id`, `rows` or a `file`.")
    if upload:
        return open_upload(store, upload)
    if dataset_id is not None:
        return open_dataset(store, dataset_id)
    if not rows:
        raise InvalidInput.at("/rows", "`rows` is empty.")
    with reporting_disk_faults():
        return read_rows(rows, store.settings)


def describe(table: Table) -> Dataset:
    columns, warnings = [], list(table.warnings)
    for name in table.names:
        described = profile(name, table.cells(name))
        columns.append(Column(**described.column.model_dump(include=set(Column.model_fields))))
        warnings += described.warnings
    return Dataset(
        id=new_id(),
        created_at=datetime.now(UTC),
        row_count=table.row_count,
        columns=columns,
        read_as=table.read_as,
        warnings=warnings,
    )


def create_dataset(store: Store, upload: Upload) -> Dataset:
    with open_upload(store, upload) as table:
        dataset = describe(table)
        with store.datasets.adding(dataset, table.write):
            return dataset
