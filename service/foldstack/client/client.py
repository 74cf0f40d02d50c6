"""The public client, which is put together from the other modules here."""

import os
from typing import Self

from foldstack.client.connection import Connection
from foldstack.client.forecasting import Forecasting
from foldstack.client.monitoring import Watching
from foldstack.client.predicting import Predicting
from foldstack.client.registry import Registry
from foldstack.client.releasing import Releasing
from foldstack.client.training import Training


class Client(Training, Predicting, Forecasting, Watching, Registry, Releasing):
    """A client of a running Foldstack service. Threads may share one.

    A table can be anything that `foldstack.train` takes. The client reads it and uploads it. Name
    a version of a model as "churn:3", as "churn" for the newest version, or as "churn@production"
    for the version that an alias points to. A version that a method returned works too.

    Args:
        url: The address of the service, such as "http://127.0.0.1:8000".
        api_key: An API key, if the service needs one. The default is the value of the environment
            variable FOLDSTACK_API_KEY.

    Examples:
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
