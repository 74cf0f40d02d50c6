"""The commands for a model's traffic and its labels."""

from collections import ChainMap
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from foldstack.cli import display
from foldstack.cli.options import (
    At,
    AtColumn,
    Database,
    File,
    Name,
    Reading,
    Reference,
    Sql,
    Time,
    WithExitCode,
    read_options,
    required_table,
)
from foldstack.errors import InvalidInput
from foldstack.evaluation.figures import with_interval

if TYPE_CHECKING:
    from foldstack.client.client import Client

_COLUMNS_SHOWN = 10
_EXIT_CODES = {"drifted": 3, "contradicted": 4}


def monitor(client: "Client", model: Reference, since: Time = None, until: Time = None) -> Any:
    """Show a model's drift and performance, by default on its latest rows and labels.

    The exit status is 3 if the rows have drifted, 4 if the labels contradict the estimated
    scores, and otherwise 0.

    Example: foldstack monitor churn@production --since 2026-06-01
    """
    found = display.as_json(client.monitor(model, since, until))
    counts = f"{display.row_count(found['row_count'])}, {found['labelled_count']:,} with a label"
    display.say(f"{found['model_id']}: {found['status']} ({counts}). {found['summary']}")
    if columns := found["columns"][:_COLUMNS_SHOWN]:
        rows = [(each["name"], each["distance"], each["change"] or "no") for each in columns]
        display.show_table(("Column", "Distance", "Drifted"), rows)
    reports = found.get("targets") or {None: found}
    scores = [
        (
            name,
            _heading(client, m),
            _with_interval(score),
            _with_interval((own["realised"] or {}).get(m)),
        )
        for name, own in reports.items()
        for m, score in own["estimated"].items()
    ]
    if scores:
        display.show_table(("Target", "Score", "Estimated", "From labels"), scores)
        display.say(found["assumption"])
    for name, own in reports.items():
        if name and own["fairness"]:
            display.say(f"For the target {name!r}:")
        display.show_groups(own["fairness"], found["summary"])
    return WithExitCode(found, _EXIT_CODES.get(found["status"], 0))


def labels(
    client: "Client",
    name: Name,
    file: File = None,
    id_column: Annotated[
        str | None, Option(help="The column with the IDs.  [default: the only other one, or id]")
    ] = None,
    label_column: Annotated[
        str | None, Option(help="The column with the outcomes.  [default: the target, or label]")
    ] = None,
    at: At = None,
    at_column: AtColumn = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Send the true outcomes of rows that were predicted with IDs.

    The exit status is 1 if no label matches a logged prediction.

    Example: foldstack labels churn examples/june.csv --id-column customer_id --at 2026-06-01
    """
    table, options = required_table(file, sql, database), dict(read_options(reading))
    options |= {"at": at, "at_column": at_column}
    counts = display.as_json(client.labels(name, table, id_column, label_column, **options))
    display.warn_of(counts)
    if not counts["matched"]:
        display.fail(
            f"No label matched a logged prediction of {name}. Check that the rows were predicted "
            "with --id-column, that the IDs are the same, and that any --at names their time."
        )
        return WithExitCode(counts, 1)
    said = [f"{counts['matched']:,} label{'s' * (counts['matched'] != 1)} matched a prediction."]
    if counts["replaced"]:
        said.append(f"{counts['replaced']:,} of them replaced an earlier label.")
    if counts["unknown"]:
        said.append(f"{counts['unknown']:,} matched none.")
    display.say(" ".join(said))
    return counts


def collect(client: "Client", name: Name, since: Time = None, until: Time = None) -> Any:
    """Store the labelled rows as a data set, for train --dataset or evaluate --dataset.

    Example: foldstack collect churn --since 2026-06-01
    """
    dataset = client.collect(name, since, until)
    display.say(f"The data set {dataset.id} has {display.row_count(dataset.row_count)}.")
    return dataset


def erase(
    client: "Client",
    name: Name,
    id: Annotated[list[str] | None, Option(help="The ID of a row. Repeat it for more.")] = None,
    all_rows: Annotated[bool, Option("--all", help="Erase all the model's logged rows.")] = False,
) -> Any:
    """Delete rows and their labels from the prediction log, and from data sets made of it.

    Example: foldstack erase churn --id C200000
    """
    if bool(id) == all_rows:
        raise InvalidInput("Give either --id or --all.")
    reply = display.as_json(client.erase(name, id or None, all_rows=all_rows))
    display.say(f"Erased {display.row_count(reply['erased'])}.")
    for field, words in (
        ("changed_dataset_ids", "Data sets that have lost rows"),
        ("deleted_dataset_ids", "Data sets that were deleted"),
        (
            "model_ids",
            "Versions that were trained on these rows, which you should retrain and then delete",
        ),
    ):
        if reply[field]:
            display.say(f"{words}: {', '.join(reply[field])}.")
    return reply


def _heading(client: "Client", metric: str) -> str:
    return ChainMap(*(task["metrics"] for task in client.connection.tasks.values()))[metric]


def _with_interval(score: Any) -> str | None:
    return with_interval(score["value"], score["low"], score["high"]) if score else None
