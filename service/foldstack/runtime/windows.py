"""The features of each step ahead of an origin, computed from the history before it alone.

A row's *anchor* is the mean of its smoothing and Theta forecasts, and a window's *unit* is the
usual size of its changes. Amounts are given as units above the anchor, so that one model can learn
from series of any size. Stored models depend on every detail here.
"""

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.runtime.compiled import INDICES, MATRIX, NUMBER, VECTOR, given, helper, kernel
from foldstack.runtime.smoothing import (
    exponential_smoothing,
    intermittent,
    moving_average,
    seasonal_indices,
    theta,
)

FORECASTS = 4
"""The first features: seasonal naive, smoothing, Theta and the method for intermittent demand."""
ANCHOR, UNIT, SCALE, NEVER_NEGATIVE, LAST_SEASON, LAST_VALUE = range(_OF_A_FRAME := 6)
"""A row's frame. The last two are the forecasts with no skill, in units above the anchor."""
LONGEST_HISTORY = 5000
_OF_ANY_ROW, _OF_A_CYCLE, _OF_A_DRIVER = 25, 8, 4
_SHORTEST_WINDOW, _CYCLES_IN_A_WINDOW = 200, 6
_RECENT = 13
_SWEEPS, _EVIDENCE, _PRIOR = 4, 2.0, 0.1
_BY_CHANCE = 0.001
_RANGES_OF_A_SPIKE = 3
_DECAY, _STEPS_PER_LEAD = 0.8, 60


def feature_count(cycles: int, drivers: int) -> int:
    return _OF_ANY_ROW + _OF_A_CYCLE * cycles + _OF_A_DRIVER * drivers


@helper
def _mean(values: Vector, start: int, stop: int) -> float:
    total, count = 0.0, 0
    for at in range(max(start, 0), stop):
        if not np.isnan(values[at]):
            total, count = total + values[at], count + 1
    return total / count if count else np.nan


@helper
def _at(values: Vector, place: int) -> float:
    return values[place] if 0 <= place < len(values) else np.nan


@helper
def _changes(values: Vector, lag: int, start: int) -> tuple[float, float, int]:
    """Return the sum of the sizes of the changes over a lag, that of their squares, and a count."""
    sizes, squares, count = 0.0, 0.0, 0
    for at in range(max(start, lag), len(values)):
        change = values[at] - values[at - lag]
        if not np.isnan(change):
            sizes, squares, count = sizes + abs(change), squares + change * change, count + 1
    return sizes, squares, count


@helper
def _unit(values: Vector, season: int, usual: float) -> float:
    """Return the root mean square of the recent changes, which a short history only begins to."""
    lag = season if len(values) > season + 3 else 1
    _, squares, count = _changes(values, lag, 0)
    level = abs(_mean(values, 0, len(values)))
    overall = (squares + (0.2 * level) ** 2 / (1 + count)) / (1 + count)
    _, squares, count = _changes(values, lag, len(values) - max(2 * season, 16))
    unit = np.sqrt((squares + 6 * overall) / (count + 6))
    return unit if unit > 1e-100 else usual


@helper
def _without_a_spike(values: Vector) -> Vector:
    """Return a copy in which no value lies several times the range of the others beyond them."""
    highest, high, lowest, low, count = -np.inf, -np.inf, np.inf, np.inf, 0
    for value in values:
        if not np.isnan(value):
            highest, high = max(highest, value), max(high, min(highest, value))
            lowest, low, count = min(lowest, value), min(low, max(lowest, value)), count + 1
    tamed, reach = values.copy(), _RANGES_OF_A_SPIKE * (high - low)
    for at in range(len(values) if count >= _RECENT and reach > 0 else 0):
        if not np.isnan(values[at]):
            tamed[at] = min(max(values[at], low - reach), high + reach)
    return tamed


@helper
def _irregular(values: Vector, season: int) -> Vector:
    """Return what is left of the values without their trend and their season, or else 0."""
    trend = moving_average(values, max(season, _RECENT))
    indices, _ = seasonal_indices(values, trend, season, False, 1.0)
    left = np.empty(len(values))
    for at in range(len(values)):
        gap = values[at] - trend[at] - indices[at % season]
        left[at] = 0 if np.isnan(gap) else gap
    return left


@helper
def _effects(values: Vector, drivers: Matrix, season: int, in_logs: bool) -> Vector:
    """Regress a series on the columns known ahead, and return their effect at each step.

    `drivers` goes on past the values. Each slope is shrunk by how little evidence it has.
    """
    count, width = len(values), drivers.shape[1]
    effects, own = np.zeros(len(drivers)), np.empty(count)
    if not width:
        return effects
    for at in range(count):
        own[at] = np.log(values[at]) if in_logs else values[at]
    errors, design, ends = _irregular(own, season), np.empty((width, count)), np.empty((width, 3))
    for column in range(width):
        low, high = np.inf, -np.inf
        for at in range(count):
            own[at] = np.nan if np.isnan(values[at]) else drivers[at, column]
            if not np.isnan(own[at]):
                low, high = min(low, own[at]), max(high, own[at])
        ends[column, 0], ends[column, 1], ends[column, 2] = low, high, _mean(own, 0, count)
        left = _irregular(own, season)
        for at in range(count):
            design[column, at] = left[at] if high > low else 0
    slopes, freedom = np.zeros(width), count - width - 3 - season * (count > season + 1)
    for turn in range(_SWEEPS * width):
        column, product, square, noise = turn % width, 0.0, 0.0, 0.0
        for at in range(count):
            errors[at] += slopes[column] * design[column, at]
            product += errors[at] * design[column, at]
            square += design[column, at] ** 2
            noise += errors[at] ** 2
        # Where trend and season explain nearly all of a column, what is left of it says nothing.
        square += _PRIOR * (ends[column, 1] - ends[column, 0]) ** 2
        explained, slopes[column] = product * product / square if square > 0 else 0.0, 0
        if explained > 0 and freedom > 1:
            chance = _EVIDENCE * (noise - explained) / freedom
            slopes[column] = product / square * max(1 - chance / explained, 0)
        for at in range(count):
            errors[at] -= slopes[column] * design[column, at]
    for column in range(width):
        low, high, mean = ends[column, 0], ends[column, 1], ends[column, 2]
        for at in range(len(drivers) if slopes[column] else 0):
            driver = drivers[at, column]
            if not np.isnan(driver):
                # A line is trusted only so far beyond what the series has seen.
                driver = min(max(driver, 2 * low - high), 2 * high - low)
                effects[at] += slopes[column] * (driver - mean)
    return effects


@helper
def _closures(values: Vector, drivers: Matrix) -> Mask:
    """Mark the steps with a flag under which the series has always been 0, beyond chance.

    `drivers` goes on past the values.
    """
    are_closed = np.zeros(len(drivers), np.bool_)
    for column in range(drivers.shape[1]):
        for flag in (0, 1):
            closed, sold, zeros, others = 0, 0, 0, 0
            for at, value in enumerate(values):
                if drivers[at, column] == flag:
                    closed, sold = closed + (value == 0), sold + (abs(value) > 0)
                elif not np.isnan(value):
                    zeros, others = zeros + (value == 0), others + 1
            chance = ((zeros + 1) / (others + 1)) ** closed
            for at in range(len(drivers) if not sold and chance < _BY_CHANCE else 0):
                are_closed[at] |= drivers[at, column] == flag
    return are_closed


@helper
def _with_effect(value: float, effect: float, in_logs: bool) -> float:
    return value * np.exp(min(max(effect, -10.0), 10.0)) if in_logs else value + effect


@helper
def _forecasts(
    values: Vector, seasons: Integers, is_positive: bool, horizon: int, into: Matrix
) -> Vector:
    """Fill in the smoothing and Theta forecasts, and return what their fits show of the series."""
    short = seasons[0] if len(values) > seasons[0] else 1
    long = seasons[-1] if len(values) >= 3 * seasons[-1] else short
    trend, weights = (
        moving_average(values, max(short, 1 + _RECENT * (short == 1))),
        np.ones(len(values)),
    )
    for at in range(len(values) if is_positive else 0):
        weights[at] = 1 / trend[at] ** 2
    # Parameters that are best for the next step may be poor for later ones, but it takes a long
    # history to tell.
    lead = min((horizon + 1) // 2, short if short > 1 else horizon)
    lead = max(min(lead, len(values) // _STEPS_PER_LEAD), 1)
    indices, strength = seasonal_indices(values, trend, short, is_positive, _DECAY)
    alpha = exponential_smoothing(values, weights, indices, is_positive, lead, into[0])
    trend = trend if long == short else moving_average(values, long)
    indices, _ = seasonal_indices(values, trend, long, is_positive, _DECAY)
    slope = theta(values, weights, indices, is_positive, lead, into[1])
    shown = np.empty(3)
    shown[0], shown[1], shown[2] = alpha, strength, slope
    return shown


@helper
def _seasonal_naive(values: Vector, season: int, step: int) -> float:
    place = len(values) + step % season - season
    while place >= 0 and np.isnan(values[place]):
        place -= season
    return values[place] if place >= 0 else values[-1]


@helper
def _of_a_cycle(values: Vector, cycle: int, step: int, row: Vector) -> None:
    """Fill in seven amounts that earlier cycles suggest for a step."""
    count, back = len(values), (step // cycle + 1) * cycle
    place, near = count + step - back, min(max(cycle // 4, 1), _RECENT)
    total, found = 0.0, 0
    for earlier in range(4):
        value = _at(values, place - earlier * cycle)
        if not np.isnan(value):
            total, found = total + value, found + 1
    row[0], row[1], row[2] = _at(values, place), _at(values, place - cycle), total / found
    row[3], row[4] = _at(values, place - 1), _at(values, place + 1)
    # What was there then, moved by how the latest steps compare with theirs.
    for at, width in ((5, near), (6, cycle)):
        then = _mean(values, count - back - width, count - back)
        row[at] = row[0] + _mean(values, count - width, count) - then


@kernel(VECTOR, MATRIX, given("int64", 2), INDICES, INDICES, INDICES, INDICES, NUMBER, NUMBER)
def window_features(
    target: Vector,
    drivers: Matrix,
    windows: Integers,
    bounds: Integers,
    steps: Integers,
    seasons: Integers,
    cycles: Integers,
    horizon: float,
    usual_unit: float,
) -> tuple[Matrix, Matrix]:
    """Return the features of each row, and its frame.

    A window has its start, its origin and the step number there. Its history must hold a value.
    Its rows lie between two of the `bounds`, and their `steps` ahead ascend from 0. `seasons` has
    the season of MASE, and then those that are smoothed.
    """
    width = _OF_ANY_ROW + _OF_A_CYCLE * len(cycles) + _OF_A_DRIVER * drivers.shape[1]
    features, frames = np.empty((len(steps), width)), np.empty((len(steps), _OF_A_FRAME))
    season, smoothed = seasons[0], seasons[1:]
    for window in range(len(windows)):
        origin = stop = windows[window, 1]
        while np.isnan(target[stop - 1]):
            stop -= 1
        start = max(windows[window, 0], stop - LONGEST_HISTORY)
        while np.isnan(target[start]):
            start += 1
        raw, late = target[start:stop].copy(), origin - stop
        sizes, _, count = _changes(raw, season if len(raw) > season else 1, 0)
        whole = _without_a_spike(raw)
        scale, lowest = sizes / max(count, 1), np.inf
        for value in whole:
            lowest = value if value < lowest else lowest

        first = max(start, stop - max(_SHORTEST_WINDOW, _CYCLES_IN_A_WINDOW * smoothed[-1]))
        reach = late + steps[bounds[window + 1] - 1] + 1
        are_closed = _closures(whole[first - start :], drivers[first : stop + reach])
        while np.isnan(target[first]) or are_closed[0]:
            first, are_closed = first + 1, are_closed[1:]
        recent = _without_a_spike(whole[first - start :])
        count, zeros, idle, is_positive = len(recent), 0, 0, True
        for at in range(count):
            value = recent[at] = np.nan if are_closed[at] else recent[at]
            zeros, idle = zeros + (value == 0), (idle + 1) * (value == 0)
            is_positive &= not value <= 0
        effects = _effects(recent, drivers[first : stop + reach], smoothed[0], is_positive)
        plain = np.empty(count)
        for at in range(count):
            plain[at] = _with_effect(recent[at], -effects[at], is_positive)
        ahead = np.empty((2, reach))
        shown = _forecasts(plain, smoothed, is_positive, int(horizon), ahead)
        unit, steady = _unit(recent, smoothed[0], usual_unit), intermittent(plain)
        near, means = max(smoothed[0], 4), np.empty(3)
        for at, span in enumerate((near, 2 * near + 5, count)):
            means[at] = _mean(recent, count - span, count)
        latest = _at(plain, count - 1) - _at(plain, count - 1 - smoothed[0])
        lately = _mean(plain, count - near, count) - _mean(plain, count - 2 * near, count - near)
        # Any more would tell the learners the date, and so let them learn what happened then.
        maturity = np.log(min(len(whole), 16 + 3 * season))
        rough, _, changes = _changes(plain, 1, count - 2 * near)

        for at in range(bounds[window], bounds[window + 1]):
            row, step = features[at], late + steps[at]
            effect = effects[count + step]
            row[0] = _seasonal_naive(whole, season, step)
            row[1] = _with_effect(ahead[0, step], effect, is_positive)
            row[2] = _with_effect(ahead[1, step], effect, is_positive)
            row[3] = _with_effect(steady, effect, is_positive)
            for column in range(1, FORECASTS):
                if are_closed[count + step] or (lowest >= 0 and row[column] < 0):
                    row[column] = 0
            anchor = (row[1] + row[2]) / 2
            for back in range(4):
                row[FORECASTS + back] = _at(recent, count - 1 - back)
            row[8], row[9], row[10], row[11] = means[0], means[1], means[2], 0
            for column in range(12):
                row[column] = (row[column] - anchor) / unit
            row[12], row[13], row[14] = step + 1, maturity, zeros / count
            row[15], row[16], row[17] = idle, shown[0], shown[1]
            row[18], row[19] = shown[2] * (step + 1) / unit, latest / unit
            row[20], row[21] = lately / unit, rough / max(changes, 1) / unit
            row[22] = (anchor - _with_effect(anchor, -effect, is_positive)) / unit
            row[23], row[24] = abs(row[1] - row[2]), scale / unit
            column = _OF_ANY_ROW
            for cycle in cycles:
                _of_a_cycle(whole, cycle, step, row[column:])
                for own in range(column, column + _OF_A_CYCLE - 1):
                    row[own] = (row[own] - anchor) / unit
                row[column + _OF_A_CYCLE - 1] = (windows[window, 2] + steps[at]) % cycle
                column += _OF_A_CYCLE
            place = stop + step
            for own in range(drivers.shape[1]):
                driver, earlier = drivers[place, own], place - (step // season + 1) * season
                row[column] = driver - drivers[place - 1, own]
                # Nothing is planned past the horizon.
                is_inside = steps[at] + 1 < horizon
                row[column + 1] = drivers[place + 1, own] - driver if is_inside else np.nan
                row[column + 2] = driver - drivers[stop - 1, own]
                row[column + 3] = driver - drivers[earlier, own] if earlier >= start else np.nan
                column += _OF_A_DRIVER
            frames[at, ANCHOR], frames[at, UNIT] = anchor, unit
            frames[at, SCALE], frames[at, NEVER_NEGATIVE] = scale, lowest >= 0
            frames[at, LAST_SEASON] = (_seasonal_naive(raw, season, step) - anchor) / unit
            frames[at, LAST_VALUE] = (raw[-1] - anchor) / unit
    return features, frames


@kernel(VECTOR, INDICES)
def with_usual_values(column: Vector, bounds: Integers) -> Vector:
    """Put the commonest of a series' latest values in each absent cell, which is infinite."""
    filled, latest = np.empty(len(column)), np.empty(_RECENT)
    for series in range(len(bounds) - 1):
        seen, usual, is_stale = 0, np.nan, False
        for at in range(bounds[series], bounds[series + 1]):
            if column[at] != np.inf:
                filled[at] = latest[seen % _RECENT] = column[at]
                seen, is_stale = seen + 1, True
                continue
            most = 0
            for back in range(min(seen, _RECENT) if is_stale else 0):
                value, count = latest[(seen - 1 - back) % _RECENT], 0
                for other in latest[:seen]:
                    count += other == value or (np.isnan(other) and np.isnan(value))
                if count > most:
                    usual, most = value, count
            filled[at], is_stale = usual, False
    return filled
