"""Calibrating conformal label sets on out-of-fold probabilities, for each class by itself.

One cutoff for all classes would give smaller sets, by leaving out the rare and the hard classes.
"""

from collections.abc import Sequence

import numpy as np

from foldstack.arrays import Matrix, Vector
from foldstack.schemas.predictions import HIGHEST_COVERAGE
from foldstack.tasks.classification.predicting import Cutoffs
from foldstack.tasks.metrics import Truth
from foldstack.tasks.resampling import conformal_quantiles, effective_count

_COVERAGES = np.array([*range(5, 80, 5), *range(80, 100), 97.5, 99.5, 100 * HIGHEST_COVERAGE]) / 100
_COVERAGES = np.sort(_COVERAGES).round(3)
_LEAST_SHARE_OF_THE_MISSES = 0.25
# Rows that are alike share a probability, and its last bits must not put them below the cutoff.
_SLACK = 1 - 1e-9


def cutoffs_for(kinds_of_rows: Sequence[tuple[Matrix, Truth]]) -> Cutoffs:
    """Return cutoffs that cover each of these kinds of rows, such as new and known groups."""
    lowest = np.fmin.reduce([_by_class(*each) for each in kinds_of_rows])
    # A class that no fold scored is taken to be as hard as the hardest.
    lowest[np.isnan(lowest[:, 0])] = np.fmin.reduce(lowest)
    truth = kinds_of_rows[0][1]
    counts = [effective_count(truth.row_weights[truth.labels == c]) for c in range(len(lowest))]
    return Cutoffs(_COVERAGES.tolist(), (_SLACK * lowest).tolist(), list(map(round, counts)))


def _by_class(outputs: Matrix, truth: Truth) -> Matrix:
    cutoffs = np.full((len(truth.classes), len(_COVERAGES)), np.nan)
    for label in np.unique(truth.labels):
        chosen = np.flatnonzero(truth.labels == label)
        cutoffs[label] = _with_a_margin(outputs[chosen, label], truth.take(chosen))
    return cutoffs


def _with_a_margin(own: Vector, truth: Truth) -> Vector:
    """Aim higher by as much as the coverage varies, beyond chance, between periods or groups."""
    misses, weights, parts = 1 - _COVERAGES, truth.row_weights, truth.parts
    cutoffs = conformal_quantiles(own, weights, misses, floor=0)
    if len(parts) < 2:
        return cutoffs
    by_part = [np.average(own[part, None] < cutoffs, 0, weights[part]) for part in parts]
    by_chance = misses * _COVERAGES * np.mean([1 / effective_count(weights[p]) for p in parts])
    margins = truth.doubt * np.sqrt(np.maximum(np.var(by_part, axis=0, ddof=1) - by_chance, 0))
    aims = np.maximum(misses - margins, _LEAST_SHARE_OF_THE_MISSES * misses)
    return conformal_quantiles(own, weights, np.minimum.accumulate(aims), floor=0)
