"""How far the mean loss of labelled rows is from that of training's weighted rows."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from foldstack.arrays import Integers, Vector
from foldstack.tasks.resampling import effective_count

_TINY = 1e-300
_LEAST_ERROR = 0.001
"""As a share of training's mean loss, so that rows which all lose alike prove nothing."""


class Gap(NamedTuple):
    expected: float
    excess: float
    own_error: float
    """The standard error of the labelled rows alone."""
    chance: float


def gap_between(losses: Vector, trained: Vector, weights: Vector, cases: Integers) -> Gap:
    """Run a z-test. Either side may have missed the rare large losses, so the wider one counts."""
    expected = np.average(trained, weights=weights)
    excess, count, known = losses.mean() - expected, float(len(losses)), effective_count(weights)
    spread, trained_spread = losses.var(), np.average((trained - expected) ** 2, weights=weights)
    totals = np.bincount(cases, losses - losses.mean())
    count /= max(totals @ totals / (count * spread + _TINY), 1)
    pooled = (count * spread + known * trained_spread) / (count + known) + excess**2 / 4
    own = math.sqrt(max(spread, trained_spread) / count) + _LEAST_ERROR * np.abs(trained).mean()
    own += _TINY
    error = math.hypot(own, math.sqrt(max(pooled, trained_spread) / known))
    return Gap(expected, excess, own, 2 * ndtr(-abs(excess) / error))
