"""Series with their forecasts, intervals and backtests, as one self-contained HTML page."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.data.series.frequency import written
from foldstack.data.series.reading import series_name
from foldstack.evaluation.page import templates
from foldstack.evaluation.plots import SIDE, Axis
from foldstack.model.forecasting import history as histories
from foldstack.model.forecasting.forecaster import Forecasted, Forecaster
from foldstack.tasks.forecasting.predicting import ForecastTarget

MOST_PLOTS = 6
_FEWEST_STEPS, _MOST_STEPS, _HORIZONS_SHOWN = 60, 1500, 6


@dataclass
class SeriesPlot:
    """The paths are in a box of 100 by `SIDE`."""

    title: str
    y_axis: Axis
    times: list[object]
    """The first time, the first that is forecast, and the last."""
    origin: float
    paths: dict[str, str]


def render(forecaster: Forecaster, target: ForecastTarget, found: Forecasted) -> str:
    shown = range(min(len(found.panel), MOST_PLOTS))
    return templates.get_template("series.html").render(
        target=target,
        model_id=forecaster.id,
        count=len(found.panel),
        plots=[_plot(forecaster, target, found, number) for number in shown],
        warnings=found.warnings,
        side=SIDE,
    )


def _plot(
    forecaster: Forecaster, target: ForecastTarget, found: Forecasted, number: int
) -> SeriesPlot:
    layout, panel = target.layout, found.panel
    stop = panel.firsts[number] + panel.lengths[number]
    wanted = max(_FEWEST_STEPS, _HORIZONS_SHOWN * layout.horizon, 3 * layout.season)
    count = min(panel.lengths[number], wanted, _MOST_STEPS)
    steps, values = np.arange(stop - count, stop), panel.values[: panel.stops[number]][-count:]
    ahead = found.steps[own := found.series == number]
    answers = target.fields(found.outputs[own])
    tested, of_tests, starts = _backtests(forecaster, panel.keys[number], steps)
    drawn = np.concatenate([values, answers["low"], answers["high"], of_tests])
    axis = Axis.around(drawn[~np.isnan(drawn)].tolist())

    def across(step: float) -> float:
        return round(100 * (step - steps[0]) / (ahead[-1] - steps[0]), 2)

    def path(at: Integers, heights: Vector, breaks: np.ndarray | bool = False) -> str:
        known = ~np.isnan(heights)
        are_firsts = (~np.append(False, known[:-1]) | breaks)[known]
        spots = (
            f"{across(x)} {SIDE - axis(y):g}"
            for x, y in zip(at[known], heights[known], strict=True)
        )
        # A line of no length shows a lone value as a dot.
        return "".join(
            f"M{s}h0" if first else f"L{s}" for s, first in zip(spots, are_firsts, strict=True)
        )

    around = np.concatenate([steps[-1:], ahead, ahead[::-1]])
    band = np.concatenate([values[-1:], answers["high"], answers["low"][::-1]])
    ends = np.array([steps[0], ahead[0], ahead[-1]])
    return SeriesPlot(
        series_name(layout, panel.keys[number]) if layout.series_columns else target.name,
        axis,
        written(layout.frequency.times(ends, panel.offsets[number])),
        across(steps[-1]),
        {
            "band": path(around, band) + "Z",
            "history": path(steps, values),
            "backtests": path(tested, of_tests, starts),
            "forecast": path(around[: 1 + len(ahead)], np.append(values[-1], answers["value"])),
        },
    )


def _backtests(
    forecaster: Forecaster, key: tuple[str, ...], shown: Integers
) -> tuple[Integers, Vector, np.ndarray]:
    """Return the steps and values of a series' backtests, and mark where each begins."""
    history = forecaster.history
    if not history or (number := history.panel.numbers.get(key)) is None:
        return np.empty(0, np.int64), np.empty(0), np.empty(0, bool)
    stored, positions = history.panel, history.backtests[:, histories.POSITION].astype(np.int64)
    steps = stored.firsts[number] + positions - stored.bounds[number]
    own = (stored.series_at(positions) == number) & np.isin(steps, shown)
    tests, steps = history.backtests[own], steps[own]
    origins = steps - tests[:, histories.STEP]
    return steps, tests[:, histories.OUTPUTS][:, 0], np.diff(origins, prepend=np.nan) != 0
