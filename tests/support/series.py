"""Generated long tables whose series have a known structure."""

import numpy as np
import pandas as pd


def long_table(values, start="2022-01-03", freq="W-MON", **columns):
    """Turn a matrix with a line for each series into rows of `id`, `time` and `y`."""
    values = np.atleast_2d(values)
    count, length = values.shape
    table = {
        "id": np.repeat([f"s{at}" for at in range(count)], length),
        "time": np.tile(pd.date_range(start, periods=length, freq=freq), count),
        "y": values.ravel(),
    }
    more = {name: np.broadcast_to(own, values.shape).ravel() for name, own in columns.items()}
    return pd.DataFrame(table | more)


def seasonal(seed, count, length, season, noise=0.08, common=0.0):
    """Return positive series with a drifting level and a season that they partly share."""
    rng, time = np.random.default_rng(seed), np.arange(length)
    shape = rng.normal(0, 0.2, season) + rng.normal(0, 0.08, (count, season))
    level = rng.normal(0, 0.015, (count, length)) + rng.normal(0, 0.002, (count, 1))
    level = (level + rng.normal(0, common / 4, length)).cumsum(axis=1)
    shocks = rng.normal(0, noise, (count, length)) + rng.normal(0, common, length)
    logs = rng.normal(4, 1, (count, 1)) + level + shape[:, time % season] * (season > 1) + shocks
    return np.exp(logs)


def promoted(seed, count=30, length=150, season=7, freq="D"):
    """Return sales that a planned promotion lifts, with a past-only and a static column."""
    rng = np.random.default_rng(seed + 1000)
    promo = (rng.random((count, length)) < 0.15).astype(int)
    lift = rng.uniform(0.2, 0.9, (count, 1))
    sales = rng.poisson(seasonal(seed, count, length, season, common=0.03) * np.exp(lift * promo))
    visitors = rng.poisson(5 * sales + 10)
    region = rng.choice(["north", "south"], (count, 1))
    return long_table(sales, freq=freq, promo=promo, visitors=visitors, region=region)


def rare_sales(seed, count=60, length=200):
    """Return daily counts that are mostly 0."""
    rng = np.random.default_rng(seed)
    rates = (
        rng.uniform(0.05, 0.8, (count, 1)) * np.exp(rng.normal(0, 0.3, 7))[np.arange(length) % 7]
    )
    rates *= np.exp(rng.normal(0, 0.02, (count, length)).cumsum(axis=1))
    return long_table(rng.poisson(rates * rng.gamma(2, 0.5, rates.shape)), freq="D")


def walks(seed, count=20, length=150):
    return long_table(np.random.default_rng(seed).normal(0, 1, (count, length)).cumsum(1), freq="D")


def split(table, horizon, series="id"):
    """Return the rows before each series' last steps, and those steps."""
    is_late = table.groupby(series).cumcount(ascending=False) < horizon
    return table[~is_late], table[is_late]


def mase(history, actual, forecast, season, series="id", time="time", target="y"):
    """Score a forecast with pandas alone."""
    scales = history.groupby(series)[target].diff(season).abs().groupby(history[series]).mean()
    both = actual.rename(columns={target: "actual"}).merge(forecast, on=[series, time])
    assert len(both) == len(actual)
    return ((both.actual - both.value).abs().groupby(both[series]).mean() / scales).mean()
