"""Weighting training's out-of-fold rows, so that they stand for some other rows."""

from collections.abc import Callable, Sequence

import numpy as np

from foldstack.arrays import Integers, Vector

_ROUNDS = 8
_FEWEST_ROWS_OF_A_BIN, _EVEN_BINS, _GROWTH = 10, 20, 1.5


def matched(margins: Sequence[tuple[Integers, Integers]], weights: Vector | None = None) -> Vector:
    """Rake the weights. A margin is the bin of each of training's rows, and the wanted counts."""
    weights = np.ones(len(margins[0][0])) if weights is None else weights
    for bins, wanted in list(margins) * (_ROUNDS if len(margins) > 1 else 1):
        totals = np.bincount(bins, weights, len(wanted))
        weights = weights * (wanted / np.where(totals, totals, 1))[bins]
    return weights


def fine_cuts(values: Vector, least_step: Callable[[float], float] = lambda _: 0) -> Vector:
    """Return cuts that get finer towards both ends, since that is where rows are picked from."""
    ordered, ranks = np.sort(values), [_FEWEST_ROWS_OF_A_BIN]
    while ranks[-1] < len(values) / 2:
        step = min((_GROWTH - 1) * ranks[-1], len(values) / _EVEN_BINS)
        ranks.append(ranks[-1] + max(int(step), _FEWEST_ROWS_OF_A_BIN))
    inner = np.array(ranks[:-1], np.int64)
    cuts: list[float] = []
    for cut in np.unique([ordered[inner - 1], ordered[-inner - 1]]).tolist():
        room = min(cut - (cuts[-1] if cuts else ordered[0]), ordered[-1] - cut)
        if cut < ordered[-1] and room >= least_step(cut):
            cuts.append(cut)
    return np.array(cuts)
