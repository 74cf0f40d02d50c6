"""The commands that predict, explain and evaluate with a model."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from foldstack.cli import display
from foldstack.cli.options import (
    At,
    AtColumn,
    Database,
    File,
    ModelOption,
    Protected,
    Reading,
    Related,
    Sql,
    json_object,
    read_options,
    related_tables,
    save,
    table_from,
)
from foldstack.cli.scored_file import predictions_in
from foldstack.client.wire import MODEL_HEADER, given, path_to
from foldstack.errors import InvalidInput, quoted
from foldstack.evaluation.figures import alike

if TYPE_CHECKING:
    from foldstack.client.client import Client

Rows = Annotated[list[str] | None, Option(help="A row as a JSON object. Repeat it for more.")]
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".arrow": "arrow", ".feather": "arrow"}
_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".gz", ".zip")
ROWS_SHOWN, _WARNINGS_SHOWN = 20, 5


def predict(
    client: "Client",
    file: File = None,
    model: ModelOption = "model",
    row: Rows = None,
    related: Related = None,
    keep: Annotated[list[str] | None, Option(help="A column to copy to the output.")] = None,
    output: Annotated[
        Path | None, Option(help="Write all rows to a .csv, .parquet or .arrow file.")
    ] = None,
    output_table: Annotated[
        str | None, Option(help="Add all rows to this table of --database, or create it.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Delete that table's rows first.")] = False,
    reasons: Annotated[
        int | None,
        Option(help="Give this many reasons for each prediction."),
    ] = None,
    id_column: Annotated[
        str | None, Option(help="Log the rows under this column's IDs, so that labels can follow.")
    ] = None,
    at: At = None,
    at_column: AtColumn = None,
    monitored: Annotated[bool, Option(help="Count the rows in monitoring.")] = True,
    include_model_id: Annotated[
        bool, Option("--include-model-id", help="Say which version answered each row.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Refuse cells that cannot be used.")] = False,
    coverage: Annotated[
        float | None,
        Option(help="That of the intervals, which is 0.9 by default, or of label sets to add."),
    ] = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Score each row of a table, or single rows.

    Example: foldstack predict examples/june.csv --model churn --keep customer_id --output out.csv
    """
    fields = given(model=model, strict=strict, coverage=coverage, at=at, monitored=monitored)
    table = table_from(file, sql, database)
    if bool(table) == bool(row) or (
        row and (keep or output or output_table or reasons or at_column or related)
    ):
        raise InvalidInput(
            "Give either a file, --sql or --row. --keep, --output, --output-table, --reasons, "
            "--related and --at-column are for a table, and `foldstack explain` gives a row's "
            "reasons."
        )
    if (output and output_table) or (replace and not output_table):
        raise InvalidInput(
            "Give either --output or --output-table. --replace goes with the latter."
        )
    if not table:
        rows = [json_object("--row", each) for each in row or []]
        fields |= given(rows=rows, ids=id_column and [each.get(id_column) for each in rows])
        reply = client.connection.call("POST", "/predict", json=fields)
        display.warn_of(reply)
        _show_predictions(reply["predictions"])
        return reply
    from foldstack.client.connection import form
    from foldstack.sources.opening import opened

    if output_table:
        from foldstack.client.frames import as_frame
        from foldstack.sources.sql_writing import check_destination, to_sql

        check_destination(output_table, database)  # Before any row is logged.
    format_ = "arrow" if output_table else output and format_of(output, file)
    fields |= given(keep=keep, reasons=reasons, id_column=id_column, output_format=format_)
    fields |= given(at_column=at_column, include_model_id=include_model_id)
    service = client.connection
    with (
        opened(table) as source,
        form(source, read_options(reading), related_tables(related), **fields) as request,
        service.download("POST", "/predict/file", **request) as (content, headers),
    ):
        if output:
            save(content, output)
        if output_table:
            frame, _ = as_frame(service, content, headers, source)
            to_sql(frame, output_table, database, replace=replace)
        if format_:
            content = _as_csv(content, format_)
        targets = service.get(path_to("models", headers[MODEL_HEADER], "signature")).get(
            "targets", ()
        )
        scored = predictions_in(content, len(set(keep or ())), targets)
        warnings = json.loads(headers["foldstack-file-warnings"])
        reply = {"model_id": headers[MODEL_HEADER], "warnings": warnings}
        if display.is_silent():
            return reply | {"predictions": list(scored)}
        display.warn_of(reply)
        # A challenger may have answered some of an alias's rows.
        scorer = f"{model} ({headers[MODEL_HEADER]})" if "@" in model else headers[MODEL_HEADER]
        return _summarise(scored, scorer, output or output_table)


def explain(
    client: "Client",
    file: File = None,
    row: Rows = None,
    model: ModelOption = "model",
    related: Related = None,
    target: Annotated[str | None, Option(help="The target to explain, of several.")] = None,
    label: Annotated[str | None, Option(help="The class or tag to explain.")] = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Show how much each column contributes to a prediction. For many rows, see predict --reasons.

    Example: foldstack explain --model churn --row '{"plan": "basic", "months": 7}'
    """
    service, fields = client.connection, given(model=model, target=target, label=label)
    if bool(table := table_from(file, sql, database)) == bool(row):
        raise BadParameter("Give either --row, a file or --sql.")
    if row and related:
        raise BadParameter("--related goes with a table. A --row brings its related rows along.")
    if row:
        rows = [json_object("--row", each) for each in row]
        reply = service.call("POST", "/explain", json=fields | {"rows": rows})
    else:
        fields["related"] = related_tables(related)
        reply = service.send_file("/explain", table, read_options(reading), **fields)
    display.warn_of(reply)
    for each in reply["explanations"]:
        subject = "value" if each["label"] is None else f"probability of {quoted(each['label'])}"
        value, base = display.told_apart([each["value"], each["base"]])
        display.say(f"The {subject} is {value}, against {base} for an average row.")
        sizes = alike(list(each["contributions"].values()))
        display.show_table(
            ("Column", "Contribution"), zip(each["contributions"], sizes, strict=True)
        )
    return reply


def evaluate(
    client: "Client",
    file: File = None,
    model: Annotated[
        list[str] | None, Option(help="A version to score. Repeat it to compare several.")
    ] = None,
    dataset: Annotated[
        str | None, Option(help="The ID of a stored table, in place of a file.")
    ] = None,
    related: Related = None,
    by: Annotated[list[str] | None, Option(help="A column to break the scores down by.")] = None,
    protected: Protected = None,
    metric: Annotated[
        str | None,
        Option(help="The metric that names the winner.  [default: the models' own, if they agree]"),
    ] = None,
    sql: Sql = None,
    database: Database = None,
    reading: Reading = None,
) -> Any:
    """Score models on labelled rows, and test whether they differ.

    Example: foldstack evaluate examples/june.csv --model churn:1 --model churn:2 --by region
    """
    if bool(table := table_from(file, sql, database)) == bool(dataset):
        raise InvalidInput("Give either a file, --sql or --dataset.")
    options: dict[str, Any] = dict(read_options(reading))
    options |= {
        "by": by or [],
        "protected": protected or [],
        "metric": metric,
        "dataset_id": dataset,
        "related": related_tables(related),
    }
    report = display.as_json(client.evaluate(model or ["model"], table, **options))
    display.warn_of(report)
    own = [client.connection.get(path_to("models", id_))["metric"] for id_ in report["model_ids"]]
    display.show_report(client, report, own)
    return report


def format_of(output: Path, *files: str | None) -> str | None:
    """Return None for CSV."""
    from foldstack.sources.opening import is_local

    for file in filter(is_local, filter(None, files)):
        if output.exists() and output.samefile(file):
            raise InvalidInput(f"--output would overwrite {file}, the file to score. Name another.")
        if output.resolve().is_relative_to(Path(file).resolve()):
            raise InvalidInput(f"--output lies inside {file}, the folder to score. Name another.")
    if output.suffix.lower() in _NOT_WRITTEN:
        display.warn([f"{output} will hold CSV. The other formats are .parquet and .arrow."])
    return _FORMATS.get(output.suffix.lower())


def _as_csv(content: IO[bytes], format_: str) -> IO[bytes]:
    import tempfile

    from pyarrow import feather, parquet

    from foldstack.data.writing import file_chunks

    content.seek(0)
    text = tempfile.TemporaryFile()  # noqa: SIM115 - its reader closes it
    table = (parquet if format_ == "parquet" else feather).read_table(content)
    text.writelines(file_chunks(iter(table.to_batches()), "csv"))
    return text


def _summarise(scored: Iterable[Any], model_id: str, output: Path | str | None) -> None:
    shown, count, warnings, warned = [], 0, [], 0
    for count, prediction in enumerate(scored, 1):
        if count <= ROWS_SHOWN:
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
        ends = [name for name in ("value", "low", "high") if name in answer]
        found = each.get("kept", {}) | answer
        found |= zip(ends, display.told_apart([each[name] for name in ends]), strict=True)
        for name, own in each.get("targets", {}).items():
            found |= {f"{name}.{key}": cell for key, cell in cells(own).items()}
        if "labels" in each:  # A column for each of many tags would not fit.
            tags = (f"{tag} ({each['probabilities'][tag]:.2f})" for tag in each["labels"])
            found["labels"] = ", ".join(tags) or "(none)"
        else:
            found |= {f"probability_{k}": v for k, v in each.get("probabilities", {}).items()}
        if "label_set" in each:
            found["label_set"] = ", ".join(each["label_set"]) or "(none)"
        return found | ({"reasons": " ".join(each["reason_texts"])} if "reasons" in each else {})

    rows = list(map(cells, predictions))
    display.show_table(list(rows[0]), [list(each.values()) for each in rows])
