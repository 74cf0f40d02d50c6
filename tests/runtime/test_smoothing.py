"""The statistical forecasters against statsmodels, given the same parameters."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel

from foldstack.runtime import smoothing
from tests.support.series import seasonal

SEASON, STEPS = 4, 9
VALUES = seasonal(0, 1, 62, SEASON)[0]


@pytest.mark.parametrize("kind", ["add", "mul"])
@pytest.mark.parametrize("parameters", [(0.3, 0.05, 0.2, 0.9), (0.8, 0.2, 0.05, 0.98)])
def test_holt_winters_is_that_of_statsmodels(kind, parameters):
    level, trend = VALUES[:SEASON].mean(), 0.5
    first = VALUES[:SEASON] / level if kind == "mul" else VALUES[:SEASON] - level
    grid, states = np.array([*parameters, 0.0])[:, None], np.array([[level], [trend]])
    seasons, forecasts = first[:, None].copy(), np.empty(STEPS)
    squares = smoothing.smooth(VALUES, np.ones(62), grid, states, seasons, kind == "mul", 1)
    smoothing.project(grid, states, seasons, kind == "mul", np.ones(1), 62, forecasts)

    fitted = ETSModel(
        pd.Series(VALUES),
        trend="add",
        damped_trend=True,
        seasonal=kind,
        seasonal_periods=SEASON,
        initialization_method="known",
        initial_level=level,
        initial_trend=trend,
        initial_seasonal=first,
    ).smooth(parameters)
    assert squares[0] == pytest.approx((fitted.resid**2).sum(), rel=1e-9)
    assert forecasts == pytest.approx(fitted.forecast(STEPS).to_numpy(), rel=1e-9)


def test_theta_is_that_of_statsmodels():
    values = np.random.default_rng(0).normal(0.3, 1, 80).cumsum() + seasonal(1, 1, 80, 1)[0]
    fitted, forecasts = ThetaModel(pd.Series(values), deseasonalize=False).fit(), np.empty(STEPS)
    grid = np.array([[fitted.params["alpha"]], [0], [0], [0], [0]])
    slope = smoothing.theta_with(values, np.ones(80), grid, 1, forecasts)
    assert slope == pytest.approx(fitted.params["b0"])
    assert forecasts == pytest.approx(fitted.forecast(STEPS).to_numpy(), rel=1e-9)


def test_intermittent_demand_is_forecast_at_its_rate():
    rng = np.random.default_rng(0)
    demand = (rng.random((400, 150)) < 0.1) * (1.0 + rng.poisson(3, (400, 150)))
    assert np.mean(list(map(smoothing.intermittent, demand))) == pytest.approx(0.4, rel=0.06)
