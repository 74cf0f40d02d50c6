"""Finding the columns that differ from training by much, and by more than chance."""

import numpy as np
from scipy.special import chdtrc, xlogy

from foldstack.arrays import Integers, Mask, Matrix, Vector
from foldstack.errors import quoted
from foldstack.model.histograms import MISSING, RARE, UNSEEN
from foldstack.model.predictor import Predictor
from foldstack.model.training_sample import CONFIDENCE
from foldstack.schemas.monitoring import Drift

FEWEST_ROWS = 50
# A normal column that has moved by 0.3 standard deviations, or 2% of missing values in a full one.
_LARGE_DISTANCE = 0.1
_FALSE_POSITIVE_RATE = 0.01
"""The allowed chance of a false positive, over all the columns together."""
_CLEAR_SHIFT = 0.7
_SHARE_OF_A_CAUSE = 0.5
"""A renamed value empties one bin and fills that of unseen values, which is the one to name."""


def measure(trained: Integers, seen: Integers) -> tuple[Vector, Mask]:
    """Return each histogram's Hellinger distance, and whether it has drifted."""
    overlaps = np.sqrt(_shares(trained) * _shares(seen)).sum(axis=1)
    distances = np.sqrt(np.maximum(1 - overlaps, 0))
    is_real = _p_values(trained, seen) < _FALSE_POSITIVE_RATE / len(trained)
    return distances, is_real & (distances >= _LARGE_DISTANCE) & (seen[0].sum() >= FEWEST_ROWS)


def measure_columns(predictor: Predictor, seen: Integers) -> tuple[Vector, Mask]:
    """Measure each column and the output. Later times and other groups are no drift."""
    distances, drifted = measure(predictor.required_sample().counts[:CONFIDENCE], seen[:CONFIDENCE])
    validation = predictor.spec.validation
    special = validation.time_column, validation.group_column
    # Of a date only the gaps are counted, and those do matter.
    kinds = zip(predictor.encoder.names, predictor.monitored.kinds, strict=False)
    counts = np.array([*(name not in special or kind == "datetime" for name, kind in kinds), True])
    return distances * counts, drifted & counts


def drifts(predictor: Predictor, seen: Integers) -> list[Drift]:
    """Measure each column, and last the output, which goes by the target's name."""
    sample, kinds = predictor.required_sample(), predictor.monitored.kinds
    trained = sample.counts
    names = [*predictor.encoder.names, predictor.target.name]
    values = [kind.column.categories or [] for kind in predictor.encoder.kinds]
    values.append(predictor.target.class_names)
    found = []
    for at, (distance, drifted) in enumerate(zip(*measure_columns(predictor, seen), strict=True)):
        found.append(Drift(name=names[at], distance=round(distance, 4), drifted=drifted))
        if drifted:
            categories = values[at] if kinds[at] == "category" else None
            before, now = _shares(np.array([trained[at], seen[at]]))
            found[-1].change = _change(before, now, sample.cuts[at], categories)
    return found


def _shares(counts: Integers) -> Matrix:
    return counts / counts.sum(axis=1, keepdims=True)


def _p_values(trained: Integers, seen: Integers) -> Vector:
    """Run the two-sample G-test, since the training data is only a sample too.

    Unlike Pearson's test, it is not thrown by a few rows in a bin that should have next to none.
    """
    pooled, statistics = _shares(trained + seen), np.zeros(len(trained))
    for counts in (trained, seen):
        statistics += 2 * (xlogy(counts, _shares(counts)) - xlogy(counts, pooled)).sum(axis=1)
    return chdtrc(np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1), np.maximum(statistics, 0))


def _change(before: Vector, now: Vector, cuts: Vector, categories: list[str] | None) -> str:
    moves = (np.sqrt(now) - np.sqrt(before)) ** 2
    at = int(moves.argmax())
    if now[UNSEEN] > before[UNSEEN] and moves[UNSEEN] >= _SHARE_OF_A_CAUSE * moves[at]:
        at = UNSEEN
    figures = f"in {now[at]:.0%} of the rows, against {before[at]:.0%} in training"
    if at == MISSING:
        return f"is missing or unreadable {figures}"
    if at == UNSEEN:
        return f"has values never seen before {figures}"
    if categories is not None:
        is_named = at < RARE and 0 <= cuts[at] < len(categories)
        return f"is {quoted(categories[int(cuts[at])]) if is_named else 'a rare value'} {figures}"
    leads = np.cumsum(before[:UNSEEN]) / (before[:UNSEEN].sum() or 1)
    leads -= np.cumsum(now[:UNSEEN]) / (now[:UNSEEN].sum() or 1)
    if abs(leads.sum()) < _CLEAR_SHIFT * np.abs(leads).sum():
        return "has another distribution than in training"
    return f"is {'higher' if leads.sum() > 0 else 'lower'} than in training"
