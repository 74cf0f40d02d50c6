"""The commands for data sets and reports, and deleting."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foldstack.cli import display
from foldstack.cli.options import (
    Database,
    File,
    Limit,
    OfModel,
    Reading,
    Reason,
    Sql,
    read_options,
    required_table,
    save,
)
from foldstack.client.wire import alias_path, given, path_to

if TYPE_CHECKING:
    from foldstack.client.client import Client


class Deletable(StrEnum):
    model = "model"
    alias = "alias"
    dataset = "dataset"
    report = "report"
    job = "job"


def upload(
    client: "Client",
    file: File = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Store a table as a data set, and see how it was read.

    Example: foldstack upload examples/churn.csv --read missing_values=-999
    """
    table = required_table(file, sql, database)
    _show_dataset(found := client.connection.send_file("/datasets", table, read_options(reading)))
    return found


def datasets(client: "Client", limit: Limit = 50) -> Any:
    """List the data sets, newest first.

    Example: foldstack datasets --limit 10
    """
    found = client.connection.items("/datasets", limit)
    rows = [
        (e["id"], e["file_name"], e["row_count"], len(e["columns"]), display.when(e["created_at"]))
        for e in found
    ]
    display.show_table(("Data set", "File", "Rows", "Columns", "Stored (UTC)"), rows)
    return found


def dataset(
    client: "Client",
    id: Annotated[str, Argument(help="An ID from `foldstack datasets`.")],
    output: Annotated[Path | None, Option(help="Write its rows to this CSV file.")] = None,
) -> Any:
    """Show how a data set was read.

    Example: foldstack dataset 3f9a0c1d2e4b5a67 --output table.csv
    """
    _show_dataset(found := client.connection.get(path_to("datasets", id)))
    _write(client, path_to("datasets", id, "file"), output)
    return found


def reports(client: "Client", model: OfModel = None, limit: Limit = 50) -> Any:
    """List the reports, newest first.

    Example: foldstack reports --model churn
    """
    found = client.connection.items("/reports", limit, model=model)
    rows = [
        (
            e["id"],
            e["kind"],
            ", ".join(e["model_ids"]),
            e["file_name"],
            display.when(e["created_at"]),
        )
        for e in found
    ]
    display.show_table(("Report", "Kind", "Models", "File", "Made (UTC)"), rows)
    return found


def report(
    client: "Client",
    id: Annotated[str, Argument(help="An ID from `foldstack reports`.")],
    output: Annotated[Path | None, Option(help="Write it to this HTML file.")] = None,
) -> Any:
    """Show a report.

    Example: foldstack report 3f9a0c1d2e4b5a67 --output report.html
    """
    display.show_report(client, found := client.connection.get(path_to("reports", id)), [])
    _write(client, path_to("reports", id, "html"), output)
    return found


def delete(
    client: "Client",
    kind: Annotated[Deletable, Argument()],
    id: Annotated[str, Argument(help="Such as churn:3, churn@production or 3f9a0c1d2e4b5a67.")],
    reason: Reason = None,
) -> Any:
    """Delete a version, an alias, a data set, a report or a job.

    Example: foldstack delete model churn:1 --reason 'Trained on the wrong file'
    """
    path = alias_path(id) if kind == Deletable.alias else path_to(f"{kind}s", id)
    client.connection.call("DELETE", path, params=given(reason=reason))
    display.say(f"Deleted the {kind} {id}.")
    return {"deleted": id}


def _show_dataset(found: Any) -> None:
    display.warn_of(found)
    rows = [(c["name"], c["kind"], c["distinct"], c["missing"]) for c in found["columns"]]
    display.show_table(("Column", "Kind", "Distinct", "Missing"), rows)
    display.say(f"The data set {found['id']} has {display.row_count(found['row_count'])}.")


def _write(client: "Client", path: str, output: Path | None) -> None:
    if output:
        with client.connection.download("GET", path) as (content, _):
            save(content, output)
        display.say(f"Wrote {output}.")
