"""Finding the frequency of a table's series, their seasons, and what a time with no row means."""

from dataclasses import replace
from typing import Literal

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.data.series.frequency import DAY, MINUTE, WEEK, Frequency, commonest
from foldstack.data.series.panel import Panel, Points
from foldstack.errors import InvalidInput

_SHORTEST_MONTH, _MONTH = 26, 30.436875
_SHARE_ON_THE_GRID, _JITTER = 0.95, 0.2
_ROUND_SIZES = np.array([1, 5, 10, 15, 30, *(MINUTE * np.array([1, 2, 5, 10, 15, 20, 30, 60]))])
_ROWS_OF_AN_OPEN_SLOT, _WEEKS_TO_TELL = 6, 3
_DAYS_TO_COME_ROUND: dict[Literal["Y", "M"], int] = {"Y": 380, "M": 90}
_MOST_SERIES, _MOST_VALUES, _LONGEST_GUESS = 300, 5000, 60
_LEAST_CORRELATION, _BEYOND_CHANCE, _BEYOND_A_SEARCH = 0.05, 2.5, 3.5
_CHANGES_FROM_ZERO, _SHARE_OF_SPARSE, _SHARE_OF_RETURNS = 1.5, 0.2, 0.1
_NARROW, _MOST_CORRELATION = 5, 0.99


def frequency_of(series: Integers, times: Vector, has_dates: bool, asked: str | None) -> Frequency:
    found = Frequency.parse(asked, has_dates) if asked else _guess(series, times, has_dates)
    found = found.phased_by(times)
    # Whoever asks for days means all of them.
    if found.slots or not found.per_week or (asked and found.size == DAY):
        return found
    return replace(found, slots=_open_slots(found, times))


def _guess(series: Integers, times: Vector, has_dates: bool) -> Frequency:
    order = np.lexsort((times, series))
    gaps = np.diff(times[order])[np.diff(series[order]) == 0]
    if not len(gaps := gaps[gaps > 1e-9]):
        raise InvalidInput.at(
            "/series_columns",
            "No series has rows at two different times. Check `time_column`. Check that "
            "`series_columns` names only the columns that tell the series apart.",
        )
    if not has_dates:
        return Frequency("number", _step(gaps, 1e-6))
    if np.quantile(gaps, 0.05) >= _SHORTEST_MONTH and (gaps.round() % 7 > 0).any():
        months = (gaps / _MONTH).round().clip(1)
        if np.quantile(np.abs(gaps - months * _MONTH), 0.9) < 5:
            return Frequency("month", _step(months, 1))
    seconds = _step(gaps * DAY, 1)
    # A logger's clock is a little off, and a daily row may carry the hour when it was written.
    for size in (WEEK, DAY, *_ROUND_SIZES[::-1].tolist()):
        if abs(np.median(gaps * DAY) / size - 1) < _JITTER / 2 and _fit(gaps * DAY, size):
            seconds = size
            break
    return Frequency("second", seconds)


def _fit(gaps: Vector, size: float) -> bool:
    counts = gaps / size
    return bool((np.abs(counts - counts.round().clip(1)) < _JITTER).mean() >= _SHARE_ON_THE_GRID)


def _step(gaps: Vector, tick: float) -> float:
    """Return the commonest gap if the others are multiples of it, and else their common divisor."""
    ticks = (gaps / tick).round().clip(1, 2**60).astype(np.int64)
    usual = commonest(ticks)
    is_regular = (ticks % usual == 0).mean() >= _SHARE_ON_THE_GRID
    return round(float(usual if is_regular else np.gcd.reduce(ticks)) * tick, 6)


def _open_slots(frequency: Frequency, times: Vector) -> list[int]:
    """Return the steps of the week on the weekdays and at the hours that have any rows."""
    steps, week = frequency.steps(times)[0], frequency.per_week
    if week % 7 or np.ptp(steps) < _WEEKS_TO_TELL * week:
        return []
    days, hours = (np.unique(each) for each in np.divmod(steps % week, week // 7))
    slots = (days[:, None] * (week // 7) + hours).ravel()
    is_sure = len(np.unique(steps)) >= _ROWS_OF_AN_OPEN_SLOT * max(len(days), len(hours))
    is_sure |= bool(len(np.unique(steps)) >= 0.9 * len(slots) * np.ptp(steps) / week)
    return slots.tolist() if is_sure and len(slots) < week else []


def meaning_of_gaps(points: Points, count: int) -> Literal["missing", "zero"]:
    """Take absent rows as zeros if hardly any row is 0, though 0 is likely at most gaps."""
    series, steps, cells = points.measured
    pairs = np.flatnonzero(np.diff(series) == 0)
    owners, skipped, values = series[pairs], np.diff(steps)[pairs] - 1, cells[:, 0]
    if (values <= 0).sum() > _SHARE_OF_RETURNS * min(skipped.sum(), len(values)):
        return "missing"
    values = np.where(values > 0, values, values[values > 0].min())
    sizes = np.bincount(series, minlength=count)
    changes = np.bincount(owners, np.abs(np.diff(values))[pairs], count) / sizes
    np.minimum.at(lowest := np.full(count, np.inf), series, values)
    np.minimum.at(next_up := 3 * lowest, series, np.where(values > lowest[series], values, np.inf))
    # With small counts of one price, zero is the next value down. Other amounts show less, and a
    # sensor that fails now and then must not pass for a shop without sales.
    are_counts = 2 * lowest <= 1.01 * next_up
    are_sparse = np.bincount(owners, skipped, count) >= _SHARE_OF_SPARSE * sizes
    reach = (_CHANGES_FROM_ZERO * changes + lowest * are_counts) * (are_counts | are_sparse)
    is_near = np.minimum(values[pairs], values[pairs + 1]) <= reach[owners]
    return "zero" if 2 * is_near[skipped > 0].sum() > (skipped > 0).sum() else "missing"


def seasons_of(panel: Panel, frequency: Frequency) -> tuple[list[int], list[int]]:
    """Return the cycles that the series show, and all that are worth looking back by."""
    chosen = np.unique(np.linspace(0, len(panel) - 1, _MOST_SERIES).astype(int))
    stops = panel.stops[chosen]
    starts = np.maximum(panel.bounds[chosen], stops - _MOST_VALUES)
    series = [panel.values[start:stop] for start, stop in zip(starts, stops, strict=True)]
    if not frequency.has_dates:
        found = {length: _evidence(series, length) for length in range(2, _LONGEST_GUESS + 1)}
        clear = {length: own for length, (own, sure) in found.items() if sure > _BEYOND_A_SEARCH}
        best = max([_LEAST_CORRELATION, *clear.values()])
        seasons = [length for length, own in clear.items() if own >= 0.85 * best][:1]
        return seasons, seasons
    cycles, seasons = [each for each in frequency.cycles if each < np.max(stops - starts)], []
    for length in cycles:
        correlation, sureness = _evidence(series, length)
        if correlation > _LEAST_CORRELATION and sureness > _BEYOND_CHANCE:
            seasons.append(length)
            series = [_smoothed(each, length) for each in series]  # Only longer cycles are left.
    return seasons, cycles


def periods_seen(panel: Panel, frequency: Frequency) -> list[Literal["Y", "M"]]:
    """Return the periods whose days have come round again.

    Until then a day only says how late it is, and the last few days would decide every forecast.
    """
    if frequency.unit != "second":
        return []
    ends = frequency.times(np.array([panel.firsts.min(), (panel.firsts + panel.lengths).max()]))
    days = np.diff(ends)[0] / np.timedelta64(1, "D")
    return [period for period, fewest in _DAYS_TO_COME_ROUND.items() if days > fewest]


def _smoothed(values: Vector, width: int) -> Vector:
    """Return the centred moving average, which is NaN at the ends."""
    means, known = np.full(len(values), np.nan), ~np.isnan(values)
    if len(values) >= width:
        sums, counts = (np.append(0, np.cumsum(each)) for each in (np.nan_to_num(values), known))
        counts = counts[width:] - counts[:-width]
        inner = (sums[width:] - sums[:-width]) / np.where(counts, counts, np.nan)
        means[width // 2 : width // 2 + len(inner)] = inner
    return means


def _evidence(series: list[Vector], length: int) -> tuple[float, float]:
    """Return the autocorrelation over a cycle, and by how many standard errors it is above 0.

    A long cycle may show only in its sharp peaks, so a short moving average is tried too.
    """
    pooled = [(0.0, 0.0)]
    for width in {length, min(length, _NARROW)}:
        found = [own for values in series if (own := _autocorrelation(values, length, width))]
        if found:
            correlations, variances = np.array(found).T
            fishers = np.arctanh(correlations.clip(-_MOST_CORRELATION, _MOST_CORRELATION))
            pooled.append((correlations.mean(), fishers.sum() / np.sqrt(variances.sum())))
    return max(pooled, key=lambda each: each[1] * (each[0] > _LEAST_CORRELATION))


def _autocorrelation(values: Vector, length: int, width: int) -> tuple[float, float] | None:
    """Return the autocorrelation of what a moving average leaves, and Bartlett's variance of it.

    A random walk has none, since the average reaches back less than the cycle.
    """
    gaps = values - _smoothed(values, width)
    are_pairs = np.isfinite(gaps[length:] * gaps[:-length])
    if (pairs := are_pairs.sum()) < 3:
        return None
    gaps = np.nan_to_num(gaps - np.nanmean(gaps))
    later, earlier = gaps[length:][are_pairs], gaps[:-length][are_pairs]
    if not (size := np.sqrt((later @ later) * (earlier @ earlier))) > 0:
        return None
    near = np.fft.irfft(np.abs(np.fft.rfft(gaps, 2 * len(gaps))) ** 2)[: (width + 1) // 2]
    return float(later @ earlier / size), (2 * (near @ near) / near[0] ** 2 - 1) / pairs
