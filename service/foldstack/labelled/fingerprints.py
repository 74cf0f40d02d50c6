"""Recognising training rows in another table, by a hash of each."""

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.labelled.data import TrainingData
from foldstack.predictor.trained import Fingerprints


def fingerprints(rows: TrainingData) -> Fingerprints:
    """Models store these, so the hash must never change."""
    hashes = rows.targets.astype(np.uint64)
    for column in rows.matrix.T:
        bits = (np.nan_to_num(column, nan=np.inf, posinf=np.inf) + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def overlap_warnings(model_id: str, known: Fingerprints, rows: TrainingData) -> list[Notice]:
    """Warn if more of the rows are training rows than repeats within the table would explain."""
    seen = np.isin(fingerprints(rows), known)
    _, counts = np.unique(known, return_counts=True)
    natural = counts[counts > 1].sum() / len(known)
    noise = 3 * np.sqrt(natural * (1 - natural) / len(rows))
    whole_table = seen.all() and len(rows) == len(known)
    if seen.mean() <= natural + noise + 0.02 and not whole_table:
        return []
    message = (
        f"{seen.sum()} of the {len(rows)} rows are in the training data of {model_id}, so it does "
        "better on them than it will on new rows."
    )
    return [Notice(code="training_rows", message=message, count=int(seen.sum()))]
