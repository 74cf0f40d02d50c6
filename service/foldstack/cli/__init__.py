"""The `foldstack` command. Each subcommand imports what it needs, so that --help is quick."""

import sys

import typer

from foldstack.cli import client, service, transfer
from foldstack.errors import FoldstackError

app = typer.Typer(
    help="Train stacked classifiers on tables, and serve them over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (service.serve, service.worker, service.copy):
    app.command()(_command)
for _client_command in (client.train, client.predict, client.evaluate, client.models):
    app.command()(_client_command)
app.command("export")(transfer.export_model)
app.command()(transfer.out_of_fold)
app.command("import")(transfer.import_model)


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
