"""Copying a whole store: to move it to other storage, or to back it up."""

import shutil
from functools import partial
from pathlib import Path
from typing import IO

import sqlalchemy as sa

from foldstack.errors import Conflict, DamagedArtifact
from foldstack.store import Store, schema
from foldstack.store.files import Folder
from foldstack.store.leases import REQUEUED

_WITH_FILES = (schema.datasets, schema.models, schema.reports)
_COPIED = (*_WITH_FILES, schema.model_names, schema.aliases, schema.jobs)


def copy_store(source: Store, target: Store) -> dict[str, int]:
    """Files go first and all rows in one transaction, so a failed copy can be run again."""
    with target.database.reading() as connection:
        _require_empty(connection)
    with source.database.writing() as connection:  # The lock makes the rows one snapshot.
        rows = {
            table: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in _COPIED
        }
    for table in _WITH_FILES:
        for row in rows[table]:
            _copy_folder(source.files.of(row), target.files.of(row))
    with target.database.writing() as connection:
        _require_empty(connection)
        for table, found in rows.items():
            for row in found:  # In order, so that the target counts its own positions alike.
                values = {
                    name: value for name, value in row._asdict().items() if name != "position"
                }
                connection.execute(table.insert().values(values))
        running = schema.jobs.c.status == "running"
        connection.execute(schema.jobs.update().where(running).values(REQUEUED))
    return {
        table.name: len(found) for table, found in rows.items() if table is not schema.model_names
    }


def _require_empty(connection: sa.Connection) -> None:
    if any(connection.execute(table.select().limit(1)).first() for table in _COPIED):
        raise Conflict("The store to copy into is not empty.")


def _copy_folder(original: Folder, copy: Folder) -> None:
    for name in original.checksums:
        try:
            copy.fetch(name)  # It is there from an earlier try, or the two stores share files.
        except DamagedArtifact:
            copy.write(name, partial(_copy_file, original.fetch(name)))


def _copy_file(path: Path, destination: IO[bytes]) -> None:
    with path.open("rb") as file:
        shutil.copyfileobj(file, destination)
