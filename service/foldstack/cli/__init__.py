"""The `foldstack` command. Each subcommand imports what it needs, so that --help is quick."""

import inspect
import json
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer

from foldstack.cli import (
    about,
    display,
    forecasting,
    monitoring,
    predicting,
    registry,
    releasing,
    service,
    stored,
    training,
)
from foldstack.cli.options import WithExitCode
from foldstack.errors import FoldstackError

Command = Callable[..., Any]

_SHARED = {
    "as_json": (Annotated[bool, Option("--json", help="Print JSON, for scripts.")], False),
    "url": (
        Annotated[str, Option(envvar="FOLDSTACK_URL", help="The address of the service.")],
        "http://127.0.0.1:8000",
    ),
    "key": (
        Annotated[
            str | None, Option(envvar="FOLDSTACK_API_KEY", show_envvar=True, help="An API key.")
        ],
        None,
    ),
}
_FIELDS_OF_OPTIONS = {
    "kind": "column_kinds",
    "dataset": "dataset_id",
    "series_column": "series_columns",
}


def _flags_of(context: Context) -> dict[str, str]:
    """Map each field of a request to the running command's flag for it."""
    from foldstack.schemas.datasets import ReadOptions

    flags = {
        _FIELDS_OF_OPTIONS.get(each.name, each.name): each.opts[0]
        for each in context.command.params
        if each.name and each.opts[0].startswith("--")
    }
    options = ReadOptions.model_fields if "reading" in flags else ()
    return flags | {name: f"{flags['reading']} {name}=…" for name in options}


def _with_a_service(function: Command) -> Command:
    """Make a command of a function that takes a `Client` and returns what --json prints."""

    @wraps(function)
    def run(context: Context, as_json: bool, url: str, key: str | None, **options: Any) -> None:
        from foldstack.client.client import Client

        display.silence(as_json)
        display.use_flags(_flags_of(context))
        with Client(url, key) as client, warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # A command shows a reply's own.
            result = function(client, **options)
        reply, exit_code = result if isinstance(result, WithExitCode) else (result, 0)
        if as_json:
            print(json.dumps(display.as_json(reply)))
        raise Exit(exit_code)

    _, *own = inspect.signature(function).parameters.values()
    own += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=type_)
        for name, (type_, default) in _SHARED.items()
    ]
    own.append(inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=Context))
    run.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in own}
    return run


app = Typer(
    help="Train stacked models on tables, and serve them over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_CLIENT_COMMANDS: list[Command] = [
    *(training.train, predicting.predict, forecasting.forecast),
    *(predicting.explain, predicting.evaluate, training.preview, training.compare),
    *(registry.models, registry.model, registry.card, registry.history),
    *(releasing.alias, releasing.aliases, releasing.challenge, releasing.promote),
    *(releasing.rollback, releasing.retrain),
    *(monitoring.monitor, monitoring.labels, monitoring.collect, monitoring.erase),
    *(registry.export, registry.import_, registry.out_of_fold),
    *(training.jobs, training.job, training.cancel, training.retry),
    *(stored.upload, stored.datasets, stored.dataset, stored.reports, stored.report, stored.delete),
    *(about.presets, about.algorithms, about.tasks, about.health, about.metrics),
]
_SERVICE_COMMANDS: list[Command] = [service.serve, service.worker, service.copy]
for _command in _SERVICE_COMMANDS + [_with_a_service(each) for each in _CLIENT_COMMANDS]:
    _help, _, _example = inspect.cleandoc(_command.__doc__ or "").partition("Example: ")
    # \b keeps the line from being wrapped, so that it can be copied.
    _name, _epilog = _command.__name__.strip("_").replace("_", "-"), f"\b\nExample:\n  {_example}"
    app.command(_name, help=_help, epilog=_epilog)(_command)


def main() -> None:
    try:
        app(prog_name="foldstack")
    except FoldstackError as error:
        sys.exit("foldstack: " + " ".join(display.with_flags(str(error)).split()))
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"foldstack: {cause}")
