"""The background: a few invented rows whose weighted answers are those of the training rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix, Vector, concatenated
from foldstack.data.columns.encoder import Encoder
from foldstack.model.invention import invented_rows

MOST_BACKGROUND_ROWS = 100
_FEWEST_ROWS, _MOST_CELLS = 10, 20_000
_MOST_SOURCE_ROWS, _FEWEST_SOURCE_ROWS, _MOST_SOURCE_CELLS = 1000, 200, 100_000
_MOST_ANSWERS, _BINS, _MOST_MATCHED_LEVELS = 4, 10, 60
# What the moments miss of a row, as a share of the answers' variance. It evens out the weights.
_NOISE = 0.05
_SHORTLIST, _PROBES, _SMALL_TABLE, _WEIGHT_OF_THE_MEAN = 3, 5, 150, 10


class Background(NamedTuple):
    rows: Encoded
    weights: Vector
    """They are positive, and add up to 1."""


def invented_background(
    encoder: Encoder,
    table: Encoded,
    score: Callable[[Encoded], Matrix],
    order: Integers,
    cases: Integers,
) -> Background:
    """`order` sorts the table's rows by their answers, so that a sample misses no rare kind."""
    affordable = _MOST_SOURCE_CELLS // len(encoder.inputs)
    count = int(np.clip(affordable, _FEWEST_SOURCE_ROWS, _MOST_SOURCE_ROWS))
    taken = min(count, len(order))
    chosen = order[((np.arange(taken) + 0.5) * len(order) / taken).astype(int)]
    real = table.matrix[chosen]
    answers = score(Encoded(real, table.texts))
    leading = np.argsort(-answers.var(axis=0), kind="stable")[:_MOST_ANSWERS]
    answers = answers[:, leading]
    pool = invented_rows(encoder, table, chosen, answers, cases[chosen], min(count, 10 * taken))
    both = concatenated([Encoded(real, table.texts), pool], encoder.text_inputs)
    answers = np.vstack([answers, score(pool)[:, leading]])
    spread = np.sqrt(answers[:taken].var(axis=0).sum()) or 1
    moments = _moments(encoder, both.matrix, answers / spread, taken)
    size = int(np.clip(_MOST_CELLS // len(encoder.names), _FEWEST_ROWS, MOST_BACKGROUND_ROWS))
    # Mixing each row with others is costly, so it is done for a shortlist of each kind.
    stand_ins, shares = _quadrature(moments[:taken], _SHORTLIST * size)
    shortlist = taken + _quadrature(moments[taken:], _SHORTLIST * size)[0]
    mixed = list(_mixtures(encoder, both.matrix[[*stand_ins, *shortlist]], both.matrix[:taken]))
    on_mixed = score(Encoded(np.vstack(mixed), both.texts))[:, leading] / spread
    on_mixed = np.hstack(np.split(on_mixed, len(mixed)))
    on_mixed = on_mixed[len(stand_ins) :] - shares @ on_mixed[: len(stand_ins)]
    best, weights = _quadrature(np.hstack([moments[shortlist], 2 * on_mixed]), size)
    rows = Encoded(both.matrix[shortlist[best]], both.texts)
    return Background(concatenated([rows], encoder.text_inputs), weights)


def _mixtures(encoder: Encoder, rows: Matrix, real: Matrix) -> Iterator[Matrix]:
    """Give all rows some columns of one real row, and then the other columns, as a walk does."""
    random, columns = np.random.default_rng(0), len(encoder.widths)
    probes = _PROBES * (4 if len(real) <= _SMALL_TABLE else 1)
    for other in real[np.linspace(0, len(real), 2 * probes + 1).astype(int)[1::2]]:
        some = random.permutation(columns) < random.integers(1, max(2, columns))
        yield np.where(some := np.repeat(some, encoder.widths), other, rows)
        yield np.where(some, rows, other)


def _moments(encoder: Encoder, rows: Matrix, answers: Matrix, real: int) -> Matrix:
    """Return what the background must match, centred on the means of the first `real` rows.

    That is the answers, their distribution, and each input's distribution and effect on them.
    """
    answers = answers - answers[:real].mean(axis=0)
    blocks = [_WEIGHT_OF_THE_MEAN * answers]
    for answer in answers.T:
        cuts = np.quantile(answer[:real], np.arange(1, _BINS) / _BINS)
        blocks.append(np.maximum(answer[:, None], cuts))
    for values, kind in zip(rows.T, encoder.inputs, strict=True):
        if kind == "text":
            continue
        bins = np.unique(values, return_inverse=True)[1]
        if kind != "category" and bins.max() > 2 * _BINS:
            cuts = np.sort(values[:real])[np.arange(1, _BINS) * real // _BINS]
            bins = np.where(np.isnan(values), _BINS, cuts.searchsorted(values))
        counts = np.bincount(bins[:real], minlength=bins.max() + 1)
        sums = np.array([np.bincount(bins[:real], each[:real], len(counts)) for each in answers.T])
        effects = (sums / (counts + 1)).T[bins]
        blocks += [2 * effects, effects * np.abs(answers)]
        if len(counts) <= _MOST_MATCHED_LEVELS:
            blocks.append((bins[:, None] == np.arange(len(counts))) / 2)
    moments = np.hstack(blocks)
    return moments - moments[:real].mean(axis=0)


def _quadrature(moments: Matrix, size: int) -> tuple[Integers, Vector]:
    """Choose rows and weights whose moments add up to zero, by greedy Bayesian quadrature."""
    moments = np.column_stack([moments, np.ones(len(moments))])
    factors, chosen = np.zeros((min(size, len(moments)), len(moments))), list[int]()
    lacking, variances = np.ones(len(moments)), (moments**2).sum(axis=1) + _NOISE
    all_products = moments @ moments.T
    for factor in factors:
        gains = lacking * np.abs(lacking) / variances
        gains[chosen] = -np.inf
        chosen.append(at := int(gains.argmax()))
        factor[:] = (all_products[at] - factors[:, at] @ factors) / np.sqrt(variances[at])
        lacking -= factor * lacking[at] / np.sqrt(variances[at])
        variances -= factor**2
    best = np.array(chosen)
    while True:
        products = all_products[np.ix_(best, best)] + _NOISE * np.eye(len(best))
        weights = np.linalg.solve(products, moments[best, -1])
        if (weights > 0).all():
            return best, weights / weights.sum()
        best = np.delete(best, weights.argmin())
