"""ROC AUC and average precision in all resamples at once, with one sort."""

from functools import partial

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.runtime.compiled import INDICES, MATRIX, VECTOR, given, kernel
from foldstack.tasks.metrics import Answered, Metric


def by_class(answered: Answered) -> Matrix:
    """Return AUC and average precision as (class, metric, resample).

    They cover the positive class or else all classes, and are NaN where a resample lacks either
    side.
    """
    truth, resamples, lines = answered.truth, answered.resamples, []
    for label in range(len(truth.classes)) if truth.positive is None else [truth.positive]:
        scores = answered.outputs[:, label]
        order = np.argsort(-scores)
        is_own, blocks = truth.labels[order] == label, resamples.block_of_row[order]
        lines.append(
            _sweep(scores[order], is_own, blocks, resamples.row_weights[order], resamples.counts)
        )
    return np.array(lines)


def _mean_over_classes(position: int, answered: Answered) -> Vector:
    values = answered.shared(by_class)[:, position]
    if answered.truth.positive is None:
        values = values[~answered.truth.too_small]
    return np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)


_of_ranks = partial(Metric, needs_rows_of_its_class=True)
METRICS = [
    _of_ranks("roc_auc", "ROC AUC", partial(_mean_over_classes, 0)),
    _of_ranks("average_precision", "average precision", partial(_mean_over_classes, 1)),
]


@kernel(VECTOR, given("boolean", 1), INDICES, VECTOR, MATRIX)
def _sweep(
    scores: Vector, truth: Mask, blocks: Integers, weights: Vector, counts: Matrix
) -> Matrix:
    draws = counts.shape[1]
    true_positives, false_positives = np.zeros(draws), np.zeros(draws)
    tied_positives, false_before = np.zeros(draws), np.zeros(draws)
    inversions, precisions = np.zeros(draws), np.zeros(draws)
    start = 0
    while start < len(scores):
        stop, any_hit = start, False
        while stop < len(scores) and (stop == start or scores[stop] == scores[start]):
            any_hit |= truth[stop]
            stop += 1
        if any_hit:
            for draw in range(draws):
                tied_positives[draw], false_before[draw] = 0, false_positives[draw]
        for row in range(start, stop):
            counter, line = tied_positives if truth[row] else false_positives, counts[blocks[row]]
            for draw in range(draws):
                counter[draw] += weights[row] * line[draw]
        if any_hit:
            for draw in range(draws):
                true_positives[draw] += tied_positives[draw]
                inversions[draw] += (
                    tied_positives[draw] * (false_before[draw] + false_positives[draw]) / 2
                )
                flagged = max(true_positives[draw] + false_positives[draw], 1e-300)
                precisions[draw] += tied_positives[draw] * true_positives[draw] / flagged
        start = stop
    result = np.full((2, draws), np.nan)
    for draw in range(draws):
        if true_positives[draw] and false_positives[draw]:
            result[0, draw] = 1 - inversions[draw] / (true_positives[draw] * false_positives[draw])
            result[1, draw] = precisions[draw] / true_positives[draw]
    return result
