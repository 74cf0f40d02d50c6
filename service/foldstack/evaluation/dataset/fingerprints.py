"""Recognising training rows in another table, by a hash of each."""

import numpy as np

from foldstack.arrays import ROWS_IN_THE_CACHE, Matrix, Texts, Vector, row_hashes
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.text import Text
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.model.trained import Fingerprints
from foldstack.schemas.models import ModelColumn

_HARMLESS_SHARE = 0.02
_BYTES_PER_NUMBER = 6


def fingerprints(rows: TrainingData, columns: list[ModelColumn]) -> Fingerprints:
    """Hash each row with its target. Models store these, so the hash must never change."""
    longest = [kind.max_bytes for kind in Encoder(columns).kinds if isinstance(kind, Text)]
    hashes, start = rows.target_hashes, 0
    for at, size in zip(rows.columns_of("text"), longest, strict=True):
        hashes, start = row_hashes(rows.matrix[:, start:at], hashes), at + 1
        for first in range(0, len(rows), ROWS_IN_THE_CACHE):
            own = slice(first, first + ROWS_IN_THE_CACHE)
            numbers = _as_numbers(rows.matrix[own, at], rows.texts, -(-size // _BYTES_PER_NUMBER))
            hashes[own] = row_hashes(numbers, hashes[own])
    return row_hashes(rows.matrix[:, start:], hashes)


def _as_numbers(positions: Vector, texts: Texts, count: int) -> Matrix:
    missing = np.isnan(positions)
    chosen = [texts[at] if at >= 0 else b"" for at in np.where(missing, -1, positions).astype(int)]
    content = np.array(chosen, f"S{count * _BYTES_PER_NUMBER}").view(np.uint8)
    numbers = content.reshape(-1, count, _BYTES_PER_NUMBER) @ 256.0 ** np.arange(_BYTES_PER_NUMBER)
    return np.where(missing[:, None], np.nan, numbers)


def overlaps(known: Fingerprints, rows: Fingerprints) -> int:
    """Count the rows that are known, or return 0 if duplicates among the known explain as many."""
    seen = np.isin(rows, known)
    _, counts = np.unique(known, return_counts=True)
    natural = counts[counts > 1].sum() / len(known)
    noise = 3 * np.sqrt(natural * (1 - natural) / len(rows))
    whole_table = np.array_equal(np.sort(rows), np.sort(known))
    is_natural = seen.mean() <= natural + noise + _HARMLESS_SHARE and not whole_table
    return 0 if is_natural else int(seen.sum())
