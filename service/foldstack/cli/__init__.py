"""The `foldstack` command. Each subcommand imports what it needs, so that --help is quick."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import typer

from foldstack.cli import about, monitoring, predicting, registry, service, stored, training
from foldstack.cli.command import Command, with_a_service
from foldstack.errors import FoldstackError

app = typer.Typer(
    help="Train stacked models on tables, and serve them over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_CLIENT_COMMANDS: list[Command] = [
    *(
        training.train,
        predicting.predict,
        predicting.explain,
        predicting.evaluate,
        training.compare,
    ),
    *(registry.models, registry.model, registry.alias, registry.rollback, registry.history),
    *(monitoring.monitor, monitoring.labels, monitoring.collect, monitoring.erase),
    *(registry.export, registry.import_, registry.out_of_fold),
    *(training.jobs, training.job, training.cancel, training.retry),
    *(stored.upload, stored.datasets, stored.dataset, stored.reports, stored.report, stored.delete),
    *(about.presets, about.algorithms, about.tasks, about.health, about.metrics),
]
_SERVICE_COMMANDS: list[Callable[..., Any]] = [service.serve, service.worker, service.copy]
for _command in _SERVICE_COMMANDS + [with_a_service(each) for each in _CLIENT_COMMANDS]:
    _help, _, _example = inspect.cleandoc(_command.__doc__ or "").partition("Example: ")
    # \b keeps the line from being wrapped, so that it can be copied.
    _name, _epilog = _command.__name__.strip("_").replace("_", "-"), f"\b\nExample:\n  {_example}"
    app.command(_name, help=_help, epilog=_epilog)(_command)


def main() -> None:
    try:
        app(prog_name="foldstack")
    except FoldstackError as error:
        sys.exit("foldstack: " + " ".join(str(error).split()))
    except OSError as error:
        sys.exit(
            f"foldstack: {error.filename}: {error.strerror}"
            if error.filename
            else f"foldstack: {error}"
        )
