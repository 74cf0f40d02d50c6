"""Calibrating prediction intervals on out-of-fold errors, each divided by its predicted size."""

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.schemas.models import ErrorQuantiles
from foldstack.schemas.predictions import HIGHEST_COVERAGE
from foldstack.tasks.resampling import effective_count

_COVERAGES = np.array([0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, HIGHEST_COVERAGE])
# Errors are often skewed one way for low values and the other way for high ones.
_MOST_BANDS, _FEWEST_ROWS_PER_BAND = 7, 400


def error_quantiles(outputs: Matrix, targets: Vector, weights: Vector | None) -> ErrorQuantiles:
    values, spreads = outputs.T
    weights = np.ones(len(values)) if weights is None else weights
    errors, rows = (targets - values) / spreads, effective_count(weights)
    count = int(np.clip(rows // _FEWEST_ROWS_PER_BAND, 1, _MOST_BANDS))
    edges = np.unique(np.quantile(values, np.arange(1, count) / count))
    band_of = np.searchsorted(edges, values)
    bands = [band_of == number for number in np.unique(band_of)]
    return ErrorQuantiles(
        coverages=_COVERAGES.tolist(),
        values=[np.median(values[band]) for band in bands],
        below=[_reaches(-errors[band], weights[band]) for band in bands],
        above=[_reaches(errors[band], weights[band]) for band in bands],
        row_count=round(rows / len(bands)),
    )


def _reaches(errors: Vector, weights: Vector) -> list[float]:
    """Return conformal quantiles: a new error is below the k-th of n with chance k / (n + 1)."""
    order = np.argsort(errors)
    own, newcomer = weights[order], weights.sum() / effective_count(weights)
    shares = (np.cumsum(own) + (newcomer - own) / 2) / (own.sum() + newcomer)
    return np.interp((1 + _COVERAGES) / 2, shares, errors[order]).round(4).tolist()
