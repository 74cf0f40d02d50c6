"""The commands that predict, explain and evaluate with a model."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Annotated, Any

from typer import Option

from foldstack.cli import display
from foldstack.cli.connection import MODEL_HEADER, Connection, form, path_to, save
from foldstack.cli.options import ModelOption, OptionalFile, Reading, given, json_object
from foldstack.cli.scored_file import predictions_in
from foldstack.errors import InvalidInput, quoted

Rows = Annotated[list[str] | None, Option(help="A row as a JSON object. Repeat it for more.")]
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".arrow": "arrow", ".feather": "arrow"}
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".gz", ".zip")
_ROWS_SHOWN, _WARNINGS_SHOWN = 20, 5


def predict(
    service: Connection,
    file: OptionalFile = None,
    model: ModelOption = "model",
    row: Rows = None,
    keep: Annotated[list[str] | None, Option(help="A column to copy through.")] = None,
    output: Annotated[
        Path | None, Option(help="Write all rows to a .csv, .parquet or .arrow file.")
    ] = None,
    reasons: Annotated[int | None, Option(help="Add this many of each row's reasons.")] = None,
    id_column: Annotated[
        str | None, Option(help="Log the rows under these IDs, for their labels.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Refuse cells that cannot be used.")] = False,
    coverage: Annotated[float | None, Option(help="Of a regression's intervals.")] = None,
    reading: Reading = None,
) -> Any:
    """Score each row of a file, or single rows.

    Example: foldstack predict examples/june.csv --model churn --keep customer_id --output out.csv
    """
    fields = given(model=model, strict=strict, coverage=coverage)
    if bool(file) == bool(row) or (row and (keep or output or reasons)):
        raise InvalidInput(
            "Give either a file or --row. --keep, --output and --reasons are for a file, and "
            "`foldstack explain` gives a row's reasons."
        )
    if not file:
        rows = [json_object("--row", each) for each in row or []]
        fields |= given(rows=rows, ids=id_column and [each.get(id_column) for each in rows])
        reply = service.call("POST", "/predict", json=fields)
        display.warn_of(reply)
        _show_predictions(reply["predictions"])
        return reply
    if output and output.exists() and output.samefile(file):
        raise InvalidInput(f"--output would overwrite {file}, the file to score. Name another.")
    suffix = output.suffix.lower() if output else ""
    if suffix in _NOT_WRITTEN:
        display.warn([f"{output} will hold CSV. The other formats are .parquet and .arrow."])
    fields |= given(
        keep=keep, reasons=reasons, id_column=id_column, output_format=_FORMATS.get(suffix)
    )
    with (
        form(file, reading, **fields) as request,
        service.download("POST", "/predict/file", **request) as (content, headers),
    ):
        if output:
            save(content, output)
        if suffix in _FORMATS:
            content = _as_csv(content, _FORMATS[suffix])
        scored = predictions_in(content, len(set(keep or ())))
        warnings = json.loads(headers["foldstack-file-warnings"])
        reply = {"model_id": headers[MODEL_HEADER], "warnings": warnings}
        if service.wants_json:
            return reply | {"predictions": list(scored)}
        display.warn_of(reply)
        return _summarise(scored, headers[MODEL_HEADER], output)


def explain(
    service: Connection,
    row: Annotated[list[str], Option(help="A row as a JSON object. Repeat it for more.")],
    model: ModelOption = "model",
    label: Annotated[str | None, Option(help="The class whose probability to explain.")] = None,
) -> Any:
    """Show how far each column moves a row's answer. For a file, see predict --reasons.

    Example: foldstack explain --model churn --row '{"plan": "basic", "months": 7}'
    """
    rows = [json_object("--row", each) for each in row]
    reply = service.call("POST", "/explain", json=given(model=model, rows=rows, label=label))
    display.warn_of(reply)
    for each in reply["explanations"]:
        subject = "value" if each["label"] is None else f"probability of {quoted(each['label'])}"
        value, base = map(display.printable, (each["value"], each["base"]))
        display.say(f"The {subject} is {value}, where {base} is usual.")
        display.show_table(("Column", "Contribution"), each["contributions"].items())
    return reply


def evaluate(
    service: Connection,
    file: OptionalFile = None,
    model: Annotated[list[str] | None, Option(help="Repeat it to compare models.")] = None,
    dataset: Annotated[
        str | None, Option(help="The ID of a stored table, in place of a file.")
    ] = None,
    by: Annotated[list[str] | None, Option(help="A column to break the scores down by.")] = None,
    reading: Reading = None,
) -> Any:
    """Score models on labelled rows, and test whether they differ.

    Example: foldstack evaluate examples/june.csv --model churn:1 --model churn:2 --by region
    """
    if bool(file) == bool(dataset):
        raise InvalidInput("Give either a file or --dataset.")
    fields = given(models=model or ["model"], by=by, dataset_id=dataset)
    if file:
        report = service.send_file("/evaluate", file, reading, **fields)
    else:
        report = service.call("POST", "/evaluate", json=fields)
    display.warn_of(report)
    own = [service.get(path_to("models", id_))["metric"] for id_ in report["model_ids"]]
    display.show_report(service, report, own)
    return report


def _as_csv(content: IO[bytes], format_: str) -> IO[bytes]:
    import tempfile

    from pyarrow import csv, feather, parquet

    content.seek(0)
    text = tempfile.TemporaryFile()  # noqa: SIM115 - its reader closes it
    csv.write_csv((parquet if format_ == "parquet" else feather).read_table(content), text)
    return text


def _summarise(scored: Iterable[Any], model_id: str, output: Path | None) -> None:
    shown, count, warnings, warned = [], 0, [], 0
    for count, prediction in enumerate(scored, 1):
        if count <= _ROWS_SHOWN:
            shown.append(prediction)
        warned += bool(prediction["warnings"])
        if prediction["warnings"] and warned <= _WARNINGS_SHOWN:
            warnings.append(f"row {count}: {' '.join(prediction['warnings'])}")
    if warned > _WARNINGS_SHOWN:
        warnings.append(f"{warned - _WARNINGS_SHOWN} more rows have warnings.")
    display.warn(warnings)
    if not output:
        _show_predictions(shown)
    rest = " --output or --json gives them all." if count > len(shown) else ""
    ending = f" into {output}." if output else f".{rest}"
    display.say(f"{model_id} scored {display.row_count(count)}{ending}")


def _show_predictions(predictions: list[Any]) -> None:
    def cells(each: Any) -> dict[str, Any]:
        answer = {name: value for name, value in each.items() if isinstance(value, str | float)}
        found = each.get("kept", {}) | answer
        found |= {f"probability_{k}": v for k, v in each.get("probabilities", {}).items()}
        reasons = ", ".join(f"{name} {size:+.3g}" for name, size in each.get("reasons", {}).items())
        return found | ({"reasons": reasons} if reasons else {})

    rows = list(map(cells, predictions))
    display.show_table(list(rows[0]), [list(each.values()) for each in rows])
