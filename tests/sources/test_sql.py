"""Queries and written tables, checked through the databases' own drivers."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pandas as pd
import psycopg
import pytest

import foldstack
from foldstack import Query, to_sql
from foldstack.sources import sql_reading, sql_writing
from tests.support.fetching import fetched, refusal
from tests.support.samples import mixed
from tests.support.secrets import found_in
from tests.support.server import free_port


class Database:
    def __init__(self, url):
        self.url, self.is_sqlite = url, url.startswith("sqlite")

    def run(self, sql):
        if self.is_sqlite:
            connection = sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None)
        else:
            connection = psycopg.connect(self.url, autocommit=True)
        with closing(connection):
            cursor = connection.execute(sql)
            return cursor.description and cursor.fetchall()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def database(request, tmp_path, monkeypatch):
    # Each row is a batch of its own, so that no batch shows a column's whole type.
    monkeypatch.setattr(sql_reading, "_CELLS_PER_BATCH", 0)
    monkeypatch.setattr(sql_writing, "_CELLS_PER_BATCH", 0)
    if request.param == "sqlite":
        (tmp_path / "shop.db").touch()
        return Database(f"sqlite:///{tmp_path}/shop.db")
    url = request.getfixturevalue("postgres").new_database()
    return Database(url.replace("test@", "test:hush0@"))


def test_values_arrive_as_they_are(database):
    database.run("CREATE TABLE t (n int, big bigint, code text, share float, blank text)")
    database.run(
        f"INSERT INTO t VALUES (1, NULL, NULL, NULL, NULL), (2, {2**60 + 1}, '007', 0.1, NULL), "
        "(3, 5, '', 2, NULL)"
    )
    table = fetched(Query("SELECT *, n, '5% at :noon' AS s FROM t ORDER BY 1;", database.url))
    assert table.column_names == ["n", "big", "code", "share", "blank", "n", "s"]
    assert [each.to_pylist() for each in table.columns[1:]] == [
        [None, 2**60 + 1, 5],
        [None, "007", ""],
        [None, 0.1, 2],
        [None] * 3,
        [1, 2, 3],
        ["5% at :noon"] * 3,
    ]
    asked = Query("SELECT n FROM t WHERE code = :code", database.url, {"code": "007"})
    assert fetched(asked).to_pydict() == {"n": [2]}


@pytest.mark.parametrize("cells_per_batch", [0, 1000])
def test_sqlites_mixed_columns_lose_no_digit(cells_per_batch, monkeypatch, tmp_path):
    monkeypatch.setattr(sql_reading, "_CELLS_PER_BATCH", cells_per_batch)
    (tmp_path / "db").touch()
    sql = f"VALUES (1, 1, {2**60 + 1}), (2.5, 'n/a', 0.5), (NULL, NULL, NULL)"
    assert [each.to_pylist() for each in fetched(Query(sql, f"sqlite:///{tmp_path}/db"))] == [
        [1, 2.5, None],
        ["1", "n/a", None],
        [str(2**60 + 1), "0.5", None],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("cells_per_batch", [0, 1000])
def test_postgresqls_types_go_through_a_model_and_back(
    postgres, server, model, cells_per_batch, monkeypatch
):
    monkeypatch.setattr(sql_reading, "_CELLS_PER_BATCH", cells_per_batch)
    database = Database(postgres.new_database() + "?options=-cTimeZone%3DEurope/Paris")
    summer, winter = (datetime(2024, month, 1, 12, 0, 0, 5, UTC) for month in (7, 1))
    columns = {
        "big bigint": [2**60 + 1, -1],
        "price numeric": [Decimal("1.5"), Decimal("12345678901234567890.0123456789")],
        "day date": [date(2024, 1, 5), date(9999, 12, 31)],
        "zoned timestamptz": [summer, winter],
        "naive timestamp": [datetime(2024, 1, 5, 3), datetime(9999, 12, 31)],
        "took interval": [timedelta(1, 5), timedelta(0)],
        "flag boolean": [True, False],
        "code text": ["007", ""],
        "key uuid": [UUID(int=1), UUID(int=2)],
        "raw bytea": [b"\xff\x00", b"a"],
    }
    names = [each.split()[0] for each in columns]
    rows = [(None,) * len(names), *zip(*columns.values(), strict=True)]
    for table in ("typed", "made"):
        database.run(f"CREATE TABLE {table} ({', '.join(columns)})")
    with psycopg.connect(database.url) as connection:
        for row in rows:
            connection.execute(f"INSERT INTO typed VALUES ({', '.join(['%s'] * len(row))})", row)
    to_sql(mixed(9)[:1], "features", database.url)
    query = Query("SELECT * FROM typed, features", database.url)
    arrived = fetched(query)
    assert arrived.schema.field("zoned").type.tz == "Europe/Paris"
    for name, cells in zip(names, columns.values(), strict=True):
        assert arrived[name].to_pylist() == [None, *(map(str, cells) if name == "key" else cells)]
    scores = foldstack.Client(server.url).predict("mixed", query, keep=names)
    to_sql(scores[names], "made", database.url)
    assert database.run("SELECT * FROM made") == rows
    to_sql(scores.drop(columns="key"), "public.new", database.url)
    others = ", ".join(name for name in names if name != "key")
    assert database.run(f"SELECT {others} FROM new") == database.run(f"SELECT {others} FROM typed")
    odd = {
        "'NaN'::numeric": None,
        "'infinity'::date": None,
        "'-infinity'::timestamptz": None,
        "'10:00+02'::timetz": "10:00:00+02:00",
        "'{\"a\": 1}'::jsonb": '{"a": 1}',
        "'{1,2}'::int[]": "[1, 2]",
    }
    arrived = fetched(Query(f"SELECT {', '.join(odd)}", database.url))
    assert [column[0].as_py() for column in arrived.columns] == list(odd.values())


def test_a_query_changes_nothing(database):
    database.run("CREATE TABLE t AS SELECT 1 AS n")
    for sql in ("DROP TABLE t", "DELETE FROM t", "SELECT 1; COMMIT; DROP TABLE t"):
        assert "InvalidInput" in refusal(Query(sql, database.url))
    assert database.run("SELECT * FROM t") == [(1,)]
    assert "no rows" in refusal(Query("SELECT * FROM t WHERE n = 2", database.url))
    assert "absent" in refusal(Query("SELECT absent FROM t", database.url))
    assert "MAX_UPLOAD_MB" in refusal(Query("SELECT * FROM t", database.url), most_bytes=1)


def test_scores_are_added_under_quoted_names(database, server, model, caplog, monkeypatch):
    caplog.set_level("DEBUG")
    monkeypatch.setenv("FOLDSTACK_SQL_URL", database.url)
    frame, odd = mixed(6).assign(id=range(2**60, 2**60 + 6)), 'Se"lect; %s :x) --'
    to_sql(frame, "rows")
    query, client = Query("SELECT * FROM rows ORDER BY id"), foldstack.Client(server.url)
    scores = client.predict("mixed", query, keep="id")
    pd.testing.assert_frame_equal(scores, client.predict("mixed", frame, keep="id"))
    assert client.evaluate("mixed", query).file_name == "query"
    expected = list(scores.itertuples(index=False, name=None))
    scores = scores.set_index("id").rename(columns={"label": odd})
    reading = 'SELECT * FROM "Se""lect; %s :x) --"'
    for replace, copies in ((False, 1), (False, 2), (True, 1)):
        to_sql(scores, odd, replace=replace)
        assert database.run(reading) == expected * copies
    assert "hush" not in f"{caplog.text} {server.log()} {Query('', database.url)}"
    assert not found_in(server.store, "hush[0-9]")


def test_a_failed_write_leaves_the_database_as_it_was(database):
    database.run("CREATE TABLE t (n int UNIQUE)")
    database.run("INSERT INTO t VALUES (1)")
    for columns in ({"n": [2, 3, 3]}, {"other": []}, {"": [1]}):
        with pytest.raises(foldstack.FoldstackError):
            to_sql(pd.DataFrame(columns), "t", database.url, replace=True)
    assert database.run("SELECT * FROM t") == [(1,)]
    with pytest.raises(foldstack.FoldstackError, match="names of 1 to"):
        to_sql(pd.DataFrame({"n": [1]}), "é" * 5000, database.url)


def test_a_missing_column_is_named_with_a_remedy(database):
    database.run("CREATE TABLE t (n int, note text)")
    with pytest.raises(foldstack.FoldstackError) as refused:
        to_sql(pd.DataFrame({"n": [1], "label": ["yes"]}), "t", database.url)
    assert "'t' has no column 'label', so" in str(refused.value)
    assert "Its columns are 'n', 'note'. Add what is missing" in str(refused.value)
    assert database.run("SELECT * FROM t") == []


def test_sqlite_keeps_digits_and_zones_as_text(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/new.db")
    price, at = "12345678901234567890.01", "2024-07-01 12:00:00+02:00"
    frame = pd.DataFrame(
        {"price": [Decimal(price)], "at": pd.Timestamp(at), "day": date(2024, 1, 5)}
    )
    to_sql(frame.assign(gap=float("nan")), "t", database.url)
    assert database.run("SELECT * FROM t") == [(price, at, "2024-01-05", None)]


def test_no_error_holds_a_password(monkeypatch, tmp_path):
    monkeypatch.delenv("FOLDSTACK_SQL_URL", raising=False)
    closed = f"127.0.0.1:{free_port()}"
    for url, cause in {
        f"postgres://ada:hush@{closed}/shop": "cannot be reached",
        f"postgresql://ada@{closed}/shop?password=hush&sslmode=hush": "sslmode",
        f"postgresql://ada:x@hush@{closed}/shop": "%40",
        f"postgresql://ada:x@hush/x@{closed}/shop": "%40",
        "postgresql://ada:hush/shop": "not valid",
        f"nosuch://ada:hush@{closed}/shop": "driver",
        "host=localhost password=hush": "not valid",
        None: "FOLDSTACK_SQL_URL",
    }.items():
        text = refusal(Query("SELECT 1", url))
        assert cause in text and "hush" not in text
    with pytest.raises(FileNotFoundError):
        fetched(Query("SELECT 1", f"sqlite:///{tmp_path}/absent.db"))
