"""Model versions, and finding the one that a reference means."""

import json
import zlib
from functools import lru_cache
from typing import Any, cast

import sqlalchemy as sa

from foldstack.errors import Conflict, InvalidInput, NotFound, listed, quoted, suggest
from foldstack.model.specification import Specification
from foldstack.model.upgrade import documents
from foldstack.schemas.models import MOST_LISTED_CATEGORIES, Model, ModelPage, Reference
from foldstack.server.store import history
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.database import Database, page_of
from foldstack.server.store.files import Files, Folder
from foldstack.server.store.history import Cause
from foldstack.server.store.jobs import refuse_if_in_use
from foldstack.server.store.leases import Lease, holding
from foldstack.server.store.schema import (
    aliases,
    health,
    jobs,
    log_sizes,
    model_names,
    models,
    prediction_log,
    registry_changes,
    traffic,
    waiting_labels,
)

SAMPLE_FILE = "sample.joblib"
_VERSIONS_KEPT_FOR_LISTS = 10_000


class Registry:
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files
        # A version never changes, and its ID is never used again.
        self._abridged = lru_cache(_VERSIONS_KEPT_FOR_LISTS)(self._read_abridged)

    def change_count(self) -> int:
        return self._database.values(registry_changes.select())[0]

    def locate(self, reference: str) -> tuple[str, Folder]:
        """Return the ID that a reference resolves to now, and that version's folder."""
        with self._database.reading() as connection:
            row = find(connection, Reference.parse(reference))
        return row.id, self._files.of(row)

    def get(self, reference: str) -> Model:
        with self._database.reading() as connection:
            return _model(connection, find(connection, Reference.parse(reference)))

    def specification(self, reference: str) -> Specification:
        with self._database.reading() as connection:
            return _specification(find(connection, Reference.parse(reference)))

    def without_samples(self) -> list[str]:
        query = sa.select(models.c.id).where(~models.c.checksums.contains(SAMPLE_FILE))
        return self._database.values(query)

    def trained_on(self, dataset_id: str) -> list[str]:
        query = sa.select(models.c.id).where(models.c.document.contains(f'"{dataset_id}"'))
        return self._database.values(query.order_by(models.c.position))

    def names(self) -> list[str]:
        return self._database.values(sa.select(models.c.name).distinct())

    def add_file(self, model_id: str, name: str, write: Writer) -> None:
        """Add a file to a version's folder. The lock keeps two processes from both writing it."""
        with self._database.writing() as connection:
            folder = self._files.of(find(connection, Reference.parse(model_id)))
            if name not in folder.checksums:
                folder.write(name, write)
                own = models.update().where(models.c.id == model_id)
                connection.execute(own.values(checksums=json.dumps(folder.checksums)))

    def page(self, name: str | None, limit: int, cursor: str | None) -> ModelPage:
        filters = [models.c.name == name] if name else []
        ids = sa.select(models.c.position, models.c.id).where(*filters).subquery()
        with self._database.reading() as connection:
            rows, cursor = page_of(connection, cast(sa.Table, ids), limit, cursor)
        # One that has been deleted meanwhile has no document.
        packed = filter(None, (self._abridged(row.id) for row in rows))
        specs = [Specification.model_validate_json(zlib.decompress(each)) for each in packed]
        with self._database.reading() as connection:
            items = [spec.describe(_aliases_of(connection, spec)) for spec in specs]
        return ModelPage(items=items, next_cursor=cursor)

    def _read_abridged(self, model_id: str) -> bytes | None:
        """Return a version's packed specification, without its categories if they are many."""
        for text in self._database.values(sa.select(models.c.document).filter_by(id=model_id)):
            spec = documents.specification(json.loads(text))
            if (
                sum(len(c.get("categories") or ()) for c in spec["columns"])
                > MOST_LISTED_CATEGORIES
            ):
                for column in filter(lambda each: each.get("categories"), spec["columns"]):
                    column["categories"] = None
                    column["reading"] |= {"personal": [], "salt": None}
            return zlib.compress(json.dumps(spec).encode(), 1)
        return None

    def versions(self, name: str) -> list[int]:
        query = sa.select(models.c.version).where(models.c.name == name)
        return sorted(self._database.values(query))

    def reserve_version(self, name: str, lease: Lease | None = None) -> int:
        """Reserve the next version number. A later attempt at the same job gets the same one."""
        with self._database.writing() as connection:
            if lease and (version := holding(connection, lease).reserved_version):
                return version
            own = model_names.c.name == name
            version = 1 + (connection.scalar(sa.select(model_names.c.last_version).where(own)) or 0)
            connection.execute(model_names.delete().where(own))
            connection.execute(model_names.insert().values(name=name, last_version=version))
            if lease:
                job = jobs.update().where(jobs.c.id == lease.job_id)
                connection.execute(job.values(reserved_version=version))
            return version

    def publish(
        self, connection: sa.Connection, model: Specification, folder: Folder, cause: Cause
    ) -> None:
        columns = {"id": model.id, "name": model.name, "version": model.version}
        self._files.keep(connection, models, folder, document=model.model_dump_json(), **columns)
        action = "publish" if model.dataset_ids else "import"
        history.record(connection, model.name, action, cause, version=model.version)

    def delete(self, model_id: str, cause: Cause) -> None:
        reference = Reference.parse(model_id)
        if reference.version is None:
            raise InvalidInput(f"Name the exact version to delete, such as {reference.name}:1.")
        with self._database.writing(even_if_full=True) as connection:
            row = find(connection, reference)
            if names := _aliases_of(connection, row):
                raise Conflict(
                    f"{row.id} has the alias {listed(names)}. Move or delete the alias first."
                )
            challenged = aliases.c.name == row.name, aliases.c.challenger == row.version
            if alias := connection.scalar(sa.select(aliases.c.alias).where(*challenged)):
                raise Conflict(
                    f"{row.id} is the challenger of {row.name}@{alias}. End the challenge first."
                )
            refuse_if_in_use(connection, row.id, "model")
            self._files.discard(connection, models, row)
            for table in (traffic, health):
                connection.execute(table.delete().where(table.c.model_id == row.id))
            if not has_versions(connection, row.name):
                for table in (prediction_log, log_sizes, waiting_labels):
                    connection.execute(table.delete().where(table.c.name == row.name))
            history.record(connection, row.name, "delete", cause, version=row.version)
        self._files.sweep_if_possible()


def has_versions(connection: sa.Connection, name: str) -> bool:
    return bool(connection.scalar(sa.select(models.c.id).where(models.c.name == name).limit(1)))


def is_alias(name: str, alias: str) -> Any:
    return sa.and_(aliases.c.name == name, aliases.c.alias == alias)


def find(connection: sa.Connection, reference: Reference) -> Any:
    name, version, alias = reference
    query = models.select().where(models.c.name == name).order_by(models.c.version.desc()).limit(1)
    own = query.where(models.c.version == version) if version else query
    if alias:
        target = sa.select(aliases.c.version).where(is_alias(name, alias)).scalar_subquery()
        own = query.where(models.c.version == target)
    if row := connection.execute(own).first():
        return row
    if not (newest := connection.execute(query).first()):
        names = list(connection.scalars(sa.select(models.c.name).distinct().limit(1000)))
        hint = suggest(name, names) if names else "No model has been trained yet."
        raise NotFound(f"There is no model named {quoted(name)}. {hint}")
    if alias:
        known = connection.scalars(sa.select(aliases.c.alias).where(aliases.c.name == name))
        raise NotFound(f"The model {name} has no alias {quoted(alias)}. {suggest(alias, known)}")
    raise NotFound(f"There is no model {name}:{version}. The newest version is {newest.id}.")


def _aliases_of(connection: sa.Connection, row: Any) -> list[str]:
    own = sa.and_(aliases.c.name == row.name, aliases.c.version == row.version)
    return sorted(connection.scalars(sa.select(aliases.c.alias).where(own)))


def _specification(row: Any) -> Specification:
    return Specification.model_validate(documents.specification(json.loads(row.document)))


def _model(connection: sa.Connection, row: Any) -> Model:
    return _specification(row).describe(_aliases_of(connection, row))
