"""`foldstack.Client`."""

import os
from typing import Self

from foldstack.client.connection import Connection
from foldstack.client.monitoring import Watching
from foldstack.client.predicting import Predicting
from foldstack.client.registry import Registry
from foldstack.client.releasing import Releasing
from foldstack.client.training import Training


class Client(Training, Predicting, Watching, Registry, Releasing):
    """A running service, whose models are used as a local one is. Threads may share it.

    A table is whatever `foldstack.train` takes. It is fetched on this side and uploaded. A `model`
    is "churn" for the newest version, "churn:3", "churn@production", or what `train` gave.

    Args:
        url: The service, such as "http://127.0.0.1:8000".
        api_key: A key, if the service has any. By default it is that in FOLDSTACK_API_KEY.

    Example:
        >>> client = foldstack.Client(url)
        >>> client.info("demo").target
        'species'
    """

    def __init__(self, url: str, api_key: str | None = None) -> None:
        key = os.environ.get("FOLDSTACK_API_KEY") if api_key is None else api_key
        self.connection = Connection(url, key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def __repr__(self) -> str:
        return f"<foldstack.Client of {self.connection.url}>"
