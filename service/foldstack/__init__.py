"""Foldstack: stacked models on tables, in Python and behind a REST API.

model = foldstack.train("churn.csv", target="churned")
model.predict(frame)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldstack.errors import FoldstackError

if TYPE_CHECKING:
    from foldstack.client.client import Client
    from foldstack.interface.model import Model, load
    from foldstack.interface.training import train
    from foldstack.sources.query import Query
    from foldstack.sources.sql_writing import to_sql

__version__ = "0.1.0"
__all__ = ["Client", "FoldstackError", "Model", "Query", "load", "to_sql", "train"]
_MODULES = {
    "Client": "client.client",
    "Model": "interface.model",
    "Query": "sources.query",
    "load": "interface.model",
    "to_sql": "sources.sql_writing",
    "train": "interface.training",
}


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that the command line starts quickly."""
    if name in _MODULES:
        return getattr(import_module(f"foldstack.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'foldstack' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def dask_setup(worker: object) -> None:
    """`dask worker --preload foldstack` calls this, so that no job waits for imports."""
    import_module("foldstack.server.worker.cluster").prepare_once()
