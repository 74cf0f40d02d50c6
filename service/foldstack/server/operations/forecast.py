"""Serving forecasts, and logging them so that their actuals can follow."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from pydantic_core import to_json

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.series.frequency import DAY, written
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import Key
from foldstack.model.forecasting.answers import (
    Columns,
    forecast_columns,
    sums_series,
    total_columns,
)
from foldstack.model.forecasting.forecaster import MOST_FORECASTS, Forecasted
from foldstack.model.predictor import Predictor
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Upload
from foldstack.schemas.forecasts import ForecastForm, ForecastOptions, ForecastRequest
from foldstack.schemas.monitoring import EVENT_TIMES, LONGEST_ID
from foldstack.server.serving.log_writer import NOT_LOGGED, Sent
from foldstack.server.serving.traffic import Traffic
from foldstack.server.store import Store
from foldstack.server.store.prediction_log import UNPLANNED

if TYPE_CHECKING:
    from foldstack.model.forecasting.forecaster import Source

_ROWS_IN_A_PART, _NUMBERS_OF_A_FORECAST = 8192, 3


def forecast_json(store: Store, traffic: Traffic, request: ForecastRequest) -> list[bytes]:
    most = store.settings.max_reply_numbers // _NUMBERS_OF_A_FORECAST
    most = most if request.total_by is None else MOST_FORECASTS
    return _reply(traffic, *_answer(traffic, request, request.history, request.future, most))


async def forecast_a_few(traffic: Traffic, request: ForecastRequest) -> list[bytes]:
    """Do what `forecast_json` does, on the event loop, since a thread would take longer to wake."""
    found, columns = _forecast(traffic, request, request.history, request.future, MOST_FORECASTS)
    write = traffic.recorder.log.write_a_few
    if traffic.is_monitored and not await write(*_entry(traffic, found)):
        found.warnings.append(NOT_LOGGED)
    return _reply(traffic, columns, found.warnings)


def _reply(traffic: Traffic, columns: Columns, warnings: list[Notice]) -> list[bytes]:
    """Build the reply in parts, so that no step holds the GIL for long."""
    time_column, parts = traffic.predictor.forecaster.layout.time_column, list[bytes]()
    lists = {n: written(own) if n == time_column else own.tolist() for n, own in columns.items()}
    for start in range(0, len(lists["value"]), _ROWS_IN_A_PART):
        rows = zip(*(own[start : start + _ROWS_IN_A_PART] for own in lists.values()), strict=True)
        text = to_json([dict(zip(lists, row, strict=True)) for row in rows])[1:-1]
        parts.append(b"," + text if parts else text)
    reply = to_json({"model_id": traffic.predictor.id, "forecasts": [], "warnings": warnings})
    before, key, after = reply.partition(b'"forecasts":[')
    return [before + key, *parts, after]


def forecast_file(
    store: Store,
    traffic: Traffic,
    form: ForecastForm,
    options: ForecastOptions,
    uploads: dict[str, Upload],
) -> tuple[Iterator[bytes], list[Notice]]:
    import pyarrow as pa

    from foldstack.data.writing import file_chunks
    from foldstack.evaluation import series_plots
    from foldstack.server.operations.datasets import open_upload

    forecaster = traffic.predictor.forecaster
    with ExitStack() as opened:
        tables = {n: opened.enter_context(open_upload(store, own)) for n, own in uploads.items()}
        history, future = tables.get("history"), tables.get("future")
        if form.output_format == "html":
            found = forecaster.forecast(history, future, options.series, threads=traffic.threads)
            target = forecaster.target.covering(options.coverage)
            return iter([series_plots.render(forecaster, target, found).encode()]), found.warnings
        columns, warnings = _answer(traffic, options, history, future, MOST_FORECASTS)
    if form.output_format == "csv" and (time_column := forecaster.layout.time_column) in columns:
        columns[time_column] = written(columns[time_column])
    metadata = {"warnings": to_json(warnings), "zone": forecaster.layout.zone or ""}
    batches = pa.table(columns, metadata=metadata).to_batches(_ROWS_IN_A_PART)
    return file_chunks(iter(batches), form.output_format), warnings


def _answer(
    traffic: Traffic,
    options: ForecastOptions,
    history: "Source | None",
    future: "Source | None",
    most: int,
) -> tuple[Columns, list[Notice]]:
    found, columns = _forecast(traffic, options, history, future, most)
    if traffic.is_monitored and not traffic.recorder.log.write(*_entry(traffic, found)):
        found.warnings.append(NOT_LOGGED)
    return columns, found.warnings


def _forecast(
    traffic: Traffic,
    options: ForecastOptions,
    history: "Source | None",
    future: "Source | None",
    most: int,
) -> tuple[Forecasted, Columns]:
    forecaster = traffic.predictor.forecaster
    target, layout = forecaster.target.covering(options.coverage), forecaster.layout
    by = total_columns(layout, options.total_by)
    found = forecaster.forecast(
        history, future, options.series, sums_series(layout, by), traffic.threads, most
    )
    found.warnings += target.warnings()
    return found, forecast_columns(target, found, by)


def _entry(traffic: Traffic, found: Forecasted) -> tuple[Predictor, Matrix, Sent]:
    panel, layout = found.panel, traffic.predictor.forecaster.layout
    ids, at = logged_as(layout, list(panel.keys), found.series, steps := found.steps)
    sent = traffic.sent(
        ids, [UNPLANNED if each else {} for each in found.is_unplanned.tolist()], at
    )
    if layout.frequency.has_dates:  # The log keeps it for its days from when the actuals are due.
        due = layout.frequency.times(steps.max(keepdims=True) + 1).astype(float).item()
        sent = sent._replace(arrived=max(sent.arrived, due))
    return traffic.predictor, found.outputs, sent


def logged_as(
    layout: Layout, keys: list[Key], series: Integers, steps: Integers
) -> tuple[list[str], Vector]:
    """Return the ID and the event time under which each series and step is logged."""
    names = [json.dumps(key, separators=(",", ":")) for key in keys]
    names = [
        name if len(name) < LONGEST_ID - 50 else hashlib.sha256(name.encode()).hexdigest()
        for name in names
    ]
    times = layout.frequency.times(steps)
    texts = times.astype(str).tolist()
    ids = [f"{names[own]}@{time}" for own, time in zip(series.tolist(), texts, strict=True)]
    first, last = EVENT_TIMES
    if layout.frequency.has_dates and first <= (at := times.astype(float)).min() <= at.max() < last:
        return ids, at
    # The log needs a date, so other times count as days from its first.
    return ids, first + steps % ((last - first) // DAY) * DAY
