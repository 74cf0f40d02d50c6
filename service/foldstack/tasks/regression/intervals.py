"""Calibrating prediction intervals on out-of-fold errors, each divided by its predicted size."""

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.schemas.models import ErrorQuantiles
from foldstack.schemas.predictions import DEFAULT_COVERAGE, HIGHEST_COVERAGE
from foldstack.tasks.metrics import Truth
from foldstack.tasks.resampling import conformal_quantiles, effective_count

_COVERAGES = np.array([0, 0.25, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 0.99, HIGHEST_COVERAGE])
# Errors are often skewed one way for low values and the other way for high ones.
_MOST_BANDS, _FEWEST_ROWS_PER_BAND = 7, 400
_DEVIATIONS = 1.25


def error_quantiles(outputs: Matrix, truth: Truth) -> ErrorQuantiles:
    (values, spreads), weights = outputs.T, truth.row_weights
    errors, rows = (truth.labels - values) / spreads, effective_count(weights)
    if truth.parts:
        # Which way a period or a group was off says little about the next one.
        line = [_either_way(errors, truth).round(4).tolist()]
        return ErrorQuantiles(
            coverages=_COVERAGES.tolist(),
            values=[np.median(values)],
            below=line,
            above=line,
            row_count=round(rows),
        )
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


def usual_reach(outputs: Matrix, truth: Truth) -> float:
    """Return half the width of the default interval, in spreads."""
    errors = (truth.labels - outputs[:, 0]) / outputs[:, 1]
    return float(np.interp(DEFAULT_COVERAGE, _COVERAGES, _either_way(errors, truth))) or 1.0


def _either_way(errors: Vector, truth: Truth) -> Vector:
    """Return the errors' sizes at each coverage, such that they hold in most parts to come."""
    sizes, weights = np.abs(errors), truth.row_weights
    overall = conformal_quantiles(sizes, weights, _COVERAGES)
    by_part = [conformal_quantiles(sizes[part], weights[part], _COVERAGES) for part in truth.parts]
    margins = _DEVIATIONS * truth.doubt * np.std(by_part, axis=0, ddof=1) if len(by_part) > 1 else 0
    return np.maximum.accumulate(overall + margins)


def _reaches(errors: Vector, weights: Vector) -> list[float]:
    return conformal_quantiles(errors, weights, (1 + _COVERAGES) / 2).round(4).tolist()
