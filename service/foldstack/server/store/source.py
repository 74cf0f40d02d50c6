"""Opening a store to copy from, which may be read-only or from an earlier release."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from foldstack.server.store import Store, schema
from foldstack.server.store.database import SQLITE_FILE
from foldstack.server.store.storage import artifact_url
from foldstack.settings import Settings


def open_source(settings: Settings, scratch: Path) -> Store:
    """SQLite writes even to open a database, and an earlier release refuses one that is migrated.

    So in either case, what is opened is a snapshot in the scratch folder.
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
