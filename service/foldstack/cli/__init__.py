"""The `foldstack` command. Each subcommand imports what it needs, so that --help is quick."""

import sys

import typer

from foldstack.cli import service
from foldstack.errors import FoldstackError

app = typer.Typer(
    help="Train stacked classifiers on tables, and serve them over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(service.serve)
app.command()(service.worker)


def main() -> None:
    try:
        app(prog_name="foldstack")
    except FoldstackError as error:
        sys.exit(f"foldstack: {error}")
