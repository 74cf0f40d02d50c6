"""Connections, transactions and migrations."""

import re
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy import exc

from foldstack.errors import (
    InvalidInput,
    Misconfigured,
    NewerFormat,
    NotFound,
    StorageFull,
    Unavailable,
    quoted,
)
from foldstack.server.store import schema
from foldstack.server.store.disk import NO_ROOM
from foldstack.server.store.postgres import is_refusal, postgres_engine
from foldstack.server.store.reserve import Reserve
from foldstack.settings import Settings

T = TypeVar("T")

SQLITE_FILE = "registry.sqlite"
ROWS_PER_TRANSACTION = 5000
"""Transactions are kept short, since every other writer waits for them."""

_TAKE_THE_WRITE_LOCK = {
    "sqlite": ["BEGIN IMMEDIATE"],
    "postgresql": [
        # A process that freezes while it holds the lock must not stop all the others.
        "SET LOCAL idle_in_transaction_session_timeout = '20s'",
        "SELECT pg_advisory_xact_lock(1718578276)",
    ],
}
_SECONDS_TO_WAIT_FOR_SQLITE = 30
_PRIMARY_CODE_BITS = 0xFF
_ID = re.compile("[0-9a-f]{16}")


class Database:
    def __init__(self, settings: Settings) -> None:
        url = settings.database_url
        self.engine = (
            postgres_engine(url.get_secret_value()) if url else _sqlite_engine(settings.store)
        )
        self.location = _location(self.engine)
        self._reserve = None if url else Reserve(settings.store / SQLITE_FILE)
        if self._reserve:
            self._reserve.make_room()  # Opening the database writes the index of its log.
        self._migrate()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            raise self._explained(getattr(error, "orig", error)) from error
        except exc.DBAPIError as error:
            if not (error.orig and (error.connection_invalidated or is_refusal(error.orig))):
                raise
            self.engine.dispose()  # After a failover, only a new connection finds the primary.
            raise self._explained(error.orig) from error

    @contextmanager
    def writing(self, even_if_full: bool = False) -> Iterator[sa.Connection]:
        """Open a transaction that runs alone, so what it has checked still holds when it commits.

        `even_if_full` draws on the disk reserve, to delete, to move an alias or to end a job.
        """
        with self.reading() as connection:
            for statement in _TAKE_THE_WRITE_LOCK[self.engine.name]:
                connection.exec_driver_sql(statement)
            if self._reserve and even_if_full:
                self._reserve.make_room()
            elif self._reserve:
                self._reserve.refill()
            yield connection
            connection.commit()

    def rows(self, query: sa.Executable) -> list[Any]:
        with self.reading() as connection:
            return list(connection.execute(query))

    def values(self, query: sa.Executable) -> list[Any]:
        """Return the first column of each row."""
        return [row[0] for row in self.rows(query)]

    def delete_any(self, table: sa.Table, condition: Any) -> None:
        """Delete the matching rows. Usually there are none, so it looks before it locks."""
        if self.rows(sa.select(1).select_from(table).where(condition).limit(1)):
            with self.writing(even_if_full=True) as connection:
                connection.execute(table.delete().where(condition))

    def with_room(self, work: Callable[[], T]) -> T:
        """Do something large. If the disk is full, do it again in the room of the whole reserve."""
        try:
            return work()
        except StorageFull:
            if not self._reserve:
                raise
        with self._reserve.lent():
            try:
                self._empty_the_log()
                return work()
            finally:
                self._empty_the_log()

    def rewrite(self) -> None:
        """Write SQLite's file anew, so that no byte of a deleted row is left in it.

        Overwriting is not enough, since SQLite leaves copies behind whenever it moves a row.
        """
        if self.engine.name != "sqlite":
            return
        # The copy is made in the temporary folder, which may be on the same full disk.
        places = iter(("FILE", "MEMORY"))

        def vacuum() -> None:
            self._empty_the_log()
            with self.reading() as connection:
                connection.exec_driver_sql(f"PRAGMA temp_store={next(places)}")
                connection.exec_driver_sql("VACUUM")
            self._empty_the_log()

        self.with_room(vacuum)

    def _empty_the_log(self) -> None:
        with self.reading() as connection:
            deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_SQLITE
            while time.monotonic() < deadline:  # It fails at once during another checkpoint.
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    return
                time.sleep(0.05)
        raise Unavailable("The database is too busy to clear its write-ahead log. Try again.")

    def set_space_aside(self) -> None:
        """Create the disk reserve. A store in service needs one, and a backup does not."""
        if self._reserve:
            self._reserve.create()

    def close(self) -> None:
        self.engine.dispose()

    def _explained(self, error: BaseException) -> StorageFull | Unavailable:
        reason = str(error).strip().partition("\n")[0]
        obstacle = self._reserve.obstacle() if self._reserve and _hides_its_cause(error) else None
        is_full = "disk is full" in reason or "No space left" in reason
        if is_full or (obstacle and obstacle.errno in NO_ROOM):
            return StorageFull("The database's disk is full. Free some space.")
        if obstacle:
            reason = f"its folder cannot be written ({obstacle.strerror})."
        return Unavailable(f"The database cannot be used at present: {reason}")

    def _migrate(self) -> None:
        """Create the tables of a new database, or bring an existing one up to date."""
        with self.reading() as connection:
            if _revision(connection) == schema.REVISION:
                return
        from alembic import command, config

        with self.writing(even_if_full=True) as connection:
            setup = config.Config(attributes={"connection": connection})
            location = str(Path(__file__).with_name("migrations")).replace("%", "%%")
            setup.set_main_option("script_location", location)
            if _revision(connection):  # Read again, since another process may have come first.
                command.upgrade(setup, schema.REVISION)
            else:
                schema.metadata.create_all(connection, checkfirst=False)
                connection.execute(schema.registry_changes.insert().values(count=0))
                command.stamp(setup, schema.REVISION)


def _location(engine: sa.Engine) -> str:
    """Return the database's address without user, password or options, so that it may be logged."""
    url = engine.url
    server = f"{url.host or 'localhost'}:{url.port or 5432}/"
    return f"{'' if engine.name == 'sqlite' else server}{url.database}"


def _hides_its_cause(error: BaseException) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_BITS
    return code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
    if revision > schema.REVISION:
        raise NewerFormat(
            f"The store was written by a newer release (its schema is {revision}, and this "
            f"release knows up to {schema.REVISION}). Upgrade Foldstack to open it."
        )
    return revision


def _sqlite_engine(folder: Path) -> sa.Engine:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Misconfigured(f"The store {folder} cannot be created: {error.strerror}.") from None
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(folder.resolve() / SQLITE_FILE)),
        connect_args={"timeout": _SECONDS_TO_WAIT_FOR_SQLITE, "isolation_level": None},
        max_overflow=-1,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        _switch_to_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous=FULL")
        connection.execute("PRAGMA secure_delete=ON")  # Expired rows are overwritten.

    return engine


def _switch_to_write_ahead_log(connection: sqlite3.Connection) -> None:
    # The switch turns a read lock into a write lock. Waiting for that could deadlock, so SQLite
    # ignores its timeout and refuses at once if another process is opening the same new file.
    deadline = time.monotonic() + _SECONDS_TO_WAIT_FOR_SQLITE
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def run(connection: sa.Connection, statement: str, *values: object) -> sa.CursorResult[Any]:
    """Run SQL with question marks, for what predictions wait for. Building it would take longer."""
    is_native = connection.dialect.paramstyle == "qmark"
    return connection.exec_driver_sql(
        statement if is_native else statement.replace("?", "%s"), values
    )


def in_parts(items: Sequence[T], size: int = ROWS_PER_TRANSACTION) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def row_by_id(connection: sa.Connection, table: sa.Table, id_: str, noun: str) -> Any:
    found = (
        _ID.fullmatch(id_) and connection.execute(table.select().where(table.c.id == id_)).first()
    )
    if not found:
        raise NotFound(f"There is no {noun} {quoted(id_)}. `GET /{table.name}` lists them.")
    return found


def page_of(
    connection: sa.Connection, table: sa.Table, limit: int, cursor: str | None, *filters: Any
) -> tuple[list[Any], str | None]:
    """Return a page of rows, newest first, and the cursor of the next page."""
    query = table.select().where(*filters).order_by(table.c.position.desc()).limit(limit + 1)
    if cursor:
        if not re.fullmatch("[0-9]{1,9}", cursor):
            raise InvalidInput.at(
                "/cursor",
                "The cursor is not valid. Set `cursor` to the `next_cursor` of an earlier page.",
            )
        query = query.where(table.c.position < int(cursor))
    rows = list(connection.execute(query))
    return rows[:limit], str(rows[limit - 1].position) if len(rows) > limit else None
