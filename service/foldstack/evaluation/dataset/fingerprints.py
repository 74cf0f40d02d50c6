"""Recognising training rows in another table, by a hash of each."""

import numpy as np

from foldstack.arrays import Matrix, Targets
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.model.trained import Fingerprints

_HARMLESS_SHARE = 0.02
_ROWS_IN_THE_CACHE = 8192


def fingerprints(rows: TrainingData) -> Fingerprints:
    """Models store these, so the hash must never change."""
    return row_hashes(rows.matrix, rows.targets)


def row_hashes(matrix: Matrix, seeds: Targets | None = None) -> Fingerprints:
    if len(matrix) > _ROWS_IN_THE_CACHE:
        starts = range(0, len(matrix), _ROWS_IN_THE_CACHE)
        blocks = (slice(start, start + _ROWS_IN_THE_CACHE) for start in starts)
        return np.concatenate(
            [row_hashes(matrix[own], None if seeds is None else seeds[own]) for own in blocks]
        )
    hashes = np.zeros(len(matrix), np.uint64) if seeds is None else seeds.view(np.uint64)
    for column in matrix.T:
        bits = (np.nan_to_num(column, nan=np.inf, posinf=np.inf) + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def overlaps(known: Fingerprints, rows: TrainingData) -> int:
    """How many of the rows are known ones. 0 if repeats among the known explain that many."""
    seen = np.isin(fingerprints(rows), known)
    _, counts = np.unique(known, return_counts=True)
    natural = counts[counts > 1].sum() / len(known)
    noise = 3 * np.sqrt(natural * (1 - natural) / len(rows))
    whole_table = seen.all() and len(rows) == len(known)
    is_natural = seen.mean() <= natural + noise + _HARMLESS_SHARE and not whole_table
    return 0 if is_natural else int(seen.sum())
