"""The statistical forecasters: exponential smoothing, Theta, and TSB for intermittent demand.

Each is fitted to the history that it is given, whenever it is called. Rather than search for the
best parameters, smoothing runs a whole grid of them at once and averages by their likelihoods.
"""

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.runtime.compiled import helper

_ALPHAS = (0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 0.999)
# Beta as a share of alpha, the damping, and how many parameters that counts as.
_TRENDS = ((0, 0, 0), (0, 1, 1), (0.05, 0.98, 2), (0.25, 0.88, 2))
_GAMMA_SHARES = (0, 0.15, 0.4)
_PROBABILITY_RATE, _SIZE_RATE = 0.05, 0.1


def _grid(trends: tuple[tuple[float, ...], ...], shares: tuple[float, ...]) -> Matrix:
    """Return a column for each candidate, with alpha, beta, gamma, phi and its penalty."""
    candidates = [
        (alpha, alpha * beta, share * (1 - alpha), phi, count + (share > 0))
        for share in shares
        for beta, phi, count in trends
        for alpha in _ALPHAS
    ]
    return np.ascontiguousarray(np.array(candidates, float).T)


SEASONAL_GRID, PLAIN_GRID = _grid(_TRENDS, _GAMMA_SHARES), _grid(_TRENDS, (0,))
_LEVEL_GRID = _grid(_TRENDS[:1], (0,))


@helper
def smooth(
    values: Vector,
    weights: Vector,
    grid: Matrix,
    states: Matrix,
    seasons: Matrix,
    is_multiplicative: bool,
    lead: int,
) -> Vector:
    """Run Holt-Winters for each column of the grid, and return the weighted squared errors.

    The errors are those of `lead` steps ahead, which is at most a season if there is one. `states`
    has the level and the trend. They and the `seasons` are updated in place.
    """
    count = grid.shape[1]
    alphas, betas, gammas, phis = grid[0], grid[1], grid[2], grid[3]
    levels, trends, squares = states[0], states[1], np.zeros(count)
    reaches, earlier = np.zeros(count), np.empty((lead, count))
    for step in range(lead):
        for at in range(count):
            reaches[at] = phis[at] * (1 + reaches[at])
            earlier[step, at] = levels[at] + reaches[at] * trends[at]
    for time in range(len(values)):
        value, weight, own = values[time], weights[time], seasons[time % len(seasons)]
        foreseen = earlier[time % lead]
        if np.isnan(value):
            for at in range(count):
                trends[at] *= phis[at]
                levels[at] += trends[at]
        elif is_multiplicative:
            for at in range(count):
                trend = phis[at] * trends[at]
                level = max(levels[at] + trend, 0.01 * value)
                inverse = value / (level * own[at]) - 1
                squares[at] += weight * (value - foreseen[at] * own[at]) ** 2
                levels[at] = level + alphas[at] * inverse * level
                trends[at] = trend + betas[at] * inverse * level
                own[at] += gammas[at] * inverse * own[at] / (1 + alphas[at] * inverse)
        else:
            for at in range(count):
                trend = phis[at] * trends[at]
                level = levels[at] + trend
                error = value - level - own[at]
                squares[at] += weight * (value - foreseen[at] - own[at]) ** 2
                levels[at] = level + alphas[at] * error
                trends[at] = trend + betas[at] * error
                own[at] += gammas[at] * error
        for at in range(count):
            foreseen[at] = levels[at] + reaches[at] * trends[at]
    return squares


@helper
def project(
    grid: Matrix,
    states: Matrix,
    seasons: Matrix,
    is_multiplicative: bool,
    shares: Vector,
    time: int,
    forecasts: Vector,
) -> None:
    """Fill in the forecasts from `time` on, as a weighted mean over the grid."""
    forecasts[:] = 0
    for at in range(len(shares)):
        level, trend = states[0, at], states[1, at]
        for step in range(len(forecasts) if shares[at] > 1e-6 else 0):
            trend *= grid[3, at]
            level += trend
            season = seasons[(time + step) % len(seasons), at]
            forecasts[step] += shares[at] * (
                level * season if is_multiplicative else level + season
            )


@helper
def likelihood_shares(squares: Vector, penalties: Vector, count: int, lead: int) -> Vector:
    """Return Akaike weights. Errors of several steps overlap, and so count for less."""
    shares, least, total = np.empty(len(penalties)), np.inf, 0.0
    for at in range(len(shares)):
        shares[at] = count / np.sqrt(lead) * np.log(squares[at] + 1e-200) + 2 * penalties[at]
        least = min(least, shares[at])
    for at in range(len(shares)):
        shares[at] = max(np.exp((least - shares[at]) / 2) - 1e-3, 0)
        total += shares[at]
    for at in range(len(shares)):
        shares[at] /= total
    return shares


@helper
def line_through(values: Vector) -> tuple[float, float, int]:
    """Return the least-squares line's first value and slope, and the number of known values."""
    count, mean_time, mean = 0, 0.0, 0.0
    for time in range(len(values)):
        if not np.isnan(values[time]):
            count, mean_time, mean = count + 1, mean_time + time, mean + values[time]
    mean_time, mean, product, square = mean_time / count, mean / count, 0.0, 0.0
    for time in range(len(values)):
        if not np.isnan(values[time]):
            product += (time - mean_time) * (values[time] - mean)
            square += (time - mean_time) ** 2
    slope = product / square if count > 1 else 0.0
    return mean - slope * mean_time, slope, count


@helper
def moving_average(values: Vector, width: int) -> Vector:
    """Return the centred means of so many steps. Near an end the window stays inside."""
    count = len(values)
    width = min(width, count)
    sums, sizes, means = np.zeros(count + 1), np.zeros(count + 1), np.empty(count)
    for time in range(count):
        is_known = not np.isnan(values[time])
        sums[time + 1] = sums[time] + (values[time] if is_known else 0)
        sizes[time + 1] = sizes[time] + is_known
    for time in range(count):
        total, size = 0.0, 0.0
        for back in (width // 2, (width - 1) // 2):
            start = min(max(time - back, 0), count - width)
            total += sums[start + width] - sums[start]
            size += sizes[start + width] - sizes[start]
        means[time] = total / size
    return means


@helper
def seasonal_indices(
    values: Vector, trend: Vector, length: int, is_multiplicative: bool, decay: float
) -> tuple[Vector, float]:
    """Return the indices of a classical decomposition, and the share of them that is no noise.

    They are shrunk to that share. Each cycle counts `decay` times as much as the next.
    """
    neutral, count = 1.0 if is_multiplicative else 0.0, len(values)
    indices = np.full(length, neutral)
    if length == 1 or count <= length:
        return indices, 0.0
    edge = length // 2 if count >= 3 * length else 0
    sums, sizes, squared_sizes = np.zeros(length), np.zeros(length), np.zeros(length)
    squares, weight, rate = 0.0, 1.0, decay ** (1 / length)
    for time in range(count - edge - 1, edge - 1, -1):
        weight *= rate
        if not np.isnan(values[time]):
            gap = (
                values[time] / trend[time] - 1 if is_multiplicative else values[time] - trend[time]
            )
            sums[time % length] += weight * gap
            sizes[time % length] += weight
            squared_sizes[time % length] += weight * weight
            squares += weight * gap * gap
    between, freedom, chance, mean = 0.0, 0.0, 0.0, 0.0
    for at in range(length):
        if sizes[at]:
            between += sums[at] ** 2 / sizes[at]
            chance += squared_sizes[at] / sizes[at]
            freedom += sizes[at] - squared_sizes[at] / sizes[at]
            sums[at] /= sizes[at]
            mean += sums[at] / length
    if not between > 0 or not freedom > 0.5:
        return indices, 0.0
    strength = max(1 - max(squares - between, 0) / freedom * chance / between, 0)
    for at in range(length):
        indices[at] = neutral + strength * (sums[at] - mean)
        indices[at] = max(indices[at], 1e-3) if is_multiplicative else indices[at]
    return indices, strength


@helper
def without_seasons(values: Vector, indices: Vector, is_multiplicative: bool) -> Vector:
    plain = np.empty(len(values))
    for time in range(len(values)):
        index = indices[time % len(indices)]
        plain[time] = values[time] / index if is_multiplicative else values[time] - index
    return plain


@helper
def exponential_smoothing(
    values: Vector,
    weights: Vector,
    indices: Vector,
    is_multiplicative: bool,
    lead: int,
    forecasts: Vector,
) -> float:
    """Fill in the forecasts, and return the mean alpha. The first value must be known."""
    grid = SEASONAL_GRID if len(indices) > 1 else PLAIN_GRID
    plain = without_seasons(values, indices, is_multiplicative)
    early = max(10, 2 * len(indices))
    start, slope, _ = line_through(plain[:early])
    _, drift, count = line_through(plain)
    states, seasons = np.empty((2, grid.shape[1])), np.empty((len(indices), grid.shape[1]))
    for at in range(grid.shape[1]):
        states[1, at] = drift * count / (count + 4)
        level = start + slope * (min(early, len(plain)) - 1) / 2 * (grid[3, at] == 0)
        states[0, at] = level + grid[0, at] * (plain[0] - level) - grid[3, at] * states[1, at]
        for phase in range(len(indices)):
            seasons[phase, at] = indices[phase]
    squares = smooth(values, weights, grid, states, seasons, is_multiplicative, lead)
    shares, alpha = likelihood_shares(squares, grid[4], max(count - 3, 0), lead), 0.0
    project(grid, states, seasons, is_multiplicative, shares, len(values), forecasts)
    for at in range(len(shares)):
        alpha += shares[at] * grid[0, at]
    return alpha


@helper
def theta_with(plain: Vector, weights: Vector, grid: Matrix, lead: int, forecasts: Vector) -> float:
    """Forecast by simple smoothing plus half the slope, and return that slope.

    This is the Theta method in the form of Hyndman and Billah (2003).
    """
    _, slope, count = line_through(plain)
    states, seasons = np.zeros((2, grid.shape[1])), np.zeros((1, grid.shape[1]))
    states[0, :] = plain[0]
    squares = smooth(plain, weights, grid, states, seasons, False, lead)
    shares, level = likelihood_shares(squares, grid[4], count - 1, lead), 0.0
    for at in range(len(shares)):
        lag = (1 - (1 - grid[0, at]) ** len(plain)) / grid[0, at]
        level += shares[at] * (states[0, at] + slope / 2 * lag)
    for step in range(len(forecasts)):
        forecasts[step] = level + slope / 2 * step
    return slope


@helper
def theta(
    values: Vector,
    weights: Vector,
    indices: Vector,
    is_multiplicative: bool,
    lead: int,
    forecasts: Vector,
) -> float:
    """Forecast by Theta on the seasonally adjusted values, and return their slope."""
    plain = without_seasons(values, indices, is_multiplicative)
    slope = theta_with(plain, weights, _LEVEL_GRID, lead, forecasts)
    for step in range(len(forecasts)):
        index = indices[(len(values) + step) % len(indices)]
        forecasts[step] = forecasts[step] * index if is_multiplicative else forecasts[step] + index
    return slope


@helper
def intermittent(values: Vector) -> float:
    """Forecast as Teunter, Syntetos and Babai do: the chance of any demand, times its size."""
    probability, size, count, demands = 0.0, 0.0, 0, 0
    for value in values:
        if not np.isnan(value):
            count += 1
            probability += max(_PROBABILITY_RATE, 1 / count) * ((value != 0) - probability)
            if value != 0:
                demands += 1
                size += max(_SIZE_RATE, 1 / demands) * (value - size)
    return probability * size
