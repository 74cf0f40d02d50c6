"""Stored data sets."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import sqlalchemy as sa

from foldstack.model.upgrade import documents
from foldstack.schemas.datasets import Dataset, DatasetPage
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.database import Database, page_of, row_by_id
from foldstack.server.store.files import Files, Folder
from foldstack.server.store.jobs import refuse_if_in_use
from foldstack.server.store.schema import datasets


class Datasets:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    @contextmanager
    def adding(self, dataset: Dataset, files: Mapping[str, Writer]) -> Iterator[sa.Connection]:
        """Store a data set in one transaction with whatever the block adds."""
        with self._files.draft(f"datasets/{dataset.id}") as folder:
            for name, write in files.items():
                folder.write(name, write)
            with self._database.writing() as connection:
                document = dataset.model_dump_json()
                self._files.keep(connection, datasets, folder, id=dataset.id, document=document)
                yield connection

    def get(self, id_: str) -> tuple[Dataset, Folder]:
        with self._database.reading() as connection:
            row = row_by_id(connection, datasets, id_, "data set")
        return _dataset(row.document), self._files.of(row)

    def page(self, limit: int, cursor: str | None) -> DatasetPage:
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, datasets, limit, cursor)
        items = [_dataset(row.document) for row in rows]
        return DatasetPage(items=items, next_cursor=cursor)

    def delete(self, id_: str) -> None:
        with self._database.writing(even_if_full=True) as connection:
            row = row_by_id(connection, datasets, id_, "data set")
            refuse_if_in_use(connection, id_, "data set")
            self._files.discard(connection, datasets, row)
        self._files.sweep_if_possible()


def _dataset(document: str) -> Dataset:
    return Dataset.model_validate(documents.dataset(json.loads(document)))
