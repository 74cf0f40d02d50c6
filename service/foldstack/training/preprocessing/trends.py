"""Finding what carries on beyond the rows seen so far: straight effects, and the latest level."""

from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from foldstack.arrays import Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData

_MOST_ROWS, _FEWEST_ROWS, _MOST_COLUMNS = 4000, 40, 20
_FEWEST_VALUES = 8
_ROWS_PER_KNOT, _MOST_KNOTS = 150, 4
_PENALTY = 1e-6
_LATEST_SHARE_OF_GROUPS = 0.05
_DAYS_PER_MONTH, _LEAST_RECURRENCE, _FEWEST_RECURRING_MONTHS = 30.44, 0.25, 4
_SAME_AS_THE_CLOCK = 0.9
# A line must explain this much that no other column can, as a share of what nothing explains.
_LEAST_OWN_EFFECT = 0.15
_CUTS, _PIECES_BEYOND, _LAST_SHARE = (0.5, 0.7), 3, 0.2
# The most that following the line may leave of the error of staying level.
_MOST_ERROR_OF_A_LAW, _MOST_ERROR_OF_A_TREND = 0.1, 0.4
_LEAST_ERROR_OVER_CHANCE, _LEAST_SHIFT = 6, 0.3
# By the correlation between the levels of neighbouring periods.
_PERIODS, _LASTING, _LATEST_SHARES = 30, (0.1, 0.4, 0.7), (0.5, 0.25, 0.1)


class Trends(NamedTuple):
    slopes: dict[int, float]
    """The slope of each column whose line, fitted on one end of it, predicts the other."""
    latest_share: float = _LATEST_SHARES[-1]
    """The share of the latest rows whose level best predicts that of the rows after them."""
    levels: Matrix | None = None
    """A line of times and one of how far the level then lay from the latest, if it has shifted."""


def trends_of(rows: TrainingData, calendar: Matrix) -> Trends:
    """Study each number with the others held equal. `calendar` has parts of the clock's date."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS])
    rows, calendar = rows.take(chosen), calendar[chosen]
    signals = rows.task.signals(rows.targets, 1)
    if len(rows) < _FEWEST_ROWS or not signals:
        return Trends({})
    targets = signals[0] - signals[0].mean()
    columns = _leading_numbers(rows, targets)
    if not columns:
        return Trends({})
    blocks = [_spline(each) for each in columns.values()]
    if (
        rows.is_seasonal
        and rows.clock in columns
        and np.ptp(columns[rows.clock]) < 24 * _DAYS_PER_MONTH
    ):
        blocks[0] = blocks[0][:, :1]  # With so few years, a curve could stand in for the seasons.
    blocks += [_standard(part[:, None] == np.unique(part)) for part in calendar.T]
    categories = rows.columns_of("category")[:_MOST_COLUMNS]
    design = np.hstack([*blocks, *(_means(rows.matrix[:, at], targets) for at in categories)])
    inverse = np.linalg.inv(design.T @ design + _PENALTY * len(rows) * np.eye(design.shape[1]))
    weights = inverse @ (design.T @ targets)
    residuals = targets - design @ weights
    found, stop, noise = Trends({}), 0, float(residuals.var())
    for (at, values), block in zip(columns.items(), blocks, strict=False):
        own, stop = slice(stop, stop + block.shape[1]), stop + block.shape[1]
        effects = residuals + block @ weights[own]
        may_be_straight = rows.task.follows_trends and len(np.unique(values)) >= _FEWEST_VALUES
        if at == rows.clock:
            if may_be_straight and _continues(values, effects, noise, _MOST_ERROR_OF_A_TREND):
                # The later rows say more about the slope from here on.
                found.slopes[at] = _slope(values, effects, rankdata(values))
            else:
                share, levels = _levels(values, effects, noise)
                if rows.key is not None:  # Each group may wander on its own, unseen in their mean.
                    share = _LATEST_SHARE_OF_GROUPS
                found = found._replace(
                    latest_share=share, levels=levels if may_be_straight else None
                )
        elif may_be_straight:
            own_effect = weights[own] @ np.linalg.solve(inverse[own, own], weights[own])
            if own_effect > _LEAST_OWN_EFFECT * noise * len(rows) and all(
                _continues(side * values, effects, noise, _MOST_ERROR_OF_A_LAW) for side in (1, -1)
            ):
                found.slopes[at] = _slope(values, effects)
    return found


def clocks_of(rows: TrainingData) -> list[int]:
    """Return the clock, and the numbers that run with it, such as a year."""
    if rows.clock is None:
        return []
    places = [rows.clock, *(at for at in rows.columns_of("number") if at != rows.clock)]
    values = rows.matrix[:: 1 + len(rows) // _MOST_ROWS, places]
    standard = _standard(np.nan_to_num(values[~np.isnan(values[:, 0])]))
    agreements = standard[:, 0] @ standard[:, 1:]
    return [rows.clock, *compress(places[1:], agreements > _SAME_AS_THE_CLOCK * len(standard))]


def has_seasons(rows: TrainingData) -> bool:
    """Tell whether the target rises and falls from month to month as it did a year before."""
    if rows.clock is None or rows.kinds[rows.clock] != "datetime":
        return False
    days, signals = rows.matrix[:, rows.clock], rows.task.signals(rows.targets, 1)
    if not (signals and (known := ~np.isnan(days)).any()):
        return False
    months = ((days[known] - days[known].min()) / _DAYS_PER_MONTH).astype(int)
    with np.errstate(invalid="ignore"):
        steps = np.diff(np.bincount(months, signals[0][known]) / np.bincount(months))
    steps = np.nan_to_num(steps - np.nanmean(steps)) if np.isfinite(steps).any() else steps[:0]
    earlier, later = steps[:-12], steps[12:]
    agrees = earlier @ later > _LEAST_RECURRENCE * (earlier @ earlier + later @ later) / 2
    return bool(agrees and len(later) >= _FEWEST_RECURRING_MONTHS)


def _levels(times: Vector, effects: Vector, noise: float) -> tuple[float, Matrix | None]:
    """Return the share of the latest rows to go by, and the levels if they shift far and last."""
    periods = np.array_split(np.argsort(times, kind="stable"), _PERIODS)
    middles, levels = (np.array([each[own].mean() for own in periods]) for each in (times, effects))
    lasting = 1 - (np.diff(levels) ** 2).mean() / (2 * levels.var() + 1e-300)
    share = float(np.interp(lasting, _LASTING, _LATEST_SHARES))
    if lasting < _LASTING[-1] or levels.var() < _LEAST_SHIFT * noise:
        return share, None
    latest = round(share * _PERIODS)
    levels[:-latest] -= levels[-latest:].mean()
    levels[-latest:] = 0
    distinct = np.unique(middles, return_index=True)[1]
    return share, np.array([middles, levels])[:, distinct]


def _leading_numbers(rows: TrainingData, targets: Vector) -> dict[int, Vector]:
    """Return the clock and the numbers that go most with the target, with means for gaps."""
    places = [at for at in rows.columns_of("number") if at != rows.clock]
    places = [rows.clock, *places] if rows.clock is not None else places
    values = rows.matrix[:, places]
    means = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    values = np.where(np.isnan(values), means, values)
    standard = _standard(values)
    strengths = np.abs(targets @ standard)
    if rows.clock is not None:  # A year or a day's number would take the trend from the clock.
        strengths[np.isin(places, clocks_of(rows))], strengths[0] = 0, np.inf
    leading = np.argsort(-strengths, kind="stable")[: min(_MOST_COLUMNS, len(rows) // 10)]
    return {places[at]: values[:, at] for at in leading if strengths[at]}


def _continues(values: Vector, effects: Vector, noise: float, most_error: float) -> bool:
    """Tell whether the line of the lower values predicts the higher ones better than a level."""
    order = np.argsort(values, kind="stable")
    values, effects = values[order], effects[order]
    along = level = 0.0
    for cut in (int(share * len(values)) for share in _CUTS):
        slope = _slope(values[:cut], effects[:cut])
        last = slice(int((1 - _LAST_SHARE) * cut), cut)
        for piece in np.array_split(np.arange(cut, len(values)), _PIECES_BEYOND):
            rise = effects[piece].mean() - effects[last].mean()
            run = values[piece].mean() - values[last].mean()
            chance = noise * (1 / len(piece) + 1 / len(values[last])) + 1e-300
            along, level = along + (rise - slope * run) ** 2 / chance, level + rise**2 / chance
    tests = len(_CUTS) * _PIECES_BEYOND
    return level > _LEAST_ERROR_OVER_CHANCE * tests and along - tests < most_error * level


def _slope(values: Vector, effects: Vector, weights: Vector | None = None) -> float:
    centred = values - np.average(values, weights=weights)
    variance = np.average(centred**2, weights=weights)
    return float(np.average(centred * effects, weights=weights) / variance) if variance else 0.0


def _spline(values: Vector) -> Matrix:
    count = min(len(values) // _ROWS_PER_KNOT, _MOST_KNOTS)
    knots = np.unique(np.quantile(values, np.arange(count + 1) / (count + 1)))
    return _standard(np.maximum(values[:, None], knots))


def _means(codes: Vector, targets: Vector) -> Matrix:
    """Return each row's category as the mean target of that category's other rows."""
    level_of = np.unique(codes, return_inverse=True)[1]
    others = np.bincount(level_of, targets)[level_of] - targets
    return _standard((others / np.bincount(level_of)[level_of])[:, None])


def _standard(columns: Matrix) -> Matrix:
    centred = columns - columns.mean(axis=0)
    return centred / np.where(np.ptp(centred, axis=0), centred.std(axis=0) + 1e-300, np.inf)
