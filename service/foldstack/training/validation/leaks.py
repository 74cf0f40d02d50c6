"""Detecting columns that leak the target."""

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Vector, row_hashes
from foldstack.errors import listed, quoted
from foldstack.evaluation.dataset.data import TrainingData, sample
from foldstack.schemas.base import Notice

_FEWEST_MISTAKES, _SHARE_OF_BLIND_MISTAKES = 8, 0.1
_MOST_ROWS, _MOST_ROWS_FOR_A_FORMULA, _MOST_CANDIDATES = 10_000, 2000, 100
_MOST_PAIRS = 3000  # Of a column and a tag.
_MOST_TERMS, _ROWS_PER_TERM = 4, 3
# In standard deviations of the target. It leaves room for rounding to cents.
_EXACT, _NEGLIGIBLE = 1e-3, 5e-3


def leak_warnings(names: list[str], rows: TrainingData) -> list[Notice]:
    if rows.groups is not None:  # Any column would recognise a row's copy.
        rows = rows.take(np.unique(row_hashes(rows.matrix), return_index=True)[1])
    rows, warnings = rows.take(sample(rows.strata, _MOST_ROWS, 0)), dict[str | None, Notice]()
    heads, targets = rows.task.heads, rows.task.target.parts_or_whole
    # Each target comes before the further tags of any.
    ranks = [rank for each in targets for rank in range(len(each.target.heads))]
    first = np.argsort(ranks, kind="stable")[: max(len(targets), _MOST_PAIRS // max(len(names), 1))]
    for task, part in map(heads.__getitem__, first):
        own, subject = rows.of_part(task, part)[0], quoted(part.name) if heads[1:] else "the target"
        if len(own):
            for each in _of_single_columns(names, own, subject) or _of_formulas(
                names, own, subject
            ):
                warnings.setdefault(each.column, each)
    return list(warnings.values())


def _of_single_columns(names: list[str], rows: TrainingData, subject: str) -> list[Notice]:
    """Warn of each column that alone predicts half of the rows' labels from the other half."""
    labels, random = rows.strata, np.random.default_rng(0)
    units = np.arange(len(rows)) if rows.groups is None else rows.groups
    levels, unit_of = np.unique(units, return_inverse=True)
    half = random.permutation(len(levels))[unit_of] % 2 == 0
    blind_mistakes = len(labels) - np.bincount(labels).max()
    if blind_mistakes < _FEWEST_MISTAKES or half.all():
        return []
    found: dict[str, Notice] = {}
    for at, (name, values) in enumerate(zip(names, rows.matrix.T, strict=True)):
        if rows.kinds[at] == "text" or at in (rows.key, rows.clock):
            continue
        mistakes = min(_mistakes(each, labels, half) for each in (values, np.isnan(values)))
        if mistakes <= _SHARE_OF_BLIND_MISTAKES * blind_mistakes:
            message = (
                f"The column {quoted(name)} alone predicts {subject} in "
                f"{1 - mistakes / len(labels):.1%} of the rows, which may be target leakage. If "
                "its value is not known at prediction time, the scores are too good. In that case, "
                "add it to `ignore`."
            )
            found.setdefault(name, Notice(code="possible_leak", message=message, column=name))
    return list(found.values())


def _mistakes(values: Vector | Mask, labels: Integers, half: Mask) -> int:
    classes, mistakes = labels.max() + 1, 0
    for asked in (half, ~half):
        levels, level_of = np.unique(values[~asked], return_inverse=True)
        votes = np.bincount(level_of * classes + labels[~asked], minlength=len(levels) * classes)
        nearest = np.minimum(np.searchsorted(levels, values[asked]), len(levels) - 1)
        mistakes += (votes.reshape(-1, classes).argmax(axis=1)[nearest] != labels[asked]).sum()
    return mistakes


def _of_formulas(names: list[str], rows: TrainingData, subject: str) -> list[Notice]:
    """Warn of a few columns whose weighted sum, or product, is a numeric target."""
    places = np.array(rows.columns_of("number")[:_MOST_CANDIDATES], int)
    if not rows.task.follows_trends:
        return []
    rows = rows.take(sample(rows.strata, _MOST_ROWS_FOR_A_FORMULA, 0))
    both = np.column_stack([np.nan_to_num(rows.matrix[:, places]), rows.targets])
    for scaled in (both, np.log(np.maximum(np.abs(both[both[:, -1] != 0]), 1e-9))):
        if 0 < len(terms := places[_terms(scaled)]) <= _MOST_TERMS:
            own = [names[at] for at in terms]
            message = (
                f"{subject[0].upper()}{subject[1:]} can be computed exactly from {listed(own)}, "
                "which may be target leakage. If any of these is not known at prediction time, the "
                "scores are too good. In that case, add it to `ignore`."
            )
            return [Notice(code="possible_leak", message=message, column=own[0])]
    return []


def _terms(both: Matrix) -> Mask:
    """Mark the columns in an exact linear fit of the last column, or none if there is no fit."""
    if len(both) < _ROWS_PER_TERM * both.shape[1]:
        return np.zeros(both.shape[1] - 1, bool)
    standard = (both - both.mean(axis=0)) / (both.std(axis=0) + 1e-300)
    weights = np.linalg.lstsq(standard[:, :-1], standard[:, -1], rcond=1e-9)[0]
    is_exact = (standard[:, :-1] @ weights - standard[:, -1]).std() < _EXACT
    return (np.abs(weights) > _NEGLIGIBLE) & is_exact
