"""The commands that use a running service."""

import csv
import io
import json
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from foldstack.cli.options import LOCAL, AsJson, File, Key, Reading, Url
from foldstack.errors import FoldstackError, InvalidInput, TrainingFailed

if TYPE_CHECKING:
    from foldstack.cli.connection import Connection

_ROWS_SHOWN = 20


def train(
    files: Annotated[
        list[Path] | None, Argument(help="One table, or several to train on together.")
    ] = None,
    target: Annotated[str | None, Option(help="The column to predict.")] = None,
    name: Annotated[str | None, Option(help="[default: model, or that of --from-model]")] = None,
    preset: Annotated[str | None, Option(help="auto, fast, chen2017 or nair2022.")] = None,
    time_limit: Annotated[float | None, Option(help="Seconds.")] = None,
    decision: Annotated[
        list[str] | None, Option(metavar="WISH=NUMBER", help="Such as min_recall=0.8.")
    ] = None,
    weight_column: Annotated[str | None, Option(help="How much each row counts.")] = None,
    description: Annotated[str | None, Option(help="Free text, kept with the model.")] = None,
    from_model: Annotated[str | None, Option(help="Restack this model, adding any files.")] = None,
    refit: Annotated[bool, Option("--refit", help="Fit its members again too.")] = False,
    config: Annotated[str | None, Option(help="JSON with any other field of /train.")] = None,
    reading: Reading = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Train a new version of a model. Ctrl-C cancels the job."""
    from foldstack.cli import connection, display

    service, fields = connection.Connection(url, key), _configured(config)
    flags = {
        "target": target,
        "name": name,
        "time_limit": time_limit,
        "decision": decision and dict(connection.pairs("--decision", decision, "min_recall=0.8")),
        "weight_column": weight_column,
        "description": description,
        "from_model": from_model,
        "refit": refit or None,
        "recipe": preset and {**fields.get("recipe", {}), "preset": preset},
    }
    fields |= {field: value for field, value in flags.items() if value is not None}
    if not (files or fields.keys() & {"from_model", "dataset_id", "dataset_ids"}):
        raise InvalidInput("Give a file to train on, or --from-model.")
    *earlier, last = files or [None]  # type: ignore[list-item]
    for file in earlier:
        with connection.form(file, reading) as request:
            fields.setdefault("dataset_ids", []).append(
                service.call("POST", "/datasets", **request)["id"]
            )
    sending = (
        connection.form(last, reading, config=json.dumps(fields))
        if last
        else nullcontext({"json": fields})
    )
    with sending as request:
        job = service.call("POST", "/train", **request)
    job = _followed(service, job)
    if job["status"] != "succeeded":
        raise TrainingFailed(job["error"]["detail"] if job["error"] else "The job was cancelled.")
    model = service.call("GET", f"/models/{job['model_id']}")
    if as_json:
        print(json.dumps(model))
        return
    display.warn(warning["message"] for warning in model["warnings"])
    display.say(f"Trained {model['id']} on {model['row_count']:,} rows.")
    _show_report(service, service.call("GET", f"/reports/{model['report_id']}"))


def predict(
    file: File,
    model: Annotated[str, Option(help="Such as churn, churn:3 or churn@production.")] = "model",
    keep: Annotated[list[str] | None, Option(help="A column to copy through.")] = None,
    output: Annotated[Path | None, Option(help="Write all rows to this CSV file.")] = None,
    strict: Annotated[bool, Option("--strict", help="Refuse cells that cannot be used.")] = False,
    reading: Reading = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Score each row of a file."""
    from foldstack.cli import connection, display

    service = connection.Connection(url, key)
    with (
        connection.form(file, reading, model=model, keep=keep, strict=strict) as request,
        service.download("POST", "/predict/file", **request) as (scored, model_id),
    ):
        if output:
            with output.open("wb") as destination:
                shutil.copyfileobj(scored, destination)
        rows = _scored_rows(scored)
        if as_json:
            print(
                json.dumps({"model_id": model_id, "predictions": list(map(_as_prediction, rows))})
            )
            return
        shown, count, warnings = [], 0, []
        for count, row in enumerate(rows, 1):
            if warning := row.pop("warnings"):
                warnings.append(f"row {count}: {warning}")
            if count <= _ROWS_SHOWN:
                shown.append(
                    [
                        f"{float(v):.4f}" if k.startswith("probability_") else v
                        for k, v in row.items()
                    ]
                )
    display.warn(
        warnings[:5] + [f"{len(warnings) - 5} more rows have warnings."] * (len(warnings) > 5)
    )
    if not output:
        display.show_table(list(row), shown)
    rest = " --output or --json gives them all." if count > len(shown) else ""
    display.say(
        f"{model_id} scored {count:,} rows" + (f" into {output}." if output else f".{rest}")
    )


def evaluate(
    file: File,
    model: Annotated[list[str] | None, Option(help="Repeat it to compare models.")] = None,
    by: Annotated[list[str] | None, Option(help="A column to break the scores down by.")] = None,
    reading: Reading = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """Score models on a labelled file, and test whether they differ."""
    from foldstack.cli import connection, display

    service = connection.Connection(url, key)
    with connection.form(file, reading, models=model or ["model"], by=by) as request:
        report = service.call("POST", "/evaluate", **request)
    if as_json:
        print(json.dumps(report))
        return
    display.warn(w["message"] for w in report["warnings"] if w["code"] != "undefined_metric")
    _show_report(service, report)


def models(
    name: Annotated[str | None, Argument(help="Only the versions of this model.")] = None,
    as_json: AsJson = False,
    url: Url = LOCAL,
    key: Key = None,
) -> None:
    """List the models, newest first."""
    from foldstack.cli import connection, display

    service, found, cursor = connection.Connection(url, key), [], ""
    while cursor is not None:
        page = service.call(
            "GET", "/models", params={"cursor": cursor} | ({"name": name} if name else {})
        )
        found += page["items"]
        cursor = page["next_cursor"]
    if as_json:
        print(json.dumps(found))
        return
    rows = []
    for model in found:
        scores = next(e["metrics"] for e in model["leaderboard"] if e["kind"] == "stack")
        trained = model["created_at"][:16].replace("T", " ")
        aliases = ", ".join(model["aliases"])
        rows.append(
            (model["id"], aliases, model["target"], scores["log_loss"], scores["accuracy"], trained)
        )
    display.show_table(
        ("Model", "Aliases", "Target", "Log loss", "Accuracy", "Trained (UTC)"), rows
    )


def _configured(config: str | None) -> dict[str, Any]:
    try:
        fields = json.loads(config or "{}")
    except ValueError as error:
        raise InvalidInput(f"--config is not valid JSON: {error}.") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("recipe", {}), dict):
        raise InvalidInput("--config must be a JSON object, and so must its `recipe`.")
    return fields


def _followed(service: "Connection", job: Any) -> Any:
    from foldstack.cli import display

    path = f"/jobs/{job['id']}"
    try:
        with display.progress_bar() as bar:
            task = bar.add_task(job["stage"], total=1)
            while not job["finished_at"]:
                job = service.call("GET", path, params={"wait": 0.4})
                bar.update(task, completed=job["progress"], description=job["stage"])
    except KeyboardInterrupt:
        service.call("POST", f"{path}/cancel")
        raise FoldstackError("The job was cancelled.") from None
    return job


def _show_report(service: "Connection", report: Any) -> None:
    from foldstack.cli import display

    display.show_entries(report["entries"])
    if report.get("segments"):
        display.show_segments(report["segments"])
    display.say(report["summary"])
    print(f"Full report: {service.url.rstrip('/')}/#/reports/{report['id']}")


def _scored_rows(scored: IO[bytes]) -> "csv.DictReader[str]":
    scored.seek(0)
    csv.field_size_limit(1 << 24)
    return csv.DictReader(io.TextIOWrapper(scored, "utf-8", newline=""))


def _as_prediction(row: dict[str, str]) -> dict[str, Any]:
    *kept, label = list(row)[: list(row).index("label") + 1]
    classes = [name.removeprefix("probability_") for name in list(row)[len(kept) + 1 : -1]]
    return {
        "kept": {name: row[name] for name in kept},
        # In CSV, a label that looks like a formula has an apostrophe before it.
        "label": row[label] if row[label] in classes else row[label][1:],
        "probabilities": {name: float(row[f"probability_{name}"]) for name in classes},
        "warnings": row["warnings"],
    }
