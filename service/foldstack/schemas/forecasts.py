from typing import ClassVar, Literal

from pydantic import ConfigDict

from foldstack.schemas.base import Notice, Request, Row, Shape, SomeRows
from foldstack.schemas.datasets import ReadOptions
from foldstack.schemas.predictions import Coverage


class ForecastOptions(Request):
    coverage: Coverage | None = None
    """The coverage of the interval from `low` to `high`. The default is 0.9."""
    series: Row = {}
    """Forecast only the series that have these values in these series columns."""
    total_by: list[str] | None = None
    """Give totals, with a row for each value of these columns. The other series columns are summed
    over, and so is the horizon unless the time column is named."""


class ForecastRequest(ForecastOptions):
    model: str
    """`sales:3`, `sales@production`, or `sales` for the newest version."""
    history: SomeRows | None = None
    """The rows to forecast from. By default they are those that the model was trained on."""
    future: SomeRows | None = None
    """The columns that are known ahead, at the times to forecast."""
    monitored: bool = True
    """False for a forecast that is only tried out, which is then not compared with actuals."""


class ForecastForm(ReadOptions):
    files: ClassVar[dict[str, bool]] = {"history": False, "future": False}

    model: str
    coverage: Coverage | None = None
    series: str | None = None
    """JSON text, such as {"store": 3}, to forecast only the series with these values."""
    total_by: list[str] | None = None
    """The columns to give totals by. The JSON text [] gives one total of everything."""
    monitored: bool = True
    output_format: Literal["csv", "parquet", "arrow", "html"] = "csv"
    """`html` is a page that plots the first few series, with their history and backtests."""


class Forecast(Shape):
    """One series at one time, or one total. It also has the series columns and the time column."""

    model_config = ConfigDict(extra="allow")

    value: float
    low: float
    high: float


class Forecasts(Shape):
    model_id: str
    forecasts: list[Forecast]
    warnings: list[Notice]
