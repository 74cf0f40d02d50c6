"""95% intervals for a score, from its bootstrap standard error.

The bootstrap's own percentiles are too narrow where a few rows decide a score, and have no width
at all for a perfect one. So a bounded score is treated as a proportion of as many trials as its
error implies, as Korn and Graubard do for surveys, and a loss as a gamma variable.
"""

import math

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from foldstack.schemas.reports import Interval
from foldstack.tasks.metrics import TIE, Answered, Metric

_TAIL = 0.025
# New rows, a third as many as were scored, add three times the variance of the score itself.
_WITH_A_NEW_BATCH = 2
# A few calm periods do not rule out a shift. This is a share of the distance to a perfect score.
_UNSEEN_CHANGE = 0.17


def interval_of(metric: Metric, answered: Answered) -> Interval | None:
    values, blocks = metric.of(answered), answered.resamples.effective_blocks
    value, drawn = values[0], values[1:][np.isfinite(values[1:])]
    if len(drawn) < 2 or not np.isfinite(value):
        return None
    error = _as_normal(drawn.std(ddof=1), blocks)
    if answered.truth.foretells:
        error = max(_WITH_A_NEW_BATCH * error, math.hypot(error, _of_a_period(metric, answered)))
    if (metric.lowest, metric.highest) == (-math.inf, math.inf):
        return Interval(low=value + ndtri(_TAIL) * error, high=value - ndtri(_TAIL) * error)
    if metric.lowest == -math.inf:
        least, most = _of_a_loss(metric.highest - value, error)
        return Interval(low=metric.highest - most, high=metric.highest - least)
    if metric.highest == math.inf:
        low, high = _of_a_loss(value - metric.lowest, error)
        return Interval(low=metric.lowest + low, high=metric.lowest + high)
    span = metric.highest - metric.lowest
    share = min(max((value - metric.lowest) / span, 0), 1)
    if min(error, share, 1 - share) > TIE:
        trials = share * (1 - share) / (error / span) ** 2
    elif TIE < share < 1 - TIE:
        return Interval(low=value, high=value)
    else:
        trials = min(blocks, answered.truth.rows_of_the_rarest)
    hits, misses = share * trials, (1 - share) * trials
    low = betaincinv(hits, misses + 1, _TAIL) if share > TIE else 0
    high = betaincinv(hits + 1, misses, 1 - _TAIL) if share < 1 - TIE else 1
    return Interval(low=metric.lowest + span * low, high=metric.lowest + span * high)


def _as_normal(error: float, count: float) -> float:
    """Widen a standard error that rests on few values, as Student's t does."""
    return float(error * stdtrit(max(count - 1, 1), _TAIL) / ndtri(_TAIL))


def _of_a_period(metric: Metric, answered: Answered) -> float:
    """Return how far the score of a new period is likely to lie from that of the known ones."""
    values = metric.by_period(answered)
    if (count := len(values := values[np.isfinite(values)])) < 2:
        return 0
    seen = _as_normal(values.std(ddof=1) * math.sqrt(1 + 1 / count), count)
    if metric.perfect is None:
        return seen
    return math.hypot(seen, _UNSEEN_CHANGE * (metric.of(answered)[0] - metric.perfect))


def _of_a_loss(value: float, error: float) -> tuple[float, float]:
    if min(value, error) <= TIE:
        return value, value
    events = (value / error) ** 2
    ends = gammaincinv(events, _TAIL), gammaincinv(events + 1, 1 - _TAIL)
    return ends[0] * value / events, ends[1] * value / events
