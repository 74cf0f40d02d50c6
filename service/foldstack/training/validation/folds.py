"""All splits of rows into a training part and a held-out part, including inner ones."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from foldstack.arrays import Integers, Mask, Vector
from foldstack.evaluation.dataset.data import TrainingData, periods_of, sample

# In shares of the rows. A model is used for months, so each fold is scored far past its last row.
_NEVER_SCORED, _HORIZON = 0.3, 0.4
_DAYS_TO_LEARN_SEASONS, _MOST_NEVER_SCORED = 420, 0.65
_SETS_OF_GROUPS, _FEWEST_PERIODS = 3, 6


class Fold(NamedTuple):
    fit: Integers
    held: Integers


def k_folds(rows: TrainingData, count: int, seed: int, shuffle: bool = True) -> list[Fold]:
    """Return `count` folds, or fewer or none if there are too few rows, groups or times."""
    if _have_an_order(rows):
        assert rows.times is not None
        first = _NEVER_SCORED
        if rows.is_seasonal:  # A fit on less than a year would err as the served model does not.
            first_year = (rows.times <= rows.times.min() + _DAYS_TO_LEARN_SEASONS).mean()
            first = np.clip(first_year, first, _MOST_NEVER_SCORED)
        return _forward(rows, np.linspace(first, 1, count + 1)[:-1], seed)
    unit_of_row, unit_strata = _units(rows)
    if len(unit_strata) < 2:
        return []
    count = min(count, len(unit_strata))
    fold_of_unit = _dealt(unit_strata, count, seed if shuffle else None, rows.task.stratifies_folds)
    return [_holding(fold_of_unit[unit_of_row] == number) for number in range(count)]


def covering_folds(rows: TrainingData, count: int, seed: int) -> list[Fold]:
    """Return folds that hold out every row once. In time order they hold out whole periods.

    They may fit on later rows, so they are for the steps inside a fit, and for a few weights.
    """
    if rows.times is not None and rows.entities is None:
        units, times = _units(rows)[0], np.full(len(rows), np.inf)
        np.minimum.at(times, units, rows.times)
        if (periods := periods_of(times[units], count)).any():
            return [_holding(periods == each) for each in np.unique(periods)]
    return k_folds(replace(rows, times=None), count, seed)


def holdout(rows: TrainingData, share: float, seed: int) -> list[Fold]:
    """Return one fold, or none if the rows cannot be split."""
    if _have_an_order(rows):
        return _forward(rows, np.array([1 - share]), seed, horizon=1)
    unit_of_row, unit_strata = _units(rows)
    held = np.ones(len(unit_strata), bool)
    held[sample(unit_strata, min(round(len(held) * (1 - share)), len(held) - 1), seed)] = False
    return [_holding(held[unit_of_row])] if held.any() else []


def of_known_groups(rows: TrainingData, folds: list[Fold]) -> list[Fold]:
    """Hold out only the rows whose group the fold is fitted on."""
    keys = rows.matrix[:, rows.key]
    narrowed = (Fold(fit, held[np.isin(keys[held], keys[fit])]) for fit, held in folds)
    return [fold for fold in narrowed if len(fold.held)]


def _have_an_order(rows: TrainingData) -> bool:
    """A table with two cutoffs has parts whose rows are all of one time."""
    return rows.times is not None and bool((rows.times != rows.times[:1]).any())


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


def _forward(rows: TrainingData, cuts: Vector, seed: int, horizon: float = _HORIZON) -> list[Fold]:
    """Fit on the rows before each cut, and hold out later rows that share no group with them.

    The stretches that the folds score overlap, and each row goes to one of the folds that reach it.
    """
    times = rows.times
    assert times is not None
    later = times[times > times.min()]
    starts = np.maximum(np.quantile(times, cuts, method="higher"), later.min())
    starts, first = np.unique(starts, return_index=True)
    ends = np.quantile(times, np.minimum(cuts[first] + horizon, 1))
    ends = np.maximum(ends, [*np.nextafter(starts[1:], -np.inf), np.inf])
    reaches = (starts[:, None] <= times) & (times <= ends[:, None])
    units, random = _units(rows)[0], np.random.default_rng(seed)
    # Where groups last through the periods, scoring them all would leave none to fit on.
    if rows.groups is not None and _last(units, times < starts[-1]):
        sets = (random.permutation(units.max() + 1) % _SETS_OF_GROUPS)[units]
        reaches &= sets == np.arange(len(starts))[:, None] % _SETS_OF_GROUPS
    lots = 1 + random.random((len(starts), units.max() + 1), np.float32)
    fold_of_row = np.where(reaches.any(axis=0), (lots[:, units] * reaches).argmax(axis=0), -1)
    folds = []
    for number, start in enumerate(starts):
        fit, held = times < start, fold_of_row == number
        if rows.groups is not None:
            fit &= ~np.isin(units, units[held])
        if fit.any() and held.any():
            folds.append(Fold(np.flatnonzero(fit), np.flatnonzero(held)))
    return folds


def _last(groups: Integers, is_early: Mask) -> bool:
    """Tell whether many of the early rows are of groups that have late rows too."""
    return bool(np.isin(groups[is_early], groups[~is_early]).mean() > 1 / _SETS_OF_GROUPS)


def with_periods(rows: TrainingData, folds: list[Fold]) -> TrainingData:
    """Mark the nearer and the further rows of each forward fold, as periods of their own."""
    if rows.times is None:
        return rows
    periods, parts = np.full(len(rows), -1), max(2, _FEWEST_PERIODS // len(folds))
    for number, (_, held) in enumerate(folds):
        periods[held] = parts * number + periods_of(rows.times[held], parts)
    return replace(rows, periods=periods)
