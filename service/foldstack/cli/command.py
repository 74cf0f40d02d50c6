"""What the commands that use a running service have in common."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from foldstack.cli import display
from foldstack.cli.connection import Connection

Command = Callable[..., Any]

_SHARED = {
    "as_json": (Annotated[bool, Option("--json", help="Print JSON, for scripts.")], False),
    "url": (
        Annotated[str, Option(envvar="FOLDSTACK_URL", help="The service.")],
        "http://127.0.0.1:8000",
    ),
    "key": (
        Annotated[
            str | None, Option(envvar="FOLDSTACK_API_KEY", show_envvar=True, help="An API key.")
        ],
        None,
    ),
}


def with_a_service(function: Command) -> Command:
    """The function takes a `Connection` first. What it returns is what --json prints."""

    @wraps(function)
    def run(as_json: bool, url: str, key: str | None, **options: Any) -> None:
        display.silence(as_json)
        result = function(Connection(url, key, as_json), **options)
        if as_json:
            print(json.dumps(result))

    _, *own = inspect.signature(function).parameters.values()
    own += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=type_)
        for name, (type_, default) in _SHARED.items()
    ]
    run.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own}
    return run
