"""Foldstack: stacked models on tables, in Python and behind a REST API.

model = foldstack.train("churn.csv", target="churned")
model.predict(frame)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldstack.errors import FoldstackError

if TYPE_CHECKING:
    from foldstack.interface import Model, load, train

__version__ = "0.1.0"
__all__ = ["FoldstackError", "Model", "load", "train"]


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that the command line starts quickly."""
    if name in __all__:
        return getattr(import_module("foldstack.interface"), name)
    raise AttributeError(f"module 'foldstack' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def dask_setup(worker: object) -> None:
    """`dask worker --preload foldstack` calls this, so that no job waits for imports."""
    import_module("foldstack.server.worker.cluster").prepare_once()
