"""Choosing the windows that the learners are fitted on, and the rolling origins that test them.

Time is counted back from each series' own end, which is where it will be forecast from.
"""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Integers, Mask
from foldstack.data.series.panel import Panel, bounds_of, spread_out
from foldstack.model.forecasting.features import Windows
from foldstack.training.validation.folds import Fold

_MOST_ORIGINS, _USUAL_TESTED_ROWS, _MOST_TESTED_ROWS = 48, 60_000, 600_000
_SHARE_TESTED, _MOST_SHARE_TESTED = 0.2, 0.55
_STEPS_OF_A_WINDOW, _RECENCY = 6, 0.8
_SHARE_CUT_SHORT, _FEWEST_CUT_SHORT, _LONGEST_CUT = 0.03, 60, 16


@dataclass
class Backtests:
    windows: Windows
    folds: list[Fold]
    back: Integers
    """How many steps each row's origin lies before the end of its series."""
    is_whole: Mask
    """The tested rows whose window has all its history. The others stand for new series."""


def backtests(panel: Panel, horizon: int, fold_count: int, row_count: int, seed: int) -> Backtests:
    """Choose about `row_count` rows to learn from, beside those to test on."""
    random = np.random.default_rng(seed)
    known_before = bounds_of(~np.isnan(panel.values))
    backs, chosen = _origins(panel, horizon, fold_count, random)
    series, back = np.repeat(chosen, len(backs)), np.tile(backs, len(chosen))
    series, back = (each[panel.lengths[series] > back] for each in (series, back))
    origins = panel.stops[series] - back
    tested = Windows.ahead(panel, series, origins, np.minimum(back, horizon))

    count = min(max(round(_SHARE_CUT_SHORT * len(series)), _FEWEST_CUT_SHORT), len(series))
    again = random.choice(len(series), count, replace=False)
    young = Windows.ahead(panel, series[again], origins[again], np.minimum(back[again], horizon))
    young = _cut_short(young, np.ones(count, bool), random)

    learnt = _to_learn_from(panel, horizon, row_count, random)
    parts = [tested, young, learnt]
    windows = Windows(
        np.concatenate([part.series for part in parts]),
        np.concatenate([part.starts for part in parts]),
        np.concatenate([part.origins for part in parts]),
        bounds_of(np.concatenate([np.diff(part.bounds) for part in parts])),
        np.concatenate([part.steps for part in parts]),
    )
    has_history = known_before[windows.origins] > known_before[windows.starts]
    kept = has_history[windows.owners] & ~np.isnan(panel.values[windows.positions])
    part_of = np.repeat(np.arange(3), [len(part.steps) for part in parts])[kept]
    windows = windows.with_rows(kept)

    back = (panel.stops[windows.series] - windows.origins)[windows.owners]
    folds = []
    for own in np.array_split(backs, min(fold_count, len(backs))):
        fit = np.flatnonzero((back - windows.steps > own.max()) & (part_of == 2))
        held = np.flatnonzero((part_of < 2) & (back >= own.min()) & (back <= own.max()))
        if len(fit) and len(held):
            folds.append(Fold(fit, held))
    return Backtests(windows, folds, back, part_of == 0)


def _origins(
    panel: Panel, horizon: int, fewest: int, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Return how far back the origins lie, and the series that are tested from them."""
    length = np.quantile(panel.lengths[panel.lengths > horizon + 1], 0.5)
    furthest = min(max(3 * horizon, _SHARE_TESTED * length), _MOST_SHARE_TESTED * length)
    # Where the history is short, the latest origins test only the first steps.
    furthest = max(int(furthest), horizon)
    nearest = max(min(horizon, furthest - fewest + 1), 1)
    count = int(np.clip(_USUAL_TESTED_ROWS / (len(panel) * horizon), fewest, _MOST_ORIGINS))
    backs = np.unique(np.linspace(nearest, furthest, count).round().astype(np.int64))
    most = max(_MOST_TESTED_ROWS // (len(backs) * horizon), 1)
    return backs, np.sort(random.permutation(np.flatnonzero(panel.lengths > nearest))[:most])


def _to_learn_from(
    panel: Panel, horizon: int, row_count: int, random: np.random.Generator
) -> Windows:
    """Draw origins, later ones more often, and for each a few steps spread over the horizon."""
    possible = panel.lengths - 1
    per_window = int(
        np.clip(row_count // possible.sum(), min(_STEPS_OF_A_WINDOW, horizon), horizon)
    )
    if (count := row_count // per_window) >= possible.sum():
        series, places = spread_out(possible)
    else:
        # Every series counts alike in the scores, so a long one gets few more origins.
        weights = np.sqrt(possible)
        series = random.choice(len(panel), count, p=weights / weights.sum())
        shares = random.random(count) ** _RECENCY
        drawn = panel.bounds[series] + (possible[series] * shares).astype(int)
        series = panel.series_at(drawn := np.unique(drawn))
        places = drawn - panel.bounds[series]
    origins = panel.bounds[series] + places + 1
    marks = np.arange(per_window) + random.random((len(series), 1))
    steps = (marks * horizon / per_window).astype(np.int64).ravel()
    bounds = np.arange(len(series) + 1) * per_window
    windows = Windows(series, panel.bounds[series], origins, bounds, steps)
    windows = _cut_short(windows, random.random(len(series)) < _SHARE_CUT_SHORT, random)
    return windows.with_rows(windows.positions < panel.stops[series][windows.owners])


def _cut_short(windows: Windows, chosen: Mask, random: np.random.Generator) -> Windows:
    lengths = (_LONGEST_CUT ** random.random(len(chosen))).round().astype(np.int64)
    starts = np.where(chosen, np.maximum(windows.origins - lengths, windows.starts), windows.starts)
    return windows._replace(starts=starts)
