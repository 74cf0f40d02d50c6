"""Every split of rows into a part to fit on and a part to score, inner ones too."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from foldstack.arrays import Integers
from foldstack.labelled.data import TrainingData, sample

# A rare class is reported once, with the target, and not again for each split.
warnings.filterwarnings("ignore", "The least populated class in y")
warnings.filterwarnings("ignore", "The number of unique classes is greater than 50%")


class Fold(NamedTuple):
    fit: Integers
    held: Integers


def k_folds(rows: TrainingData, count: int, seed: int, shuffle: bool = True) -> list[Fold]:
    """Up to `count` folds: fewer, or none, where the rows, groups or times are too few."""
    if rows.times is not None:
        return _forward(rows, np.arange(1, count + 1) / (count + 1))
    unit_of_row, unit_labels = _units(rows)
    if len(unit_labels) < 2:
        return []
    count = min(count, len(unit_labels))
    kind = StratifiedKFold if np.bincount(unit_labels).max() >= count else KFold
    splitter = kind(count, shuffle=shuffle, random_state=seed if shuffle else None)
    fold_of_unit = np.empty(len(unit_labels), np.int64)
    for number, (_, held) in enumerate(splitter.split(unit_labels, unit_labels)):
        fold_of_unit[held] = number
    return [_holding(fold_of_unit[unit_of_row] == number) for number in range(count)]


def holdout(rows: TrainingData, share: float, seed: int) -> list[Fold]:
    """One fold, or none if the rows cannot be split."""
    if rows.times is not None:
        return _forward(rows, np.array([1 - share]))
    unit_of_row, unit_labels = _units(rows)
    held = np.ones(len(unit_labels), bool)
    held[sample(unit_labels, min(round(len(held) * (1 - share)), len(held) - 1), seed)] = False
    return [_holding(held[unit_of_row])] if held.any() else []


def _units(rows: TrainingData) -> tuple[Integers, Integers]:
    """What must stay whole (a group, or else a row), and a label to stratify each by."""
    if rows.groups is None:
        return np.arange(len(rows)), rows.labels
    _, first, unit_of_row = np.unique(rows.groups, return_index=True, return_inverse=True)
    return unit_of_row, rows.labels[first]


def _holding(held: np.ndarray) -> Fold:
    return Fold(np.flatnonzero(~held), np.flatnonzero(held))


def _forward(rows: TrainingData, cuts: np.ndarray) -> list[Fold]:
    """Each period is scored by a fit on strictly earlier rows that share no group with it."""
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
