"""Connecting to PostgreSQL, directly or through a pooler."""

import sqlalchemy as sa
from sqlalchemy import exc

from foldstack.errors import Misconfigured, require_extra

_IMPATIENT = {"connect_timeout": "3", "tcp_user_timeout": "10000", "client_encoding": "utf8"}
_READ_ONLY, _NO_PRIVILEGE = "25006", "42501"


def postgres_engine(url: str) -> sa.Engine:
    if not url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise Misconfigured(
            "`FOLDSTACK_DATABASE_URL` must be postgresql://user:password@host/database."
        )
    require_extra("postgres", "psycopg", "`FOLDSTACK_DATABASE_URL`")
    if not _is_unambiguous(url):
        raise Misconfigured(
            "`FOLDSTACK_DATABASE_URL` is not a valid URL. Check its port and the names of its "
            "options, and percent-encode special characters in its password, such as %40 for @."
        )
    parsed = sa.make_url(url).set(drivername="postgresql+psycopg")
    return sa.create_engine(
        parsed.update_query_dict(_IMPATIENT | dict(parsed.query)),
        # A prepared statement lives in one server session, which a pooler swaps at any commit.
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
        pool_timeout=5,
    )


def is_refusal(error: BaseException) -> bool:
    """Tell whether the server declined a valid statement, as it does once it is a standby."""
    return getattr(error, "sqlstate", None) in (_READ_ONLY, _NO_PRIVILEGE)


def _is_unambiguous(url: str) -> bool:
    """Tell whether the URL parses with no part of the password taken for something else.

    The password ends at its first bare @, and the driver's errors quote whatever follows it.
    """
    from psycopg.pq import Conninfo

    try:
        parsed = sa.make_url(url.replace("%40", "_"))
    except (exc.ArgumentError, ValueError):
        return False
    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    values = [value for repeats in parsed.normalized_query.values() for value in repeats]
    user = "" if parsed.username is None else f"{parsed.username}@"
    return set(parsed.query) <= known and url.count("@") == "".join([user, *values]).count("@")
