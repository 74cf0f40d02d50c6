"""Copying a whole store: to move it to other storage, or to back it up."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from foldstack.errors import Conflict, DamagedArtifact, NotFound
from foldstack.server.store import Store, schema
from foldstack.server.store.database import SQLITE_FILE
from foldstack.server.store.files import Folder
from foldstack.server.store.leases import REQUEUED
from foldstack.server.store.storage import artifact_url
from foldstack.settings import Settings

_COUNTED = (*schema.WITH_FILES, schema.aliases, schema.jobs)
_LOG = (schema.prediction_log, schema.log_sizes, schema.waiting_labels)
_MONITORING = (schema.traffic, schema.health, schema.outbox)
_COPIED = (*_COUNTED, schema.model_names, schema.history, *_LOG, *_MONITORING)


@dataclass
class Copied:
    counts: dict[str, int]
    damage: list[str]
    """Has a line for each file that was left out."""


def open_source(settings: Settings, scratch: Path) -> Store:
    """Open the store to copy from, through a snapshot if it is read-only or has an older schema.

    SQLite writes even to open a database, and an earlier release refuses one that was migrated.
    """
    original = settings.store.resolve() / SQLITE_FILE
    if settings.database_url or _opens_unchanged(original):
        return Store(settings)
    scratch.mkdir(parents=True, exist_ok=True)
    _snapshot(original, scratch / SQLITE_FILE)
    moved = {"store": scratch, "artifact_url": artifact_url(settings)}
    store = Store(settings.model_copy(update=moved))
    store.database.location = str(original)
    return store


def _opens_unchanged(path: Path) -> bool:
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
            revisions = database.execute("SELECT version_num FROM alembic_version").fetchall()
            return revisions == [(schema.REVISION,)]
    return False


def _snapshot(original: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(original)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
    except sqlite3.OperationalError:
        # The log's index is missing and cannot be made. So no process has the database open, and
        # its files hold still. The log may have commits that the main file lacks.
        shutil.copyfile(original, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{original}-wal", f"{copy}-wal")


def copy_store(source: Store, target: Store) -> Copied:
    """Copy the files and then all rows in one transaction, so a failed copy can be run again.

    A row whose file is damaged is still copied, so that restoring the file repairs the copy too.
    """
    with target.database.reading() as connection:
        _require_empty(connection)
    # The lock makes the rows one snapshot.
    with source.database.writing(even_if_full=True) as connection:
        rows = {
            table: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in _COPIED
        }
    damage = _copy_files(source, target, [row for each in schema.WITH_FILES for row in rows[each]])
    with target.database.writing() as connection:
        _require_empty(connection)
        for table, found in rows.items():
            kept = [column.name for column in table.columns if column.name != "position"]
            if found:  # In order, so that the target counts its own positions alike.
                connection.execute(
                    table.insert(), [{k: row._mapping[k] for k in kept} for row in found]
                )
        running = schema.jobs.c.status == "running"
        connection.execute(schema.jobs.update().where(running).values(REQUEUED))
    return Copied({table.name: len(rows[table]) for table in _COUNTED}, damage)


def _require_empty(connection: sa.Connection) -> None:
    if any(connection.execute(table.select().limit(1)).first() for table in _COPIED):
        raise Conflict("The store to copy into is not empty. Give a new folder or database.")


def _copy_files(source: Store, target: Store, rows: list[Any]) -> list[str]:
    damage, sound = [], 0
    for row in rows:
        original = source.files.of(row)
        copy = Folder(target.files.artifacts, original.key, dict(original.checksums))
        for name in original.checksums:
            try:
                _copy_file(original, copy, name)
                sound += 1
            except DamagedArtifact as error:
                damage.append(f"{row.id}: {error}")
            except NotFound:
                raise Conflict(f"{row.id} was deleted during the copy. Run it again.") from None
    if damage and not sound:  # Likelier a wrong setting than damage, so the target stays empty.
        raise DamagedArtifact(
            f"Nothing was copied, because every file is missing or damaged. {damage[0]}"
        )
    return damage


def _copy_file(original: Folder, copy: Folder, name: str) -> None:
    try:
        copy.fetch(name)  # It is there from an earlier try, or the two stores share files.
    except DamagedArtifact:
        with original.open(name) as file:
            copy.write(name, partial(shutil.copyfileobj, file))
