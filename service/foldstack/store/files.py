"""Folders of files, tied to the database so that a crash leaves nothing that is not swept.

A folder is noted as loose before its first file is written, and the transaction that adds its row
removes the note. Deleting a row notes its folder again. So the sweep never lists the storage, and
cannot remove a file that this database did not write.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from foldstack.errors import FoldstackError, StorageFull, StorageRefused, Unavailable
from foldstack.store.artifacts import Artifacts, Writer
from foldstack.store.database import Database
from foldstack.store.schema import jobs, loose_folders

logger = logging.getLogger(__name__)

_SECONDS_TO_WRITE = 3600
_SECONDS_BETWEEN_TRIES = 30


@dataclass
class Folder:
    artifacts: Artifacts
    key: str
    checksums: dict[str, str] = field(default_factory=dict)

    def write(self, name: str, writer: Writer) -> None:
        self.checksums[name] = self.artifacts.write(f"{self.key}/{name}", writer)

    def write_text(self, name: str, text: str) -> None:
        self.write(name, lambda file: file.write(text.encode()))

    def fetch(self, name: str) -> Path:
        return self.artifacts.fetch(f"{self.key}/{name}", self.checksums[name])


class Files:
    def __init__(self, database: Database, artifacts: Artifacts) -> None:
        self._database, self.artifacts = database, artifacts

    def of(self, row: Any) -> Folder:
        return Folder(self.artifacts, row.folder, json.loads(row.checksums))

    @contextmanager
    def draft(self, key: str, lease: str | None = None) -> Iterator[Folder]:
        """A new folder, which is removed again unless a transaction in the block keeps it."""
        expires = 0 if lease else time.time() + _SECONDS_TO_WRITE
        with self._database.writing() as connection:
            connection.execute(
                loose_folders.insert().values(folder=key, lease=lease, expires=expires)
            )
        try:
            yield Folder(self.artifacts, key)
        finally:
            with suppress(FoldstackError):  # The sweep will see to it.
                self._remove(loose_folders.c.folder == key)

    def keep(
        self, connection: sa.Connection, table: sa.Table, folder: Folder, **columns: Any
    ) -> None:
        checksums = json.dumps(folder.checksums)
        connection.execute(table.insert().values(folder=folder.key, checksums=checksums, **columns))
        connection.execute(loose_folders.delete().where(loose_folders.c.folder == folder.key))

    def discard(self, connection: sa.Connection, table: sa.Table, row: Any) -> None:
        connection.execute(table.delete().where(table.c.id == row.id))
        connection.execute(loose_folders.insert().values(folder=row.folder, expires=0))

    def sweep(self) -> None:
        held = sa.exists().where(jobs.c.lease == loose_folders.c.lease, jobs.c.status == "running")
        self._remove(sa.and_(loose_folders.c.expires < time.time(), ~held))

    def _remove(self, condition: Any) -> None:
        query = sa.select(loose_folders.c.folder).where(condition).order_by(loose_folders.c.expires)
        with self._database.reading() as connection:
            keys = list(connection.scalars(query))
        for key in keys:
            try:
                self.artifacts.remove(key)
            except (Unavailable, StorageFull) as error:
                self._put_off(key)
                if not isinstance(error, StorageRefused):
                    raise  # In an outage, each of the others would wait for its own timeout.
                logger.warning("%s The sweep will try again.", error)
                continue
            with self._database.writing(even_if_full=True) as connection:
                connection.execute(loose_folders.delete().where(loose_folders.c.folder == key))

    def _put_off(self, key: str) -> None:
        """Send a folder to the back of the line, so that it cannot hold up the others."""
        note = loose_folders.update().where(loose_folders.c.folder == key)
        with self._database.writing(even_if_full=True) as connection:
            connection.execute(note.values(expires=time.time() + _SECONDS_BETWEEN_TRIES))
