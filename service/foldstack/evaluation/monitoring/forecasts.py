"""A forecasting model's status, from the actuals of the forecasts that it has served."""

from datetime import UTC, datetime

import numpy as np
from scipy.special import chdtrc

from foldstack.arrays import Vector
from foldstack.evaluation.entries import Answers
from foldstack.evaluation.figures import percents
from foldstack.evaluation.monitoring.scores import DRAWS, Labelled, scores_of
from foldstack.model.specification import Specification
from foldstack.schemas.monitoring import Monitoring, Period, Status
from foldstack.schemas.predictions import DEFAULT_COVERAGE
from foldstack.schemas.reports import Score
from foldstack.tasks.forecasting.predicting import SPREAD, VALUE, ForecastTarget
from foldstack.tasks.regression.metrics import are_covered

_ASSUMPTION = (
    "The estimate is the score of the backtests in training, over all steps of the horizon. It "
    "assumes that the series go on as they did. The first steps alone usually score better."
)
_MOST_PERIODS, _FEWEST_ROWS = 100, 5
_FAR_TOO_FEW, _CHANCE, _LARGEST_ERROR = 0.75, 0.002, 4


def assess(
    spec: Specification, window: tuple[datetime, datetime], served: dict[float, int], rows: Labelled
) -> Monitoring:
    """`served` counts the forecasts by the time that they are for. A row's case is its series."""
    target = spec.target
    assert isinstance(target, ForecastTarget)
    names = list(dict.fromkeys([*target.metrics.estimated, spec.metric]))
    estimated = {name: own for name, own in spec.expected[0].metrics.items() if name in names}

    def realised(some: Labelled, draws: int = 0) -> dict[str, Score] | None:
        if not some:
            return None
        truth = spec.task().truth(some.targets, some.cases if np.ptp(some.cases) else None, None)
        answered = Answers.of(target, some.outputs).against(truth, truth.resampled(draws))
        return scores_of(target.metrics if draws else names, answered)

    periods, times = [], np.array(sorted(served))
    for own in np.array_split(times, min(len(times), _MOST_PERIODS)) if served else ():
        inside = rows.take((rows.times >= own[0]) & (rows.times <= own[-1]))
        start, end = (datetime.fromtimestamp(each, UTC) for each in own[[0, -1]])
        period = Period(
            start=start,
            end=end,
            row_count=sum(map(served.__getitem__, own.tolist())),
            labelled_count=len(inside),
            distance=0,
            drifted=[],
            estimated=estimated,
            realised=realised(inside),
        )
        periods.append(period)
    status, summary = _status(target, rows, sum(served.values()))
    return Monitoring(
        model_id=spec.id,
        since=window[0],
        until=window[1],
        row_count=sum(served.values()),
        labelled_count=len(rows),
        status=status,
        summary=summary,
        columns=[],
        estimated=estimated,
        assumption=_ASSUMPTION,
        realised=realised(rows, DRAWS),
        periods=periods,
    )


def _status(target: ForecastTarget, rows: Labelled, served: int) -> tuple[Status, str]:
    if not served:
        return "waiting", "No forecast has been served for this period."
    if len(rows) < _FEWEST_ROWS:
        return "waiting", (
            f"{len(rows)} of the {served:,} forecasts have their actual, and monitoring needs at "
            f"least {_FEWEST_ROWS}. Send the actuals as labels when you have them."
        )
    recent = np.unique(rows.times)[-max(target.layout.horizon, _FEWEST_ROWS) :]
    rows = rows.take(rows.times >= recent[0])
    covered = float(np.mean(are_covered(rows.targets, target.choose(rows.outputs))))
    summary = (
        f"{percents(covered, decimals=0)[0]} of the latest {len(rows):,} actuals lie within the "
        f"{DEFAULT_COVERAGE:.0%} intervals of their forecasts."
    )
    errors = (rows.targets - rows.outputs[:, VALUE]) / rows.outputs[:, SPREAD]
    if covered >= _FAR_TOO_FEW or _chance(target, errors, len(np.unique(rows.cases))) > _CHANCE:
        return "ok", f"{summary} That agrees with the backtests."
    side = {1: "higher", -1: "lower"}.get(round(np.sign(errors).mean()))
    summary += " That is fewer than chance explains."
    summary += f" They are mostly {side} than was forecast." if side else ""
    return "contradicted", (
        f"{summary} Forecast from the latest history, and train again if that does not help."
    )


def _chance(target: ForecastTarget, errors: Vector, series: int) -> float:
    """Return the chance of errors so large. Rows that err alike count as fewer."""
    layout, times = target.layout, len(errors) / series
    variance, of_the_mean = 1e-300, 1e-300
    for each in target.components:
        named = len(set(each.columns) & set(layout.series_columns))
        groups = series ** (named / max(len(layout.series_columns), 1))
        variance += each.share
        of_the_mean += each.share / groups / (times if layout.time_column in each.columns else 1)
    count = variance / of_the_mean
    return float(chdtrc(count, count * np.minimum(errors**2 / variance, _LARGEST_ERROR**2).mean()))
