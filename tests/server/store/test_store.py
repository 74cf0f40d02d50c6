"""The store's behaviour, on each pairing of database and file storage."""

import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foldstack.errors import Conflict, DamagedArtifact, NotFound
from foldstack.schemas.aliases import Alias, RollbackRequest
from foldstack.server.store import Store, schema
from foldstack.server.store.copying import copy_store
from foldstack.server.store.database import SQLITE_FILE
from foldstack.server.store.history import Cause
from foldstack.server.store.leases import LeaseLost
from foldstack.server.store.postgres import postgres_engine
from foldstack.settings import Settings
from tests.support.stored import publish, queue

FIRST_STORE = Path(__file__).parents[2] / "fixtures/format_1/store"
BACKENDS = [
    pytest.param(each, marks=pytest.mark.slow) for each in ("postgres", "s3", "postgres+s3")
]


@pytest.fixture(params=["embedded", *BACKENDS])
def settings(request, tmp_path):
    urls = {}
    if "postgres" in request.param:
        urls["database_url"] = request.getfixturevalue("postgres").new_database()
    if "s3" in request.param:
        urls["artifact_url"] = request.getfixturevalue("s3").new_prefix()
    return Settings(store=tmp_path / "store", lease_seconds=30, **urls)


@pytest.fixture
def store(settings):
    yield (opened := Store(settings))
    opened.close()


def lapse(store):
    with store.database.writing() as connection:
        connection.execute(schema.jobs.update().values(lease_expires=0))


def is_gone(store, folder, name):
    for cached in (store.settings.store / "cache").glob("*"):
        cached.unlink()
    with pytest.raises(DamagedArtifact, match="is missing"):
        folder.artifacts.fetch(f"{folder.key}/{name}", folder.checksums[name])
    return True


def test_a_new_embedded_store_waits_for_the_process_that_is_creating_it(tmp_path):
    other = sqlite3.connect(tmp_path / SQLITE_FILE, check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.close).start()
    store = Store(Settings(store=tmp_path))
    with store.database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
    store.close()


def install_first_database(settings):
    """Give the store the tables of revision 0001, as the oldest fixture has them."""
    settings.store.mkdir()
    path = shutil.copy(FIRST_STORE / SQLITE_FILE, settings.store)
    if not settings.database_url:
        return
    tables, engine = sa.MetaData(), postgres_engine(settings.database_url.get_secret_value())
    with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).connect() as source:
        tables.reflect(source)
        with engine.begin() as target:
            for table in tables.sorted_tables:
                rows = source.execute(table.select()).mappings().all()
                for column in table.columns:
                    column.type = column.type.as_generic()
                table.create(target)
                if rows:
                    target.execute(table.insert(), rows)
    engine.dispose()


def test_replicas_that_start_at_once_migrate_to_the_declared_schema(settings):
    install_first_database(settings)
    with ThreadPoolExecutor(6) as pool:
        stores = list(pool.map(Store, [settings] * 6))
    with stores[0].database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    assert stores[0].registry.page(None, 1, None).items


def test_replicas_that_start_at_once_create_the_declared_schema(settings):
    with ThreadPoolExecutor(6) as pool:
        stores = list(pool.map(Store, [settings] * 6))
    with stores[0].database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    assert [store.registry.change_count() for store in stores] == [0] * 6


def test_racing_workers_take_each_job_once_and_get_distinct_versions(store):
    jobs = [queue(store) for _ in range(12)]
    with ThreadPoolExecutor(6) as pool:
        ids = list(pool.map(lambda _: publish(store, store.leases.claim()), jobs))
    assert sorted(ids) == sorted(f"m:{version}" for version in range(1, 13))
    assert store.leases.claim() is None
    first = store.jobs.page(5, None)
    listed = first.items + store.jobs.page(50, first.next_cursor).items
    assert [job.id for job in listed] == [job.id for job in reversed(jobs)]


def test_a_worker_that_lost_its_lease_cannot_publish(store):
    job, first = queue(store), store.leases.claim()
    store.registry.reserve_version("m", first)
    lapse(store)
    second = store.leases.claim()
    with pytest.raises(LeaseLost), store.database.writing() as connection:
        store.leases.succeed(connection, first, "", "m:1", [])
    assert publish(store, second) == "m:1"
    assert store.jobs.get(job.id).attempts == 2


def test_a_cancelled_job_cannot_publish_and_frees_its_data_set(store):
    job, lease = queue(store), store.leases.claim()
    _, folder = store.datasets.get(job.dataset_id)
    with pytest.raises(Conflict):
        store.datasets.delete(job.dataset_id)
    store.jobs.cancel(job.id)
    with pytest.raises(LeaseLost):
        publish(store, lease)
    store.datasets.delete(job.dataset_id)
    assert is_gone(store, folder, "table.parquet")


def test_the_sweep_takes_only_what_a_dead_attempt_left(store):
    queue(store)
    lease = store.leases.claim()
    unfinished = store.files.draft("models/m/unfinished", lease.token)
    folder = unfinished.__enter__()
    folder.write_text("model", "half")
    store.files.sweep()
    assert folder.fetch("model").read_text() == "half"
    lapse(store)
    publish(store, store.leases.claim())
    store.files.sweep()
    assert is_gone(store, folder, "model")
    assert store.registry.locate("m")[1].fetch("model").read_text() == "m:1"


def test_a_file_that_changed_is_refused(store):
    _, folder = store.datasets.get(queue(store).dataset_id)
    folder.artifacts.write(f"{folder.key}/table.parquet", lambda file: file.write(b"other"))
    with pytest.raises(DamagedArtifact, match="checksum"):
        folder.fetch("table.parquet")


def test_a_read_that_a_delete_overtakes_finds_nothing_rather_than_damage(store):
    job = queue(store)
    model_id = publish(store, store.leases.claim())
    table, model = store.datasets.get(job.dataset_id)[1], store.registry.locate(model_id)[1]
    store.registry.delete(model_id, Cause())
    with pytest.raises(NotFound, match="m:1 was deleted"):
        model.fetch("model")
    with pytest.raises(NotFound, match="was deleted"), table.reading("table.parquet") as path:
        store.datasets.delete(job.dataset_id)
        path.unlink(missing_ok=True)  # A cached copy outlives the delete, until it is trimmed.
        path.read_bytes()


def test_a_file_that_is_lost_while_its_row_stays_is_damage(store):
    _, folder = store.datasets.get(queue(store).dataset_id)
    folder.artifacts.remove(folder.key)
    with pytest.raises(DamagedArtifact, match="is missing"):
        folder.fetch("table.parquet")


def test_a_copy_there_and_back_keeps_ids_aliases_and_spent_numbers(store, tmp_path):
    original, backup = (Store(Settings(store=tmp_path / name)) for name in ("original", "backup"))
    for _ in range(3):
        queue(original)
        publish(original, original.leases.claim())
    original.aliases.set(Alias(name="m", alias="live", version=1), RollbackRequest(), Cause())
    original.registry.delete("m:3", Cause())
    queue(original)
    original.leases.claim()

    copy_store(original, store)
    copy_store(store, backup)
    for copy in (store, backup):
        assert copy.registry.page(None, 50, None) == original.registry.page(None, 50, None)
        assert copy.registry.locate("m@live")[1].fetch("model").read_text() == "m:1"
        assert publish(copy, copy.leases.claim()) == "m:4"
        with pytest.raises(NotFound):
            copy.registry.get("m:3")
    with pytest.raises(Conflict, match="not empty"):
        copy_store(original, store)


@pytest.mark.slow
def test_the_cache_of_remote_files_is_bounded_and_verified(s3, tmp_path):
    store = Store(Settings(store=tmp_path, artifact_url=s3.new_prefix(), artifact_cache_mb=1))
    with store.files.draft("big") as folder:
        for name in "abc":
            folder.write_text(name, name * 400_000)
        folder.fetch("a").write_text("rotten")
        assert folder.fetch("a").read_text() == "a" * 400_000
        folder.fetch("b")
        time.sleep(2.1)
        folder.fetch("c")
        assert sorted(path.read_text()[0] for path in (tmp_path / "cache").iterdir()) == ["b", "c"]
