"""ROC AUC and average precision in all resamples at once, with one sort."""

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix
from foldstack.evaluation.resampling import Resamples
from foldstack.runtime.compiled import INDICES, MATRIX, VECTOR, given, kernel


def ranking_scores(scores: Matrix, truth: NDArray[np.bool_], resamples: Resamples) -> Matrix:
    """Two lines, AUC and average precision, with NaN where a resample lacks either side."""
    order = np.argsort(-scores)
    return _sweep(scores[order], truth[order], resamples.block_of_row[order], resamples.weights)


@kernel(VECTOR, given("boolean", 1), INDICES, MATRIX)
def _sweep(scores: Matrix, truth: NDArray[np.bool_], blocks: Integers, weights: Matrix) -> Matrix:
    draws = weights.shape[1]
    hits, alarms = np.zeros(draws), np.zeros(draws)
    tied_hits, alarms_before = np.zeros(draws), np.zeros(draws)
    inversions, precisions = np.zeros(draws), np.zeros(draws)
    start = 0
    while start < len(scores):
        stop, any_hit = start, False
        while stop < len(scores) and (stop == start or scores[stop] == scores[start]):
            any_hit |= truth[stop]
            stop += 1
        if any_hit:
            for draw in range(draws):
                tied_hits[draw], alarms_before[draw] = 0, alarms[draw]
        for row in range(start, stop):
            counter, line = tied_hits if truth[row] else alarms, weights[blocks[row]]
            for draw in range(draws):
                counter[draw] += line[draw]
        if any_hit:
            for draw in range(draws):
                hits[draw] += tied_hits[draw]
                inversions[draw] += tied_hits[draw] * (alarms_before[draw] + alarms[draw]) / 2
                precisions[draw] += tied_hits[draw] * hits[draw] / max(hits[draw] + alarms[draw], 1)
        start = stop
    result = np.full((2, draws), np.nan)
    for draw in range(draws):
        if hits[draw] and alarms[draw]:
            result[0, draw] = 1 - inversions[draw] / (hits[draw] * alarms[draw])
            result[1, draw] = precisions[draw] / hits[draw]
    return result
