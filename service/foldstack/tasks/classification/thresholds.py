"""The threshold on the positive class's probability that does best on a metric of the labels."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from foldstack.arrays import Mask, Vector
from foldstack.metrics.labels import FORMULAS, Counts

_CANDIDATES = 400


def best_threshold(metric: str, scores: Vector, truth: Mask) -> float:
    if truth.all() or not truth.any():
        return 0.5
    thresholds = np.linspace(0, 1, _CANDIDATES + 1)[1:-1] ** 2
    thresholds = np.union1d(thresholds / 2, 1 - thresholds / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        quality = np.nan_to_num(FORMULAS[metric](_counts_at(thresholds, scores, truth)))
    # The sharpest peak is partly luck, and the middle of a broad one carries over better.
    smoothed = uniform_filter1d(quality, _CANDIDATES // 20, mode="nearest")
    return float(np.median(thresholds[smoothed >= smoothed.max() - 1e-12]))


def _counts_at(thresholds: Vector, scores: Vector, truth: Mask) -> Counts:
    rejections, misses = (
        np.searchsorted(np.sort(scores[side]), thresholds, "right") for side in (~truth, truth)
    )
    actual = np.outer([(~truth).sum(), truth.sum()], np.ones(len(thresholds)))
    hits = np.array([rejections, actual[1] - misses])
    predicted = np.array([rejections + misses, len(scores) - rejections - misses], np.float64)
    return Counts(hits, predicted, actual, positive=1)
