"""The client's forecasts. The commands load this too, so pandas is imported only on use."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, TYPE_CHECKING, Any

from foldstack.client.calling import Calling, Reference, reference_to
from foldstack.client.connection import Connection, form
from foldstack.client.wire import given
from foldstack.interface.arguments import read_options
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.forecasts import ForecastOptions
from foldstack.sources.opening import Data

if TYPE_CHECKING:
    import pandas as pd

    from foldstack.interface.forecasts import Plot


class Forecasting(Calling):
    def forecast(
        self,
        model: Reference,
        history: Data = None,
        future: Data = None,
        *,
        coverage: float | None = None,
        series: Mapping[str, Any] | None = None,
        total_by: Sequence[str] | None = None,
        monitored: bool = True,
        sheet: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        date_order: str | None = None,
        missing_values: Any = None,
        header_row: int | None = None,
    ) -> "pd.DataFrame":
        """Forecast each series, and return the same frame as `Model.forecast`.

        Args:
            model: The version to use, such as "sales@production".
            history, future, coverage, series, total_by: The tables and the options, as in
                `Model.forecast`.
            monitored: Whether the service keeps the forecasts, to compare them with the actuals
                that you send later with `labels`.
            sheet, encoding, delimiter, decimal, thousands, date_order, missing_values, header_row:
                How to read the tables, as in `foldstack.train`.

        Examples:
            >>> client.forecast("demand", total_by=["shop"]).columns.tolist()
            ['shop', 'value', 'low', 'high']
        """
        arguments = dict(locals())
        import pyarrow as pa

        from foldstack.interface.answers import with_warnings
        from foldstack.interface.forecasts import forecast_frame, forecast_options

        fields = {"model": reference_to(model), "monitored": monitored, "output_format": "arrow"}
        asked = (history, future), forecast_options(arguments), read_options(arguments)
        with forecast_file(self.connection, *asked, fields) as (content, _):
            table = pa.ipc.open_file(content).read_all()
        columns = {name: table[name].to_numpy() for name in table.column_names}
        frame = forecast_frame(columns, table.schema.metadata[b"zone"].decode())
        notices = json.loads(table.schema.metadata[b"warnings"])
        return with_warnings(frame, [Notice(**each) for each in notices])

    def plot(
        self,
        model: Reference,
        series: Mapping[str, Any] | None = None,
        *,
        history: Data = None,
        future: Data = None,
        coverage: float | None = None,
    ) -> "Plot":
        """Plot some series with their forecasts and backtests, as `Model.plot` does.

        Args:
            model: The version to use.
            series, history, future, coverage: The series, the tables and the option, as in
                `Model.plot`.

        Examples:
            >>> "<svg" in client.plot("demand", {"shop": "north"}).to_html()
            True
        """
        arguments = dict(locals())
        from foldstack.interface.forecasts import Plot, forecast_options

        fields = {"model": reference_to(model), "output_format": "html"}
        asked = (history, future), forecast_options(arguments), ReadOptions()
        with forecast_file(self.connection, *asked, fields) as (content, _):
            return Plot(content.read().decode())


@contextmanager
def forecast_file(
    service: Connection,
    tables: tuple[Data, Data],
    options: ForecastOptions,
    reading: ReadOptions,
    fields: Document,
) -> Iterator[tuple[IO[bytes], Mapping[str, str]]]:
    """Send the history and the future, where there are any, and yield the reply."""
    by = None if options.total_by is None else json.dumps(options.total_by)
    fields = fields | given(
        coverage=options.coverage, total_by=by, **reading.model_dump(exclude_defaults=True)
    )
    # A field among the files makes httpx send a multipart form even if there is no table.
    files: dict[str, Any] = {"series": (None, json.dumps(options.series, default=str))}
    with ExitStack() as opened:
        for name, table in zip(("history", "future"), tables, strict=True):
            if table is not None:
                files[name] = opened.enter_context(form(table, None))["files"]["file"]
        yield opened.enter_context(
            service.download("POST", "/forecast/file", files=files, data=fields)
        )
