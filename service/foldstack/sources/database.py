"""Connecting to a caller's database, with no password in any error."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import exc

from foldstack.errors import InvalidInput, Misconfigured, Unavailable, quoted, require_extra
from foldstack.sources.query import URL_VARIABLE

_SECRET_OPTION = re.compile("pass|pwd|secret|token|key|credential|odbc_connect", re.IGNORECASE)
_SECONDS_TO_CONNECT = "10"


@contextmanager
def transaction(database_url: str | None, writes: bool) -> Iterator[sa.Connection]:
    """Yield a connection whose work is rolled back unless the caller commits it."""
    url = _parsed(database_url or os.environ.get(URL_VARIABLE))
    is_sqlite = url.get_backend_name() == "sqlite"
    if is_sqlite and not writes and "uri" not in url.query:
        Path(url.database or "").stat()  # Connecting would make an empty database.
    try:
        connection = sa.create_engine(url, poolclass=sa.NullPool).connect()
    except (ImportError, exc.NoSuchModuleError) as error:
        driver = quoted(url.drivername)
        raise Misconfigured(
            f"The SQLAlchemy driver for {driver} cannot be loaded: {error}. Install that driver."
        ) from None
    except (exc.SQLAlchemyError, ValueError, TypeError) as error:
        raise Unavailable(f"The database cannot be reached: {_cause(error, url)}") from None
    try:
        with connection:
            if is_sqlite:  # Its driver would commit CREATE and DROP at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield connection
    except exc.SQLAlchemyError as error:
        kind = Unavailable if getattr(error, "connection_invalidated", False) else InvalidInput
        raise kind(f"The SQL statement failed: {_cause(error, url)}") from None


def _parsed(text: str | None) -> sa.URL:
    if not text:
        raise InvalidInput(
            f"No database was given. Set `{URL_VARIABLE}` to its URL. Or pass `database_url` in "
            "Python, or `--database` on the command line."
        )
    try:
        url = sa.make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    # A password ends at its first bare @. The rest would be looked up as a host, and be quoted.
    if url is None or (isinstance(text, str) and re.match(r"[^/]*//[^:/]*:[^@]*@.*@", text)):
        raise InvalidInput(
            "The database's URL is not valid. Write it as postgresql://user:password@host/database "
            "or sqlite:///file.db, with %40 for any other @."
        )
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        require_extra("postgres", "psycopg", "PostgreSQL")
        options = {"connect_timeout": _SECONDS_TO_CONNECT, "client_encoding": "utf8", **url.query}
        return url.set(drivername="postgresql+psycopg", query=options)
    return url


def _cause(error: Exception, url: sa.URL) -> str:
    """Return the driver's own first line. The later ones quote the statement and its rows."""
    text = str(getattr(error, "orig", None) or error)
    secrets = [url.password] + [
        value
        for name, values in url.normalized_query.items()
        for value in values
        if _SECRET_OPTION.search(name)
    ]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return text.partition("\n")[0]
