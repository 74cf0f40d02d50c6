"""What the backtests show of a stack's errors: their quantiles, and how they add up in totals."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri, stdtrit

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.series.layout import Layout
from foldstack.model.forecasting.answers import grouped
from foldstack.schemas.models import ErrorQuantiles
from foldstack.tasks.forecasting.predicting import Component
from foldstack.tasks.metrics import Truth
from foldstack.tasks.regression.intervals import error_quantiles

_SHARE_UNCLIPPED, _LARGEST_ERROR = 0.998, 30
_LEVEL = 0.95


def quantiles_of(outputs: Matrix, truth: Truth) -> ErrorQuantiles:
    """Calibrate the intervals. Origins share most of their future, so differ less than periods."""
    return error_quantiles(outputs[:, :2], replace(truth, periods=None, cohorts=truth.periods))


def components_of(
    layout: Layout, errors: Vector, spreads: Vector, origins: Integers, codes: dict[str, Integers]
) -> list[Component]:
    """Split the variance of errors, given in spreads, by what the rows of one origin share.

    The squared sum of the errors in any grouping is expected to be the components' shares times
    the pairs of rows that have them in common, which gives an equation for each grouping.
    """
    names, time = layout.series_columns, layout.time_column
    sets = dict.fromkeys([(), *((name,) for name in names), tuple(names)])
    groupings = [[*own, *more] for own in sets for more in ((), (time,))]
    most = min(np.quantile(np.abs(errors), _SHARE_UNCLIPPED), _LARGEST_ERROR)
    errors = errors.clip(-most, most)
    groups = [grouped(origins, codes, each) for each in groupings]
    squares, pairs = np.empty(len(groups)), np.empty((len(groups), len(groups)))
    for at, own in enumerate(groups):
        # Every total counts alike, and within it the large series count as much as they weigh.
        sizes = spreads / np.bincount(own, spreads)[own]
        squares[at] = (np.bincount(own, sizes * errors) ** 2).sum()
        pairs[at] = [(np.bincount(grouped(own, codes, by), sizes) ** 2).sum() for by in groupings]
    # A grouping into many groups says more than one into few.
    spans = 1 + np.ptp(origins) / layout.horizon
    counts = np.array([(own.max() + 1) / len(np.unique(origins)) * spans for own in groups])
    weights = np.sqrt(counts.clip(max=100)) / (squares + 1e-300)
    shares = nnls(pairs * weights[:, None], squares * weights)[0]
    # What only a few origins have measured may well be larger, as Student's t allows.
    shares *= (stdtrit(counts + 1, _LEVEL) / ndtri(_LEVEL)) ** 2
    return [
        Component(columns, float(f"{share:.4g}"))
        for columns, share in zip(groupings, shares, strict=True)
        if share > 0
    ]
