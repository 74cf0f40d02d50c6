"""Keeping the features that help, by boosting in which they compete with the table's columns."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from foldstack.arrays import Integers, Mask, Vector
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.model.related.features import Column
from foldstack.model.related.rows import Labels
from foldstack.model.related.specification import Feature
from foldstack.training.preprocessing.screening import BINS, Bins
from foldstack.training.preprocessing.selection import Boosting

_MOST_FEATURES, _ROWS_PER_FEATURE, _FEWEST_FEATURES = int(os.environ.get("X_MOST", 60)), 25, 8
_RUNS, _SCREENINGS, _SHARE_IN_A_RUN = (
    int(os.environ.get("X_RUNS", 8)),
    int(os.environ.get("X_SCR", 4)),
    float(os.environ.get("X_SHARE", 0.4)),
)
_PRIOR_ROWS = 10
_PRICE = float(os.environ.get("X_PRICE", 1))


def selected(
    rows: TrainingData, cases: Integers, computed: Iterable[tuple[Feature, Column]]
) -> list[Feature]:
    """Return the features that gain more than the best of so many would by chance, best first.

    Rows of one case, such as a customer, are not independent. The runs see different parts of the
    features, so that the stack gets several that say the same with different noise.
    """
    slopes, random = Boosting(rows).slopes(), np.random.default_rng(0)
    by_case = random.permutation(cases.max() + 1)[cases] % 2 == 0
    half = by_case if rows.times is None else rows.times <= np.median(rows.times)
    half = by_case if half.all() else half

    def binned(column: Column) -> Bins:
        return _binned(
            _effects(column.codes, slopes[0], half) if isinstance(column, Labels) else column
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
    inflation = replace(rows, times=None, entities=cases).design_effect(slopes.T)
    chance = (2 * np.log(len(features) * BINS) + 2) * inflation**_PRICE
    gains = sum(_gains(rows, bins, len(own), chance, random, run) for run in range(_RUNS))
    most = np.clip(len(rows) // _ROWS_PER_FEATURE, _FEWEST_FEATURES, _MOST_FEATURES)
    best = np.argsort(-np.asarray(gains), kind="stable")[:most]
    return [features[at] for at in best if np.asarray(gains)[at] > 0]


def _gains(
    rows: TrainingData, bins: Bins, first: int, chance: float, random: np.random.Generator, run: int
) -> Vector:
    is_used = (
        (random.random(len(bins)) < _SHARE_IN_A_RUN) | (np.arange(len(bins)) < first) | (not run)
    )
    model, some, idle = Boosting(rows), bins[is_used], 0
    prices, totals = np.full(len(some), chance), np.zeros(len(some))
    prices[:first] = 0
    for screening in range(max(_SCREENINGS, 2 * model.outputs)):
        output = screening % model.outputs
        net = model.gains(some, output) - prices
        idle = 0 if net[first:].max(initial=0) > 0 else idle + 1
        if idle > model.outputs:
            break
        totals += model.advance(some, prices, net, output)
        prices[totals > 0] = 0
    gains = np.zeros(len(bins))
    gains[is_used] = totals
    return gains[first:]


def _binned(values: Vector) -> Bins:
    """Bin by quantiles. The ends get narrower bins, since what is rare is often found there."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.zeros(len(values), np.uint8)
    shares = (1 - np.cos(np.pi * np.arange(1, BINS - 1) / (BINS - 1))) / 2
    edges = np.unique(known[(shares * len(known)).astype(int)])
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values)).astype(np.uint8)


def _effects(codes: Integers, slopes: Vector, half: Mask) -> Vector:
    """Encode each half's labels by the other half, so that only those count that carry over."""
    effects = np.empty(len(codes))
    for own in (half, ~half):
        others, count = codes[~own] + 1, codes.max() + 2
        centred = slopes[~own] - slopes[~own].sum() / max(len(others), 1)
        means = np.bincount(others, centred, count) / (
            np.bincount(others, None, count) + _PRIOR_ROWS
        )
        effects[own] = means[codes[own] + 1]
    return effects


def balanced(strata: Integers, most: int) -> Integers:
    """Sample up to `most` rows, of which a rare class keeps all that it can."""
    order = np.random.default_rng(0).permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    counts = np.bincount(strata)
    ranks = np.arange(len(strata)) - np.repeat(counts.cumsum() - counts, counts)
    return np.sort(order[np.argsort(ranks, kind="stable")[:most]])


def interleaved(lists: Sequence[Sequence[Feature]], most: int) -> list[Feature]:
    """Take from the front of each list in turn."""
    ranked = sorted((rank, at) for at, own in enumerate(lists) for rank in range(len(own)))
    return [lists[at][rank] for rank, at in ranked[:most]]
