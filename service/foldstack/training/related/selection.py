"""Keeping the features that help, by boosting in which they compete with the table's columns."""

from collections.abc import Iterable

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.evaluation.dataset.data import TrainingData, periods_of
from foldstack.model.related.features import Column
from foldstack.model.related.rows import Labels
from foldstack.model.related.specification import Feature
from foldstack.training.preprocessing.screening import BINS, Bins, best_ranges
from foldstack.training.preprocessing.selection import Boosting

_MOST_FEATURES, _ROWS_PER_FEATURE, _FEWEST_FEATURES = 50, 25, 8
_RUNS, _SCREENINGS, _SHARE_IN_A_RUN = 16, 4, 0.25
_PRIOR_ROWS, _NEGLIGIBLE = 10, 1e-6


def selected(
    rows: TrainingData, cases: Integers, computed: Iterable[tuple[Feature, Column]]
) -> list[Feature]:
    """Return the features that gain more than the best of so many would by chance, best first.

    Rows of one case, such as a customer, are not independent. The runs see different parts of the
    features, so that the stack gets several that say the same with different noise.
    """
    slopes, random = Boosting(rows).slopes(), np.random.default_rng(0)
    by_case = random.permutation(cases.max() + 1)[cases] % 2 == 0
    is_late = by_case if rows.times is None else periods_of(rows.times, 2) > 0
    quarters = by_case + 2 * (is_late if is_late.any() else by_case)

    def binned(column: Column) -> Bins:
        return _binned(
            _effects(column.codes.astype(np.int64), slopes[0], quarters)
            if isinstance(column, Labels)
            else column
        )

    own = [binned(rows.matrix[:, at]) for at in rows.columns_of("number", "datetime")]
    for at in rows.columns_of("category"):
        own.append(binned(Labels(np.nan_to_num(rows.matrix[:, at], nan=-1).astype(np.int64), [])))
    lines: dict[bytes, Feature] = {}
    for feature, column in computed:
        if (line := binned(column)).min() < line.max():
            twin = lines.setdefault(key := line.tobytes(), feature)
            lines[key] = min(twin, feature, key=lambda each: len(each.name))
    if not lines:
        return []
    features = list(lines.values())
    bins = np.vstack([*own, *(np.frombuffer(each, np.uint8) for each in lines)])
    chance = 2 * np.log(len(features) * BINS) + 2
    centred = slopes - slopes.mean(axis=1, keepdims=True)
    of_cases = sum((np.bincount(cases, each) ** 2).sum() for each in centred)
    inflation = max(1, of_cases / ((centred**2).sum() + 1e-300))  # Kish's design effect.
    is_own = np.arange(len(bins)) < len(own)
    # Unless something stands out among the cases or within them, features only tell cases apart.
    gains = _gains(rows, bins, np.where(is_own, 0, chance * inflation))
    if not (gains[~is_own].any() or _gain_within_cases(bins[~is_own], slopes, cases) > chance):
        return []
    for _ in range(_RUNS):
        is_used = is_own | (random.random(len(bins)) < _SHARE_IN_A_RUN)
        gains[is_used] += _gains(rows, bins[is_used], np.where(is_own, 0, chance)[is_used])
    most = np.clip(len(rows) // _ROWS_PER_FEATURE, _FEWEST_FEATURES, _MOST_FEATURES)
    gains = gains[~is_own]
    return [features[at] for at in np.argsort(-gains, kind="stable")[:most] if gains[at] > 0]


def _gains(rows: TrainingData, bins: Bins, prices: Vector) -> Vector:
    """Boost until no line is worth its price, and return what each has gained."""
    model, totals, idle, is_priced = Boosting(rows), np.zeros(len(bins)), 0, prices > 0
    for screening in range(max(_SCREENINGS, 2 * model.outputs)):
        output = screening % model.outputs
        net = model.gains(bins, output) - prices
        idle = 0 if net[is_priced].max(initial=0) > 0 else idle + 1
        if idle > model.outputs:
            break
        totals += model.advance(bins, prices, net, output)
        prices[totals > 0] = 0
    return totals


def _gain_within_cases(bins: Bins, slopes: Matrix, cases: Integers) -> float:
    """Return the best gain on what is left once each case has its own level."""
    best, sizes, lines = 0.0, np.bincount(cases), np.arange(len(bins))
    for each in slopes:
        within = each - (np.bincount(cases, each) / sizes)[cases]
        if within.var() > _NEGLIGIBLE * each.var():
            variance = (within**2).sum() / (len(cases) - len(sizes))
            derivatives = (within / np.sqrt(variance) + 1j).astype(np.complex64)
            best = max(best, best_ranges(bins, lines, derivatives, _PRIOR_ROWS)[0].max())
    return best


def _binned(values: Vector) -> Bins:
    """Bin by quantiles. The ends get narrower bins, since what is rare is often found there."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.zeros(len(values), np.uint8)
    shares = (1 - np.cos(np.pi * np.arange(1, BINS - 1) / (BINS - 1))) / 2
    edges = np.unique(known[(shares * len(known)).astype(int)])
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values)).astype(np.uint8)


def _effects(codes: Integers, slopes: Vector, quarters: Integers) -> Vector:
    """Encode labels by rows of other cases and another period, to see what carries over."""
    effects = np.empty(len(codes))
    for own, other in ((quarters == each, quarters == 3 - each) for each in range(4)):
        others, count = codes[other] + 1, codes.max() + 2
        centred = slopes[other] - slopes[other].sum() / max(len(others), 1)
        means = np.bincount(others, centred, count) / (
            np.bincount(others, None, count) + _PRIOR_ROWS
        )
        effects[own] = means[codes[own] + 1]
    return effects


def in_balance(strata: Integers) -> Integers:
    """Shuffle the rows so that the strata take turns, and a sample keeps most of a rare class."""
    order = np.random.default_rng(0).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    counts = np.bincount(strata)
    ranks = np.arange(len(strata)) - np.repeat(counts.cumsum() - counts, counts)
    return order[np.argsort(ranks, kind="stable")]
