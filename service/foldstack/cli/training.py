"""The commands that start jobs and follow them."""

import json
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foldstack.cli import display
from foldstack.cli.options import (
    Config,
    Database,
    File,
    Files,
    Limit,
    OfModel,
    Protected,
    Reading,
    Related,
    Sql,
    json_object,
    pairs,
    read_options,
    related_tables,
    required_table,
)
from foldstack.client.wire import given, path_to
from foldstack.errors import InvalidInput, suggest
from foldstack.sources.query import Query

if TYPE_CHECKING:
    from foldstack.client.client import Client

JobId = Annotated[str, Argument(help="An ID from `foldstack jobs`.")]
Target = Annotated[list[str] | None, Option(help="The column to predict. Repeat it for several.")]
Task = Annotated[str | None, Option(help="classification, regression or multilabel.")]
Ignore = Annotated[list[str] | None, Option(help="A column to leave out. Repeat it for each.")]
TimeColumn = Annotated[
    str | None, Option(help="Validate in this column's time order, training on the past.")
]
GroupColumn = Annotated[
    str | None, Option(help="Keep rows with the same value in this column in one fold.")
]
WeightColumn = Annotated[str | None, Option(help="The column with each row's sample weight.")]
On = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=KEY[=ITS KEY]",
        help="The key of a related table, such as orders=customer_id.  [default: it is found]",
    ),
]
RelatedTime = Annotated[
    list[str] | None,
    Option(metavar="NAME=COLUMN", help="The time column of a related table.  [default: its dates]"),
]
Validation = Annotated[
    str | None,
    Option(help="auto looks for time and group columns, and random does not.  [default: auto]"),
]


def _one_or_several(names: list[str] | None) -> str | list[str] | None:
    return names[0] if names and len(names) == 1 else names or None


def _with_related(
    fields: dict[str, Any], related: list[str] | None, on: list[str] | None, times: list[str] | None
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the request with an item for each related table, and those tables' files."""
    files, listed = related_tables(related), fields.get("related", [])
    if not (isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        raise InvalidInput("The `related` in --config must be a list of JSON objects.")
    items = {name: {"name": name} for name in files} | {each.get("name"): each for each in listed}

    def item(flag: str, name: str) -> dict[str, Any]:
        if name not in items:
            raise InvalidInput(f"{flag} names no related table. {suggest(name, files)}")
        return items[name]

    for name, key in pairs("--on", on or [], "orders=customer_id"):
        ours, _, theirs = key.partition("=")
        item("--on", name).setdefault("on", {})[ours] = theirs
    for name, column in pairs("--related-time", times or [], "orders=ordered_at"):
        item("--related-time", name)["time_column"] = column
    return fields | given(related=list(items.values()) or None), files


def train(
    client: "Client",
    files: Files = None,
    target: Target = None,
    related: Related = None,
    on: On = None,
    related_time: RelatedTime = None,
    name: Annotated[
        str | None, Option(help="The model's name.  [default: model, or that of --from-model]")
    ] = None,
    preset: Annotated[str | None, Option(help="auto, fast, chen2017 or nair2022.")] = None,
    time_limit: Annotated[float | None, Option(help="The time limit, in seconds.")] = None,
    task: Task = None,
    metric: Annotated[str | None, Option(help="What to optimise, such as f1 or mae.")] = None,
    ignore: Ignore = None,
    kind: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=KIND", help="How to use a column, such as comment=text."),
    ] = None,
    decision: Annotated[
        list[str] | None,
        Option(
            metavar="CONSTRAINT=NUMBER", help="How to choose the threshold, such as min_recall=0.8."
        ),
    ] = None,
    time_column: TimeColumn = None,
    group_column: GroupColumn = None,
    validation: Validation = None,
    weight_column: WeightColumn = None,
    monotone: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=WAY", help="A guaranteed direction, such as income=decreasing."),
    ] = None,
    protected: Protected = None,
    horizon: Annotated[int | None, Option(help="Forecast this many steps ahead.")] = None,
    series_column: Annotated[
        list[str] | None, Option(help="A column that tells the series apart. Repeat it for each.")
    ] = None,
    known_ahead: Annotated[
        list[str] | None, Option(help="A column whose future is known. Repeat it for each.")
    ] = None,
    frequency: Annotated[
        str | None, Option(help="The spacing of the times, such as h, D, B, W or M.")
    ] = None,
    gaps: Annotated[
        str | None, Option(help="What a time with no row counts as: missing or zero.")
    ] = None,
    description: Annotated[str | None, Option(help="Free text, kept with the model.")] = None,
    dataset: Annotated[list[str] | None, Option(help="The ID of a stored table.")] = None,
    from_model: Annotated[
        str | None, Option(help="Start from this version, and add any new tables to its data.")
    ] = None,
    refit: Annotated[
        bool | None, Option(help="Fit its base models again.  [default: if there are new rows]")
    ] = None,
    config: Config = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Train a new version of a model. Ctrl-C cancels the job.

    Example: foldstack train examples/churn.csv --target churned --name churn
    """
    fields = json_object("--config", config)
    if not isinstance(fields.get("recipe", {}), dict):
        raise InvalidInput("The `recipe` in --config must be a JSON object.")
    fields |= given(
        target=_one_or_several(target),
        task=task,
        name=name,
        time_limit=time_limit,
        metric=metric,
        ignore=ignore,
        column_kinds=kind and dict(pairs("--kind", kind, "comment=text", of_columns=True)),
        decision=decision and dict(pairs("--decision", decision, "min_recall=0.8")),
        time_column=time_column,
        group_column=group_column,
        validation=validation,
        weight_column=weight_column,
        monotone=monotone
        and dict(pairs("--monotone", monotone, "income=decreasing", of_columns=True)),
        protected=protected,
        horizon=horizon,
        series_columns=series_column,
        known_ahead=known_ahead,
        frequency=frequency,
        gaps=gaps,
        description=description,
        dataset_ids=dataset,
        from_model=from_model,
        refit=refit,
        recipe=preset and {**fields.get("recipe", {}), "preset": preset},
    )
    from foldstack.client.jobs import start_training

    fields, others = _with_related(fields, related, on, related_time)
    tables = [*(files or []), *([Query(sql, database)] if sql else [])]
    if not (tables or fields.keys() & {"from_model", "dataset_id", "dataset_ids"}):
        raise InvalidInput("Give a file to train on, --sql, --dataset or --from-model.")
    return _outcome(
        client, start_training(client.connection, fields, tables, read_options(reading), others)
    )


def preview(
    client: "Client",
    file: File = None,
    target: Target = None,
    related: Related = None,
    on: On = None,
    related_time: RelatedTime = None,
    time_column: TimeColumn = None,
    config: Config = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Show how a table is read and, with a target, how training would split its rows.

    Example: foldstack preview examples/sales.csv --target units
    """
    from foldstack.client.connection import form

    fields = json_object("--config", config)
    fields |= given(target=_one_or_several(target), time_column=time_column)
    fields, others = _with_related(fields, related, on, related_time)
    table = required_table(file, sql, database)
    with form(table, read_options(reading), others, config=json.dumps(fields)) as sent:
        found = client.connection.call("POST", "/preview", **sent)
    display.warn_of(found)
    rows = [
        (c["name"], c["kind"], c["missing"], " | ".join(c["samples"])) for c in found["columns"]
    ]
    display.show_table(("Column", "Kind", "Missing", "First values"), rows)
    display.say(f"The table has {display.row_count(found['row_count'])}.")
    display.show_joins(found["related"])
    if found["validation"]:
        reason = display.with_flags(found["validation"]["reason"])
        tasks = ", ".join(f"{task} for {name!r}" for name, task in found["tasks"].items())
        display.say(f"The task is {tasks or found['task']}. {reason}")
    return found


def compare(
    client: "Client",
    file: File = None,
    target: Target = None,
    preset: Annotated[
        list[str] | None, Option(help="A preset. Repeat it for each.  [default: fast]")
    ] = None,
    related: Related = None,
    on: On = None,
    related_time: RelatedTime = None,
    task: Task = None,
    ignore: Ignore = None,
    time_column: TimeColumn = None,
    group_column: GroupColumn = None,
    validation: Validation = None,
    weight_column: WeightColumn = None,
    config: Config = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Cross-validate recipes against each other and against baselines.

    Example: foldstack compare examples/churn.csv --target churned --preset fast --preset chen2017
    """
    fields = json_object("--config", config) | given(
        target=_one_or_several(target),
        task=task,
        ignore=ignore,
        time_column=time_column,
        group_column=group_column,
        validation=validation,
        weight_column=weight_column,
    )
    if preset or "candidates" not in fields:
        fields["candidates"] = [
            {"name": each, "recipe": {"preset": each}} for each in preset or ["fast"]
        ]
    table = required_table(file, sql, database)
    fields, others = _with_related(fields, related, on, related_time)
    store, options = partial(client.connection.send_file, "/datasets"), read_options(reading)
    for item in (each for each in fields.get("related", []) if each.get("name") in others):
        item["dataset_id"] = store(others[item["name"]], options.for_related)["id"]
    fields["dataset_id"] = store(table, options)["id"]
    return _outcome(client, client.connection.call("POST", "/compare", json=fields))


def jobs(
    client: "Client",
    status: Annotated[str | None, Option(help="Such as running or failed.")] = None,
    model: OfModel = None,
    limit: Limit = 50,
) -> Any:
    """List the jobs, newest first.

    Example: foldstack jobs --status failed
    """
    found = client.connection.items("/jobs", limit, status=status, model=model)
    _show_jobs(found)
    return found


def job(
    client: "Client",
    id: JobId,
    wait: Annotated[float, Option(help="Seconds to wait for it to end.")] = 0,
) -> Any:
    """Show one job.

    Example: foldstack job 3f9a0c1d2e4b5a67 --wait 60
    """
    _show_jobs([found := client.connection.get(path_to("jobs", id), wait=wait)])
    return found


def cancel(client: "Client", id: JobId) -> Any:
    """Stop a job.

    Example: foldstack cancel 3f9a0c1d2e4b5a67
    """
    _show_jobs([found := client.connection.call("POST", path_to("jobs", id, "cancel"))])
    return found


def retry(client: "Client", id: JobId) -> Any:
    """Run a job's request again.

    Example: foldstack retry 3f9a0c1d2e4b5a67
    """
    return _outcome(client, client.connection.call("POST", path_to("jobs", id, "retry")))


def _show_jobs(found: list[Any]) -> None:
    rows = [
        (
            each["id"],
            each["name"] or "(a comparison)",
            display.when(each["created_at"]),
            each["stage"],
            each["error"]["detail"] if each["error"] else each["model_id"] or each["report_id"],
        )
        for each in found
    ]
    display.show_table(("Job", "Model", "Sent (UTC)", "Stage", "Outcome"), rows)


def _outcome(client: "Client", started: Any) -> Any:
    """Wait for a job, then show and return its model, or its report if it makes no model."""
    from foldstack.client.jobs import outcome

    with display.progress() as show:
        model, report = outcome(client.connection, started, show)
    display.warn_of(model or report)
    if model:
        display.say(f"Trained {model['id']} on {display.row_count(model['row_count'])}.")
        display.show_joins(model.get("related", []))
    display.show_report(client, report, [model["metric"]] if model else [])
    return model or report
