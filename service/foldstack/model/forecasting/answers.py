"""Forecasts as the columns of a table: for each series and time, or as totals."""

from statistics import NormalDist
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.names import find_column, match_names
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import Panel
from foldstack.errors import InvalidInput, listed
from foldstack.model.forecasting import history as histories
from foldstack.model.forecasting.forecaster import Forecasted
from foldstack.model.forecasting.history import History
from foldstack.tasks.forecasting.predicting import NEVER_NEGATIVE, SPREAD, VALUE, ForecastTarget

Columns = dict[str, Any]
"""Arrays by name. The series columns come first, and then the time column."""


def total_columns(layout: Layout, total_by: list[str] | None) -> list[str] | None:
    offered = [*layout.series_columns, layout.time_column]
    if total_by is None:
        return None
    if others := match_names(total_by, layout.static + layout.known_ahead + layout.past):
        raise InvalidInput.at(
            "/total_by",
            f"Totals go by the series columns and the time, which are {listed(offered)}. For "
            f"totals by {listed(others)}, train with that among the `series_columns`.",
        )
    named = {find_column(name, offered, "total_by") for name in total_by}
    return None if len(named) == len(offered) else [name for name in offered if name in named]


def sums_series(layout: Layout, by: list[str] | None) -> bool:
    return by is not None and not set(by) >= set(layout.series_columns)


def forecast_columns(target: ForecastTarget, found: Forecasted, by: list[str] | None) -> Columns:
    if by is None:
        named = naming(target.layout, found.panel, found.series, found.steps)
        return named | target.fields(found.outputs)
    return _totals(target, found, by)


def naming(layout: Layout, panel: Panel, series: Integers, steps: Integers) -> Columns:
    """Return the series columns and the time column of some rows."""
    columns: Columns = {}
    for at, name in enumerate(layout.series_columns):
        values = np.array([key[at] for key in panel.keys], object)
        if name in layout.numbered and all(map(is_a_whole_number, values)):
            values = values.astype(np.int64)
        columns[name] = values[series]
    return columns | {layout.time_column: layout.frequency.times(steps, panel.offsets[series])}


def is_a_whole_number(text: str) -> bool:
    """Tell whether a text is a number that would be written the same way again."""
    return len(text) < 16 and text.removeprefix("-").isdecimal() and str(int(text)) == text


def backtest_columns(target: ForecastTarget, history: History) -> Columns:
    panel, tests = history.panel, history.backtests
    series = panel.series_at(positions := tests[:, histories.POSITION].astype(np.int64))
    steps = panel.firsts[series] + positions - panel.bounds[series]
    answers = target.fields(tests[:, histories.OUTPUTS])
    own = {"step": tests[:, histories.STEP].astype(np.int64) + 1, "label": panel.values[positions]}
    return (
        own
        | {"prediction": answers.pop("value"), **answers}
        | naming(target.layout, panel, series, steps)
    )


def codes_of(
    layout: Layout, panel: Panel, series: Integers, steps: Integers
) -> dict[str, Integers]:
    """Number the values that some rows have in the series columns and in the time column."""
    codes = {
        name: np.unique(np.array([key[at] for key in panel.keys], object), return_inverse=True)[1]
        for at, name in enumerate(layout.series_columns)
    }
    codes = {name: own[series] for name, own in codes.items()}
    return codes | {layout.time_column: np.unique(steps, return_inverse=True)[1]}


def grouped(groups: Integers, codes: dict[str, Integers], by: list[str]) -> Integers:
    """Split numbered groups further by some columns, and number the results in order."""
    for own in map(codes.__getitem__, by):
        groups = np.unique(groups * (own.max() + 1) + own, return_inverse=True)[1]
    return groups


def _totals(target: ForecastTarget, found: Forecasted, by: list[str]) -> Columns:
    """Sum the forecasts for the steps after the last value of any series in the same total."""
    layout, panel, series, steps = target.layout, found.panel, found.series, found.steps
    codes = codes_of(layout, panel, series, steps)
    sets = grouped(np.zeros_like(series), codes, [n for n in by if n != layout.time_column])
    origins = np.full(sets.max() + 1, -(2**62))
    np.maximum.at(origins, sets, (panel.firsts + panel.lengths)[series])
    ahead = steps - origins[sets]
    is_current = (panel.firsts + panel.lengths)[series] > origins[sets] - layout.horizon
    kept = np.flatnonzero(is_current & (ahead >= 0) & (ahead < layout.horizon))
    codes, outputs = {name: own[kept] for name, own in codes.items()}, found.outputs[kept]
    totals = grouped(np.zeros_like(kept), codes, by)
    firsts = kept[np.unique(totals, return_index=True)[1]]
    named = naming(layout, panel, series[firsts], steps[firsts])
    values = np.bincount(totals, outputs[:, VALUE])
    deviations = np.sqrt(_variances(target, totals, codes, outputs))
    reach = NormalDist().inv_cdf((1 + target.coverage) / 2) * deviations
    floors = np.where(np.bincount(totals, 1 - outputs[:, NEVER_NEGATIVE]), -np.inf, 0)
    ends = {"low": np.maximum(values - reach, floors), "high": values + reach}
    return {name: named[name] for name in by} | {"value": values, **ends}


def _variances(
    target: ForecastTarget, totals: Integers, codes: dict[str, Integers], outputs: Matrix
) -> Vector:
    """Errors that rows have in common add up, and the others add up in their squares."""
    variances = np.zeros(totals.max() + 1)
    for component in target.components:
        groups = grouped(totals, codes, component.columns)
        sums = np.bincount(groups, outputs[:, SPREAD])
        variances += component.share * np.bincount(totals, outputs[:, SPREAD] * sums[groups])
    if target.layout.has_counts:  # A count with a mean of 0.1 cannot vary less than a coin does.
        chances = np.abs(outputs[:, VALUE]).clip(max=1)
        variances = np.maximum(variances, np.bincount(totals, chances * (1 - chances)))
    return variances
