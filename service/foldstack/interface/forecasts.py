"""Forecasts as a pandas frame and as a plot, the same from a local model and from a served one."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from foldstack.interface.arguments import column_names
from foldstack.interface.report import in_a_frame
from foldstack.schemas.base import Document, validated
from foldstack.schemas.forecasts import ForecastOptions


class Plot:
    """A page with a plot of each series. A notebook shows it, and `to_html` gives it as text."""

    def __init__(self, page: str) -> None:
        self._page = page

    def to_html(self) -> str:
        """Return the plots as one self-contained HTML page."""
        return self._page

    def _repr_html_(self) -> str:
        return in_a_frame(self._page, "Forecast", 420 if self._page.count("<figure>") < 2 else 720)


def forecast_options(arguments: Document) -> ForecastOptions:
    series, by = arguments["series"] or {}, arguments.get("total_by")
    if isinstance(series, Mapping):  # A value that was taken from a frame has a NumPy type.
        series = {str(name): getattr(own, "item", lambda: own)() for name, own in series.items()}  # noqa: B023
    fields = {"series": series, "total_by": None if by is None else column_names(by)}
    return validated(ForecastOptions, fields | {"coverage": arguments["coverage"]})


def forecast_frame(columns: Mapping[str, Any], zone: str | None) -> pd.DataFrame:
    """Times get the zone of the training table. An hour that the clocks skip is left out."""
    frame = pd.DataFrame(dict(columns))
    for name in frame.select_dtypes("datetime"):
        frame[name] = frame[name].astype("datetime64[us]")
        if zone:
            frame[name] = frame[name].dt.tz_localize(zone, [True] * len(frame), "NaT")
            frame = frame.dropna(subset=name, ignore_index=True)
    return frame
