"""Inventing rows that are like a table's, though each is nobody's.

Similar rows are put in small clusters, and each column is shuffled within its cluster. So an
invented row takes its cells from many real ones, and the columns still go together.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from foldstack.anonymity import CROWD, apart_from, blurred
from foldstack.arrays import Encoded, Integers, Mask, Matrix, Vector, row_hashes
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.text import Text, words_in

_SMALL_CLUSTER, _LARGE_CLUSTER = 8, 20
_MOST_INPUTS, _MOST_LEVELS = 200, 12
_MOST_WORDS = 300
_LEAST_APARTNESS = 0.5
_SLACK = 0.3
"""In standard deviations."""


def invented_rows(
    encoder: Encoder, table: Encoded, chosen: Integers, answers: Matrix, cases: Integers, count: int
) -> Encoded:
    """Invent `count` rows or more from the `chosen` ones, and keep those that are like no real row.

    `answers` and `cases` are those of the chosen rows. The rows of a case belong to one
    customer, or are copies of each other.
    """
    rows, random = table.matrix[chosen], np.random.default_rng(0)
    scaled, values = _Scaling(encoder, rows), rows.copy()
    for at, meaning in enumerate(encoder.inputs):
        if meaning not in ("category", "text"):
            values[:, at] = blurred(rows[:, at])
    places, answers = scaled(rows), answers - answers.mean(axis=0)
    # The answer stands in for the texts, and for how the columns act together.
    weight = np.sqrt(places.var(axis=0).sum() / 3 + 1) / np.sqrt(answers.var(axis=0).sum() + 1e-300)
    points = np.hstack([places, weight * answers])
    clusters = [
        cluster
        for size in (_SMALL_CLUSTER, _LARGE_CLUSTER)
        for cluster in _clusters(points, cases, np.arange(len(rows)), size)
    ] * -(-count // (2 * len(rows)))
    cluster_of = np.repeat(np.arange(len(clusters)), list(map(len, clusters)))
    members, texts = np.concatenate(clusters), list[bytes]()
    invented, real_texts = np.empty((len(members), rows.shape[1])), set(table.texts)
    for kind, span in zip(encoder.kinds, encoder.spans, strict=True):
        donors = members[np.argsort(cluster_of + random.random(len(members)))]
        invented[:, span] = values[donors, span]
        if isinstance(kind, Text):
            cells = [b"" if np.isnan(at) else table.texts[int(at)] for at in rows[:, span.stop - 1]]
            is_filled = ~np.isnan(invented[:, span.start])
            invented[is_filled, span.stop - 1] = len(texts) + np.flatnonzero(is_filled)
            # A cell that is a category is common enough to stay as it is.
            stays = (invented[:, span.start + 1] >= 0) & ("category" in kind.inputs)
            mixed = _mixed_texts(_common_words(cells, cases), clusters, donors)
            for donor, text, is_kept in zip(donors, mixed, stays, strict=True):
                text = text[: kind.max_bytes]
                texts.append(cells[donor] if is_kept else b"" if text in real_texts else text)
    are_copies = _are_rare_rows(encoder, invented, table.matrix)
    return Encoded(
        invented[apart_from(places, scaled(invented), _LEAST_APARTNESS, are_copies, _SLACK)], texts
    )


class _Scaling:
    """Standardises the numbers and one-hot encodes the categories, to measure distances."""

    def __init__(self, encoder: Encoder, rows: Matrix) -> None:
        self._numbers, self._levels = list[int](), dict[int, Vector]()
        for at, kind in list(enumerate(encoder.inputs))[:_MOST_INPUTS]:
            if kind == "category":
                levels, counts = np.unique(np.nan_to_num(rows[:, at], nan=-2), return_counts=True)
                self._levels[at] = levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
            elif kind != "text":
                self._numbers.append(at)
        known = np.ma.masked_invalid(rows[:, self._numbers])
        self._means, self._spreads = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)

    def __call__(self, rows: Matrix) -> Matrix:
        numbers = (rows[:, self._numbers] - self._means) / np.where(self._spreads, self._spreads, 1)
        flags = [np.nan_to_num(rows[:, [at]], nan=-2) == own for at, own in self._levels.items()]
        return np.hstack([np.nan_to_num(numbers), np.isnan(numbers), *flags])


def _clusters(points: Matrix, cases: Integers, own: Integers, size: int) -> Iterator[Integers]:
    """Halve the rows along their main axis, while each half has `size` rows and enough cases."""
    if len(own) >= 2 * size:
        centred = points[own] - points[own].mean(axis=0)
        along = np.random.default_rng(0).normal(size=len(own))
        for _ in range(6):  # Power iteration.
            along = centred @ (along @ centred)
            along /= np.abs(along).max() or 1
        halves = np.array_split(own[np.argsort(along, kind="stable")], 2)
        if all(len(np.unique(cases[half])) >= CROWD for half in halves):
            for half in halves:
                yield from _clusters(points, cases, half, size)
            return
    yield own


def _common_words(cells: list[bytes], cases: Integers) -> list[list[str]]:
    """Return each cell's words that a crowd of cases has, each with any space after it."""
    words = [words_in(cell.decode(errors="ignore") + " ")[:_MOST_WORDS] for cell in cells]
    pairs = {(case, word) for case, own in zip(cases.tolist(), words, strict=True) for word in own}
    counts = Counter(word for _, word in pairs)
    return [[word for word in own if counts[word] >= CROWD] for own in words]


def _mixed_texts(
    words: list[list[str]], clusters: list[Integers], donors: Integers
) -> Iterator[bytes]:
    """Yield a text for each donor, with as many words as it has, drawn from its whole cluster."""
    random, remaining = np.random.default_rng(0), iter(donors)
    for cluster in clusters:
        pool = [word for row in cluster for word in words[row]]
        for donor in islice(remaining, len(cluster)):
            drawn = random.integers(len(pool) or 1, size=len(words[donor]))
            yield "".join(pool[at] for at in drawn).strip().encode()


def _are_rare_rows(encoder: Encoder, invented: Matrix, table: Matrix) -> Mask:
    """Mark the invented rows that happen to equal a row which no crowd shares."""
    columns = np.delete(np.arange(table.shape[1]), encoder.text_inputs)
    known, counts = np.unique(row_hashes(table, columns=columns), return_counts=True)
    return np.isin(row_hashes(invented, columns=columns), known[counts < CROWD])
