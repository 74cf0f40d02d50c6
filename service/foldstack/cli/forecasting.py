"""The command that forecasts."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from foldstack.cli import display
from foldstack.cli.options import ModelOption, Reading, pairs, read_options, save
from foldstack.cli.predicting import ROWS_SHOWN, format_of
from foldstack.client.wire import MODEL_HEADER
from foldstack.errors import InvalidInput

if TYPE_CHECKING:
    from foldstack.client.client import Client


def forecast(
    client: "Client",
    model: ModelOption = "model",
    history: Annotated[
        str | None, Option(help="A table of newer rows.  [default: the training rows]")
    ] = None,
    future: Annotated[
        str | None, Option(help="A table of the columns that are known ahead, at the coming times.")
    ] = None,
    series: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Forecast only the series that have this value."),
    ] = None,
    total_by: Annotated[
        list[str] | None, Option(help="Give totals by this column. Repeat it for each.")
    ] = None,
    total: Annotated[bool, Option("--total", help="Give one total of everything.")] = False,
    coverage: Annotated[
        float | None, Option(help="The coverage of the intervals.  [default: 0.9]")
    ] = None,
    output: Annotated[
        Path | None,
        Option(help="Write to a .csv, .parquet or .arrow file, or plot in an .html file."),
    ] = None,
    monitored: Annotated[bool, Option(help="Keep the forecasts, to compare with actuals.")] = True,
    reading: Reading = None,
) -> Any:
    """Forecast each series of a model that was trained with --horizon.

    Example: foldstack forecast --model demand --future examples/demand/planned.csv --output out.csv
    """
    from foldstack.client.forecasting import forecast_file
    from foldstack.schemas.base import validated
    from foldstack.schemas.forecasts import ForecastOptions

    if total and total_by:
        raise InvalidInput("Give either --total or --total-by.")
    if len(chosen := dict(pairs("--series", series or [], "shop=north"))) < len(series or []):
        raise InvalidInput("--series takes one value for each column. Leave a column out for all.")
    fields = {"series": chosen, "total_by": [] if total else total_by or None, "coverage": coverage}
    asked = (history, future), validated(ForecastOptions, fields), read_options(reading)
    format_ = "arrow"
    if output:
        of_a_table = format_of(output, history, future) or "csv"
        format_ = "html" if output.suffix.lower() == ".html" else of_a_table
    sent = {"model": model, "monitored": monitored, "output_format": format_}
    with forecast_file(client.connection, *asked, sent) as (content, headers):
        warnings = json.loads(headers["foldstack-file-warnings"])
        display.warn_of(reply := {"model_id": headers[MODEL_HEADER], "warnings": warnings})
        if output:
            save(content, output)
            display.say(f"{reply['model_id']} wrote its forecast into {output}.")
            return reply
        rows = _rows_of(content)
    shown = [
        [*list(row.values())[:-3], *display.told_apart(list(row.values())[-3:])]
        for row in rows[:ROWS_SHOWN]
    ]
    display.show_table(list(rows[0]), shown)
    rest = " --output or --json gives them all." * (len(rows) > len(shown))
    display.say(f"{reply['model_id']} forecast {display.row_count(len(rows))}.{rest}")
    return reply | {"forecasts": rows}


def _rows_of(content: Any) -> list[dict[str, Any]]:
    import pyarrow as pa

    from foldstack.data.series.frequency import written

    table = pa.ipc.open_file(content).read_all()
    columns = (written(column.to_numpy()) for column in table.columns)
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]
