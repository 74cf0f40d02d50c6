"""All splits of rows into a training part and a held-out part, including inner ones."""

from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from foldstack.arrays import Integers, Mask, Vector
from foldstack.evaluation.dataset.data import TrainingData, sample


class Fold(NamedTuple):
    fit: Integers
    held: Integers


def k_folds(rows: TrainingData, count: int, seed: int, shuffle: bool = True) -> list[Fold]:
    """Return `count` folds, or fewer or none if there are too few rows, groups or times."""
    if rows.times is not None:
        return _forward(rows, np.arange(1, count + 1) / (count + 1))
    unit_of_row, unit_strata = _units(rows)
    if len(unit_strata) < 2:
        return []
    count = min(count, len(unit_strata))
    fold_of_unit = _dealt(unit_strata, count, seed if shuffle else None, rows.task.stratifies_folds)
    return [_holding(fold_of_unit[unit_of_row] == number) for number in range(count)]


def holdout(rows: TrainingData, share: float, seed: int) -> list[Fold]:
    """Return one fold, or none if the rows cannot be split."""
    if rows.times is not None:
        return _forward(rows, np.array([1 - share]))
    unit_of_row, unit_strata = _units(rows)
    held = np.ones(len(unit_strata), bool)
    held[sample(unit_strata, min(round(len(held) * (1 - share)), len(held) - 1), seed)] = False
    return [_holding(held[unit_of_row])] if held.any() else []


def _units(rows: TrainingData) -> tuple[Integers, Integers]:
    """Return each row's unit (its group, or else itself), and the stratum of each unit."""
    if rows.groups is None:
        return np.arange(len(rows)), rows.strata
    _, first, unit_of_row = np.unique(rows.groups, return_index=True, return_inverse=True)
    return unit_of_row, rows.strata[first]


def _dealt(strata: Integers, count: int, seed: int | None, stratified: bool) -> Integers:
    """Assign each unit to a fold, as scikit-learn does."""
    kind = StratifiedKFold if stratified and np.bincount(strata).max() >= count else KFold
    splitter = kind(count, shuffle=seed is not None, random_state=seed)
    folds = np.empty(len(strata), np.int64)
    for number, (_, held) in enumerate(splitter.split(strata, strata)):
        folds[held] = number
    return folds


def _holding(held: Mask) -> Fold:
    return Fold(np.flatnonzero(~held), np.flatnonzero(held))


def _forward(rows: TrainingData, cuts: Vector) -> list[Fold]:
    """Hold out each period, and train on strictly earlier rows that share no group with it."""
    assert rows.times is not None
    starts = np.quantile(rows.times, cuts, method="higher")
    later = rows.times[rows.times > rows.times.min()]
    if not len(later):
        return []
    starts = np.unique(np.maximum(starts, later.min()))
    period = np.searchsorted(starts, rows.times, side="right")
    folds = []
    for number in range(1, len(starts) + 1):
        fit, held = period < number, period == number
        if rows.groups is not None:
            # Where groups last through the periods, scoring them all would leave none to fit on.
            if np.isin(rows.groups[fit], rows.groups[held]).mean() > 0.5:
                held &= np.isin(rows.groups, np.unique(rows.groups[held])[number % 3 :: 3])
            fit &= ~np.isin(rows.groups, rows.groups[held])
        if fit.any() and held.any():
            folds.append(Fold(np.flatnonzero(fit), np.flatnonzero(held)))
    return folds
