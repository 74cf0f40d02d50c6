"""Counting a model's columns and answers into bins that were fixed in training."""

import numpy as np

from foldstack.anonymity import blurred_in_order
from foldstack.arrays import Integers, Matrix, Vector
from foldstack.data.columns.base import InputKind

MOST_CUTS = 20
RARE, UNSEEN, MISSING, BINS = range(MOST_CUTS, MOST_CUTS + 4)
"""The bins after those that the cuts make. A number's last bin takes the place of `RARE`."""

_QUANTILES = np.array([0.02, *np.arange(1, 10) / 10, 0.98])
# Among rarer categories, the commonest of a sample are so mostly by luck.
_FEWEST_ROWS_OF_A_BIN = 20
_HEADROOM, _LEAST_STEP = 1e-6, 0.1
_TAILS_TO_A_FENCE, _LEAST_SHARE_OF_THE_RANGE = 2, 0.02


def cuts_for(values: Vector, kind: InputKind, fenced: bool = True) -> Vector:
    """Return the upper ends of a number's bins, or the codes that get a bin, then infinity."""
    known = values[np.isfinite(values)]
    if kind == "category":
        codes, counts = np.unique(known[known >= 0], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_CUTS]
        cuts = np.sort(codes[commonest[counts[commonest] >= _FEWEST_ROWS_OF_A_BIN]])
    elif kind == "datetime" or not len(known):  # Dates always move on, so they get no bins.
        cuts = known[:0]
    else:
        # Between two values, a cut is no row's cell, and rounding takes no value across it.
        ordered = blurred_in_order(np.sort(known))
        levels = np.unique(ordered)
        uppers = np.append(levels[1:], levels[-1] + _HEADROOM * (abs(levels[-1]) + 1))
        at = np.unique(levels.searchsorted(np.quantile(ordered, _QUANTILES, method="lower")))
        cuts = np.unique([*(levels[at] + uppers[at]) / 2, *(_fences(ordered) if fenced else ())])
    return _padded(cuts)


def _fences(ordered: Vector) -> tuple[float, float]:
    """Return the ends of the usual range. Beyond them lie values such as -999 for "unknown"."""
    lowest, low, high, highest = np.quantile(ordered, [0.01, 0.1, 0.9, 0.99])
    least = _LEAST_SHARE_OF_THE_RANGE * (highest - lowest) + _HEADROOM * (abs(lowest) + 1)
    below = lowest - _TAILS_TO_A_FENCE * (low - lowest) - least
    above = highest + _TAILS_TO_A_FENCE * (highest - high) + least
    return max(below, -_HEADROOM) if ordered[0] >= 0 else below, above


def confidence_cuts(answers: Vector, confidences: Vector) -> Vector:
    """Space cuts half by rank and half by value, since a rare class has few rows and most values.

    If the answer changes at just one confidence, that is a cut too.
    """
    order = np.argsort(confidences, kind="stable")
    ordered, count = confidences[order], len(order)
    places = np.linspace(0, 1, count) + (ordered - ordered[0]) / (np.ptp(ordered) or 1)
    even = places.searchsorted(np.linspace(0, places[-1], MOST_CUTS + 1)[1:-1])
    changes = np.flatnonzero(np.diff(answers[order])) + 1
    firsts = changes.tolist() if len(changes) == 1 else []
    for first in ordered.searchsorted(ordered[even], "right").tolist():
        others = np.array([0, count - 1, *firsts])
        if np.abs(others - first).min() >= _FEWEST_ROWS_OF_A_BIN // 2:
            gap = np.abs(ordered[others] - ordered[first]).min()
            firsts += [first] * int(gap >= least_step(ordered[first]))
    at = np.sort(np.array(firsts, np.int64))
    return _padded((ordered[at - 1] + ordered[at]) / 2)


def least_step(confidence: float) -> float:
    """Return a bin's least width, within which a fold's fit and the served model may differ."""
    return _LEAST_STEP * min(abs(confidence), abs(1 - confidence))


def _padded(cuts: Vector) -> Vector:
    return np.concatenate([cuts, np.full(MOST_CUTS - len(cuts), np.inf)])


def bins_of(monitored: Matrix, cuts: Matrix, kinds: list[InputKind]) -> Integers:
    """Return the bin of each value, with a line for each monitored feature."""
    bins = np.empty(monitored.shape[::-1], np.int64)
    for own, values, ends, kind in zip(bins, monitored.T, cuts, kinds, strict=True):
        own[:] = ends.searchsorted(values)
        if kind == "category":
            own[ends.take(own, mode="clip") != values] = RARE
            own[values < 0] = UNSEEN
    bins[np.isnan(monitored.T)] = MISSING
    return bins


def counted(bins: Integers) -> Integers:
    """Return a line of `BINS` counts for each monitored feature."""
    places = bins + BINS * np.arange(len(bins))[:, None]
    return np.bincount(places.ravel(), minlength=BINS * len(bins)).reshape(-1, BINS)
