"""The commands for versions, their history and their files."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from typer import Argument, Option

from foldstack.cli import display
from foldstack.cli.options import (
    Limit,
    Name,
    Reason,
    Reference,
    Time,
    save,
)
from foldstack.client.wire import MODEL_HEADER, path_to
from foldstack.errors import InvalidInput, quoted

if TYPE_CHECKING:
    from foldstack.client.client import Client

_COLUMNS_SHOWN = 20


def models(
    client: "Client",
    name: Annotated[str | None, Argument(help="List only the versions of this model.")] = None,
) -> Any:
    """List the models, newest first.

    Example: foldstack models churn
    """
    found = client.connection.items("/models", None, name=name)
    rows = []
    for each in found:
        scores = next(e for e in each["leaderboard"] if e["kind"] == "stack")["metrics"]
        task = client.connection.tasks[each["task"]]
        score = ", ".join(
            f"{task['metrics'].get(m, m)} {display.printable(scores[m])}"
            for m in dict.fromkeys([each["metric"], *task["headlines"][1:2]])
            if m in scores
        )
        aliases, trained = ", ".join(each["aliases"]), display.when(each["created_at"])
        rows.append((each["id"], aliases, each["target"], score, trained))
    display.show_table(("Model", "Aliases", "Target", "Score", "Trained (UTC)"), rows)
    return found


def model(
    client: "Client",
    reference: Reference,
    openapi: Annotated[
        bool, Option("--openapi", help="Print an OpenAPI document for its rows.")
    ] = False,
    signature: Annotated[
        bool, Option("--signature", help="Print the names of its inputs and outputs, as JSON.")
    ] = False,
) -> Any:
    """Show one version, with the columns that matter most.

    Example: foldstack model churn@production
    """
    if openapi or signature:
        part = "openapi.json" if openapi else "signature"
        document = client.connection.get(path_to("models", reference, part))
        display.say(json.dumps(document))
        return document
    found = client.connection.get(path_to("models", reference))
    display.warn_of(found)
    size = display.row_count(found["row_count"])
    display.say(f"{found['id']} predicts {quoted(found['target'])}, and was trained on {size}.")
    importance = found["importance"]
    columns = sorted(found["columns"], key=lambda each: -importance.get(each["name"], -1))
    rows = [(each["name"], each["kind"], importance.get(each["name"])) for each in columns]
    display.show_table(("Column", "Kind", "Importance"), rows[:_COLUMNS_SHOWN])
    if len(rows) > _COLUMNS_SHOWN:
        display.say(f"--json gives all {len(rows)} columns.")
    display.show_joins(found.get("related", []))
    display.show_report(
        client, client.connection.get(path_to("reports", found["report_id"])), [found["metric"]]
    )
    return found


def history(
    client: "Client",
    name: Name,
    alias: Annotated[str | None, Option(help="List only the changes to this alias.")] = None,
    until: Time = None,
    limit: Limit = 50,
) -> Any:
    """List what was done to a model, newest first.

    Example: foldstack history churn --alias production --until 2026-06-03
    """
    found = client.connection.items(
        path_to("models", name, "history"), limit, alias=alias, until=until
    )
    fields = "action", "alias", "version", "previous_version", "challenger", "share", "by", "reason"
    worded = [
        e | {"share": None if e["share"] is None else f"{100 * e['share']:g}%"} for e in found
    ]
    rows = [(display.when(each["at"]), *map(each.get, fields)) for each in worded]
    display.show_table(
        (
            "When (UTC)",
            "Action",
            "Alias",
            "Version",
            "Previous version",
            "Challenger",
            "Share",
            "By",
            "Reason",
        ),
        rows,
    )
    return found


def export(
    client: "Client",
    model: Reference,
    output: Annotated[Path | None, Option(help="[default: NAME-VERSION.foldstack]")] = None,
    include_training_rows: Annotated[
        bool, Option("--include-training-rows", help="Allow the file to hold training rows.")
    ] = False,
) -> Any:
    """Write a model to a .foldstack file.

    Example: foldstack export churn@production --output churn.foldstack
    """
    return _download(
        client, model, "export", ".foldstack", output, include_training_rows=include_training_rows
    )


def card(
    client: "Client",
    model: Reference,
    output: Annotated[Path | None, Option(help="[default: NAME-VERSION-card.html]")] = None,
) -> Any:
    """Write a model card: one printable HTML page for a reviewer.

    Example: foldstack card churn@production --output card.html
    """
    if output and output.suffix.lower() == ".pdf":
        raise InvalidInput("The card is HTML. Name a .html file, and print that from a browser.")
    return _download(client, model, "card", "-card.html", output)


def out_of_fold(
    client: "Client",
    model: Reference,
    output: Annotated[Path | None, Option(help="[default: NAME-VERSION-out-of-fold.csv]")] = None,
) -> Any:
    """Write the out-of-fold predictions for the training rows as CSV.

    Example: foldstack out-of-fold churn --output folds.csv
    """
    return _download(client, model, "out-of-fold", "-out-of-fold.csv", output)


def import_(
    client: "Client",
    file: Annotated[Path, Argument(help="A .foldstack file.")],
    name: Annotated[str | None, Option(help="[default: the name in the file]")] = None,
    reason: Reason = None,
) -> Any:
    """Store a .foldstack file as the next version of a model.

    Example: foldstack import churn.foldstack --name churn
    """
    found = display.as_json(client.push(file, name, reason=reason))
    display.warn_of(found)
    display.say(f"Imported {file} as {found['id']}.")
    return found


def _download(
    client: "Client", model: str, part: str, ending: str, output: Path | None, **query: Any
) -> Any:
    with client.connection.download("GET", path_to("models", model, part), params=query) as (
        content,
        headers,
    ):
        model_id = headers[MODEL_HEADER]
        output = output or Path(quote(model_id.replace(":", "-"), safe="") + ending)
        save(content, output)
    display.say(f"Wrote {output} from {model_id}.")
    return {"model_id": model_id, "file": str(output)}
