"""Work that all members share, since they all get the same folds."""

import hashlib
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

import numpy as np

from foldstack.evaluation.dataset.data import TrainingData

Result = TypeVar("Result")
Fit = Callable[[TrainingData, int], Result]


def once_per_fold(folds: int) -> Callable[[Fit[Result]], Fit[Result]]:
    """Remember what a function of the rows and a seed gave for the latest `folds` sets of rows."""

    def decorate(fit: Fit[Result]) -> Fit[Result]:
        # The key is a digest, since the cache must not keep the table alive.
        @lru_cache(folds)
        def results_for(digest: bytes) -> list[Result]:
            return []

        @wraps(fit)
        def remembered(rows: TrainingData, seed: int) -> Result:
            if not (results := results_for(_digest(rows, seed))):
                results.append(fit(rows, seed))
            return results[0]

        return remembered

    return decorate


def _digest(rows: TrainingData, seed: int) -> bytes:
    settings = rows.kinds, rows.task, rows.clock, seed
    digest = hashlib.sha1(repr(settings).encode(), usedforsecurity=False)
    for array in (rows.matrix, rows.targets, rows.groups, rows.entities, rows.times, rows.weights):
        digest.update(b"none" if array is None else np.ascontiguousarray(array).data)
    digest.update(b"\0".join(rows.texts))
    return digest.digest()
