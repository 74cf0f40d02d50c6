"""Stored data sets."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import sqlalchemy as sa

from foldstack.errors import Conflict, NotFound
from foldstack.model.upgrade import documents
from foldstack.schemas.base import new_id
from foldstack.schemas.datasets import Dataset, DatasetPage
from foldstack.server.store import erasures
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.database import Database, page_of, row_by_id
from foldstack.server.store.files import LOGGED, Files, Folder
from foldstack.server.store.jobs import refuse_if_in_use
from foldstack.server.store.leases import restart_jobs_using
from foldstack.server.store.schema import datasets


class Datasets:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files

    @contextmanager
    def adding(self, dataset: Dataset, files: Mapping[str, Writer]) -> Iterator[sa.Connection]:
        """Store a data set in one transaction with whatever the block adds."""
        with self._files.draft(f"datasets/{dataset.id}") as folder:
            folder.write_all(files)
            with self._database.writing() as connection:
                document = dataset.model_dump_json()
                self._files.keep(connection, datasets, folder, id=dataset.id, document=document)
                yield connection

    def add_collected(
        self, dataset: Dataset, files: Mapping[str, Writer], latest_erasure: float | None
    ) -> None:
        """Store logged rows, unless there has been an erasure since they were read."""
        name, document = dataset.collected_from or "", dataset.model_dump_json()
        with self._files.draft(LOGGED + new_id()) as folder, self._database.writing() as connection:
            if erasures.latest(connection, name) != latest_erasure:
                raise Conflict(f"Rows of {name} were erased meanwhile. Collect them again.")
            folder.write_all(files)  # Under the lock, an erasure comes wholly before or after.
            self._files.keep(connection, datasets, folder, id=dataset.id, document=document)

    def replace(self, dataset: Dataset, files: Mapping[str, Writer], old: Folder) -> None:
        """Give a collected data set new files. If it has others than `old`, raise NotFound."""
        with (
            self._files.draft(LOGGED + new_id(), even_if_full=True) as folder,
            self._database.writing(even_if_full=True) as connection,
        ):
            row = row_by_id(connection, datasets, dataset.id, "data set")
            if row.folder != old.key:
                raise NotFound(f"{dataset.id} was replaced while it was being read.")
            folder.write_all(files)
            restart_jobs_using(connection, dataset.id)
            self._files.discard(connection, datasets, row)
            columns = {"id": row.id, "position": row.position}
            self._files.keep(
                connection, datasets, folder, document=dataset.model_dump_json(), **columns
            )
        self._files.sweep_if_possible()

    def existing(self, ids: list[str]) -> list[str]:
        found = self._database.values(sa.select(datasets.c.id).where(datasets.c.id.in_(ids)))
        return [id_ for id_ in ids if id_ in found]

    def collected_from(self, name: str) -> list[str]:
        is_own = datasets.c.document.contains(f'"collected_from":"{name}"', autoescape=True)
        return self._database.values(sa.select(datasets.c.id).where(is_own))

    def of_unknown_origin(self) -> list[str]:
        """List the data sets of earlier formats that may have been collected from logged rows."""
        document = datasets.c.document
        maybe = document.contains('"file_name":null'), ~document.contains('"collected_from":')
        return self._database.values(sa.select(datasets.c.id).where(*maybe))

    def update(self, dataset: Dataset) -> None:
        own = datasets.update().where(datasets.c.id == dataset.id)
        with self._database.writing() as connection:
            connection.execute(own.values(document=dataset.model_dump_json()))

    def get(self, id_: str) -> tuple[Dataset, Folder]:
        with self._database.reading() as connection:
            row = row_by_id(connection, datasets, id_, "data set")
        return _dataset(row.document), self._files.of(row)

    def page(self, limit: int, cursor: str | None) -> DatasetPage:
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, datasets, limit, cursor)
        items = [_dataset(row.document) for row in rows]
        return DatasetPage(items=items, next_cursor=cursor)

    def delete(self, id_: str, even_if_used: bool = False) -> None:
        with self._database.writing(even_if_full=True) as connection:
            row = row_by_id(connection, datasets, id_, "data set")
            if even_if_used:
                restart_jobs_using(connection, id_)
            else:
                refuse_if_in_use(connection, id_, "data set")
            self._files.discard(connection, datasets, row)
        self._files.sweep_if_possible()


def _dataset(document: str) -> Dataset:
    return Dataset.model_validate(documents.dataset(json.loads(document)))
