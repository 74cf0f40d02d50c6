"""Folders of files, tied to the database so that a crash leaves nothing that is not swept.

A folder is noted as loose before its first file is written, and the transaction that adds its row
removes the note. Deleting a row notes its folder again. So the sweep never lists the storage, and
cannot remove a file that this database did not write.
"""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any

import sqlalchemy as sa

from foldstack.errors import (
    DamagedArtifact,
    FoldstackError,
    NotFound,
    StorageFull,
    StorageRefused,
    Unavailable,
)
from foldstack.server.store.artifacts import Artifacts, Writer, missing
from foldstack.server.store.database import Database
from foldstack.server.store.schema import WITH_FILES, jobs, loose_folders

logger = logging.getLogger(__name__)

LOGGED = "datasets/logged-"
"""The keys of folders that hold logged rows begin with this."""
_SECONDS_TO_WRITE = 3600
_SECONDS_BETWEEN_TRIES = 30


@dataclass
class Folder:
    artifacts: Artifacts
    key: str
    checksums: dict[str, str] = field(default_factory=dict)
    require_listed: Callable[[], None] = field(default=lambda: None, compare=False)
    """Raises NotFound if the folder's row has been deleted, which explains a missing file."""

    def write(self, name: str, writer: Writer) -> None:
        self.checksums[name] = self.artifacts.write(f"{self.key}/{name}", writer)

    def write_all(self, writers: Mapping[str, Writer]) -> None:
        for name, writer in writers.items():
            self.write(name, writer)

    def write_text(self, name: str, text: str) -> None:
        self.write(name, lambda file: file.write(text.encode()))

    def fetch(self, name: str) -> Path:
        with self._explaining_damage():
            return self.artifacts.fetch(f"{self.key}/{name}", self.checksums[name])

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Yield the fetched path, and explain a file that is deleted before the block opens it."""
        path = self.fetch(name)
        try:
            yield path
        except FileNotFoundError:
            self.require_listed()
            raise missing(f"{self.key}/{name}") from None

    def open(self, name: str) -> IO[bytes]:
        if self.key.startswith(LOGGED):  # No erasure could reach another machine's cache.
            with self._explaining_damage():
                return self.artifacts.open(f"{self.key}/{name}", self.checksums[name])
        with self.reading(name) as path:
            return path.open("rb")

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedArtifact:
            self.require_listed()
            raise


class Files:
    def __init__(self, database: Database, artifacts: Artifacts) -> None:
        self._database, self.artifacts = database, artifacts

    def of(self, row: Any) -> Folder:
        require_listed = partial(self._require_listed, row.id, row.folder)
        return Folder(self.artifacts, row.folder, json.loads(row.checksums), require_listed)

    @contextmanager
    def draft(
        self, key: str, lease: str | None = None, even_if_full: bool = False
    ) -> Iterator[Folder]:
        """Yield a new folder, which is removed again unless a transaction in the block keeps it."""
        folder = self.temporary(key, _SECONDS_TO_WRITE, lease, even_if_full)
        try:
            yield folder
        finally:
            self.abandon(key)

    def temporary(
        self, key: str, seconds: float, lease: str | None = None, even_if_full: bool = False
    ) -> Folder:
        """Return a new folder, which the sweep removes after `seconds` or when its lease ends."""
        expires = 0 if lease else time.time() + seconds
        with self._database.writing(even_if_full) as connection:
            connection.execute(
                loose_folders.insert().values(folder=key, lease=lease, expires=expires)
            )
        return Folder(self.artifacts, key)

    def abandon(self, key: str) -> None:
        """Remove a folder now, unless a row has kept it."""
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

    def remove_loose(self, prefix: str) -> None:
        """Remove at once the folders under a prefix that no row points to, or raise an error."""
        is_under = loose_folders.c.folder.startswith(prefix, autoescape=True)
        query = sa.select(loose_folders.c.folder).where(is_under)
        with self._database.writing(even_if_full=True) as connection:
            for key in connection.scalars(query).all():
                self.artifacts.remove(key)

    def sweep(self) -> None:
        held = sa.exists().where(jobs.c.lease == loose_folders.c.lease, jobs.c.status == "running")
        self._remove(sa.and_(loose_folders.c.expires < time.time(), ~held))

    def sweep_if_possible(self) -> None:
        with suppress(Unavailable, StorageFull):  # A later sweep will see to it.
            self.sweep()

    def _require_listed(self, id_: str, key: str) -> None:
        for table in WITH_FILES:
            own = sa.select(table.c.id).where(table.c.id == id_, table.c.folder == key)
            if self._database.rows(own):
                return
        raise NotFound(f"{id_} was deleted while it was being read.")

    def _remove(self, condition: Any) -> None:
        query = sa.select(loose_folders.c.folder).where(condition).order_by(loose_folders.c.expires)
        for key in self._database.values(query):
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
        """Postpone a folder's removal, so that it cannot hold up the others."""
        note = loose_folders.update().where(loose_folders.c.folder == key)
        with self._database.writing(even_if_full=True) as connection:
            connection.execute(note.values(expires=time.time() + _SECONDS_BETWEEN_TRIES))
