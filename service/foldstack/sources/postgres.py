"""PostgreSQL's infinite dates, which Python has no value for."""

from typing import Any

import psycopg
from psycopg.adapt import Loader
from psycopg.pq import Format


class _FiniteLoader(Loader):
    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual
        self._load = usual(oid, context).load

    def load(self, data: Any) -> Any:
        return None if data[-8:] == b"infinity" else self._load(data)


def read_infinity_as_missing(connection: Any) -> None:
    for name in ("date", "timestamp", "timestamptz"):
        connection.adapters.register_loader(name, _FiniteLoader)
