"""`foldstack.Query`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

URL_VARIABLE = "FOLDSTACK_SQL_URL"
"""It is not FOLDSTACK_DATABASE_URL, which is the service's own store."""


@dataclass(frozen=True)
class Query:
    """The rows of a SQL query, for wherever a table is taken. It is run each time that it is used.

    Args:
        sql: One SELECT statement. Its transaction is never committed.
        database_url: A SQLAlchemy URL, such as "postgresql://user:password@host/database" or
            "sqlite:///shop.db". By default it is that in FOLDSTACK_SQL_URL.
        parameters: Values for the placeholders in `sql`, such as `:month`.

    Examples:
        >>> foldstack.to_sql(june, "june", "sqlite:///shop.db")
        >>> sql = "SELECT * FROM june WHERE plan = :plan"
        >>> basic = foldstack.Query(sql, "sqlite:///shop.db", {"plan": "basic"})
        >>> len(model.predict(basic)) == len(june[june.plan == "basic"])
        True
    """

    sql: str
    database_url: str | None = field(default=None, repr=False)
    parameters: Mapping[str, Any] | None = None
