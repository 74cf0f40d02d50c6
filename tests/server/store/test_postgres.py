"""PostgreSQL's URL, and servers that are pooled or read-only."""

import traceback
from contextlib import closing

import psycopg
import pytest

from foldstack.errors import Misconfigured, Unavailable
from foldstack.server.store import Store
from foldstack.server.store.postgres import postgres_engine
from foldstack.server.store.storage import open_artifacts
from foldstack.settings import Settings
from tests.support.stored import publish, queue

SPILLING = ["p@hush", "p@hush/x", "p@x/hush", "p@hush?x", "p@x?hush=1", "p@x:hush", "p@hush@", "p@"]


@pytest.mark.parametrize(
    "url",
    [f"postgresql://user:{password}@127.0.0.1/db" for password in SPILLING]
    + ["postgresql://us/er:hush@127.0.0.1/db", "postgresql://127.0.0.1/db?password=p&hush=1"],
)
def test_a_password_that_would_spill_is_refused_unquoted(url):
    with pytest.raises(Misconfigured, match="%40") as refusal:
        postgres_engine(url)
    assert "hush" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("rest", "password"),
    [
        ("user:p%40ss@127.0.0.1/db", "p@ss"),
        ("user:a/b?c#d:e@127.0.0.1/db", "a/b?c#d:e"),
        ("user@tenant:p@127.0.0.1/db?sslmode=require", "p"),
        ("user:p@127.0.0.1/db?application_name=a@b", "p"),
        ("127.0.0.1/db", None),
    ],
)
def test_a_url_with_one_meaning_is_accepted(rest, password):
    url = postgres_engine(f"postgresql://{rest}").url
    assert (url.host, url.password) == ("127.0.0.1", password)


def test_keys_in_the_artifact_url_are_refused_unquoted():
    with pytest.raises(Misconfigured, match="cannot hold keys") as refusal:
        open_artifacts(Settings(artifact_url="s3://key:hu/sh@bucket/prefix"))
    assert "hu/sh" not in str(refusal.value)


@pytest.mark.slow
def test_a_read_only_database_is_unavailable_for_writes_until_it_takes_them(postgres, tmp_path):
    url = postgres.new_database()

    def set_read_only(value):
        with psycopg.connect(f"{postgres.url}/postgres", autocommit=True) as connection:
            name = url.rpartition("/")[2]
            connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")

    with closing(Store(Settings(store=tmp_path, database_url=url))) as store:
        job = queue(store)
        set_read_only("on")
        store.database.engine.dispose()
        assert store.jobs.get(job.id) == job
        with pytest.raises(Unavailable, match="read-only"):
            store.jobs.cancel(job.id)
        set_read_only("off")
        assert store.jobs.cancel(job.id).status == "cancelled"


@pytest.mark.slow
def test_processes_share_a_session_through_a_transaction_pooler(postgres, tmp_path):
    from tests.support.services import PgBouncer

    with PgBouncer(postgres) as pooler:
        settings = Settings(store=tmp_path, database_url=pooler.new_database())
        with closing(Store(settings)) as one, closing(Store(settings)) as other:
            for store in [one, other] * 10:
                queue(store)
                publish(store, store.leases.claim())
            assert one.registry.versions("m") == list(range(1, 21))
