"""What a forecasting model says of how it read its series."""

import numpy as np

from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import ABSENT, Panel
from foldstack.data.series.reading import Placed, series_name
from foldstack.errors import listed, quoted
from foldstack.evaluation.summary import joined
from foldstack.model.forecasting.notes import ended_warnings
from foldstack.schemas.base import Notice

_SHORT = 8


def description(layout: Layout, count: int) -> str:
    seasons = joined(list(map(str, layout.seasons)), "and") if layout.seasons else ""
    plural = "seasons" if len(layout.seasons) > 1 else "a season"
    sentences = [
        f"The table has {count:,} series, with a value for {layout.frequency.spoken} and "
        + (f"{plural} of {seasons} steps." if seasons else "no clear season.")
    ]
    uses = {
        "Known ahead, and used at the times to forecast": layout.known_ahead,
        "Used only up to the start of a forecast": layout.past,
        "Fixed for each series": layout.static,
    }
    sentences += [f"{use}: {listed(names)}." for use, names in uses.items() if names]
    return " ".join(sentences)


def only_with_sales(name: str) -> Notice:
    message = (
        f"{quoted(name)} is used only for the past. It is missing wherever a row is, so knowing it "
        "would give away that the target is above 0. To use it ahead, add the rows whose target "
        "is 0."
    )
    return Notice(code="not_known_ahead", message=message, column=name)


def of_series(layout: Layout, panel: Panel, given: Placed) -> list[Notice]:
    warnings, inside = [], np.zeros(len(panel.cells) + 1, np.int64)
    inside[panel.bounds[:-1]], inside[panel.stops] = 1, -1
    target = panel.cells[np.cumsum(inside)[:-1] > 0, 0]
    if count := int((target == ABSENT).sum()):
        message = (
            f"{count:,} times within the series have no row, and their values count as unknown. If "
            "no row means that nothing was sold or counted, set `gaps` to `zero`."
        )
        warnings.append(Notice(code="missing_times", message=message, count=count))
    if count := int(np.isfinite(target).sum()) - len(given.points.measured.steps):
        message = (
            f"{count:,} times have no row, and count as 0, up to the end of the table. If their "
            "values are unknown instead, set `gaps` to `missing`."
        )
        warnings.append(Notice(code="missing_times", message=message, count=count))
    if count := int(np.isnan(target).sum()):
        message = f"{count:,} rows within the series have no target, and count as unknown."
        warnings.append(Notice(code="unlabelled_rows", message=message, count=count))
    if count := int((panel.firsts > panel.firsts.min() + layout.horizon).sum()):
        message = (
            f"{count:,} of the series start late. The times before their first row do not count."
        )
        warnings.append(Notice(code="late_series", message=message, count=count))
    if len(short := np.flatnonzero(panel.lengths < _SHORT)):
        message = (
            f"{len(short):,} of the series have fewer than {_SHORT} steps, such as "
            f"{series_name(layout, panel.keys[short[0]])}. Their forecasts and intervals rest "
            "mostly on how other series went on from so short a history."
        )
        warnings.append(Notice(code="short_series", message=message, count=len(short)))
    return warnings + ended_warnings(layout, panel)
