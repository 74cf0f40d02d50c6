"""Telling copies of a row from rows that are alike by chance, and keeping the copies together.

A copy tells a model the answer for its original, so the two must never be on both sides of a
split. But in a table of a few categories different cases look alike, and new rows will too. Keeping
those together would score the model on a harder job than it has, and would make it learn less.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldstack.arrays import Integers, Mask, Vector, row_hashes
from foldstack.data.columns.base import InputKind
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.base import Notice

# So few repeats in every class are kept together unasked, since that costs nothing.
_NEGLIGIBLE_SHARE = 0.02
_MOST_CELLS_TO_STUDY = 5_000_000
# Chance is reckoned as if the columns were nearly independent, which makes it too small.
_EXCESS_OVER_CHANCE = 1.5
_LEAST_DISAGREEMENT_OF_CASES = 0.15
_OFTEN = 5
_CASES_TO_TRUST_A_FACTOR = 12
_MOST_LEVELS_OF_A_SCALE = 100
_OVERSAMPLING, _TWINNED_WHEN_OVERSAMPLED = 1.5, 0.8
# One row that stands out so far, such as that of all defaults, is a common case.
_COMMON_SHARE, _COMMON_MULTIPLE = 0.05, 10
_LARGEST_MERGED_SHARE = 0.5


def with_copies_grouped(
    rows: TrainingData, idle_texts: Collection[int] = ()
) -> tuple[TrainingData, list[Notice]]:
    """Put duplicate rows in one group, or merge their groups. They may differ in `idle_texts`."""
    cases = _with_texts_as_values(rows, idle_texts) if rows.columns_of("text") else rows
    if not cases.kinds:
        return rows, []
    _, first, pattern_of, sizes = np.unique(
        row_hashes(cases.matrix), return_index=True, return_inverse=True, return_counts=True
    )
    if len(first) == len(rows):
        return rows, []
    strata = np.unique(rows.strata, return_inverse=True)[1]
    repeated = _share_by(strata, sizes[pattern_of] > 1)
    matters = repeated.max() > _NEGLIGIBLE_SHARE
    if not matters or _are_copies(cases.take(first), sizes, pattern_of, strata):
        common = _are_common(sizes, strata[first])[pattern_of]
        copies = np.where(common, len(first) + np.arange(len(rows)), pattern_of)
    else:
        copies = _whole_multiples(pattern_of, strata)
    groups = copies if rows.groups is None else _merged(rows.groups, copies)
    count = len(rows) - len(np.unique(copies))
    message = (
        f"{count:,} of the {len(rows):,} rows are copies of another row. So that they do not "
        "inflate the scores, copies stay in the same fold, and count as one row in confidence "
        "intervals and tests."
    )
    warnings = (
        [Notice(code="repeated_rows", message=message, count=count)] if matters and count else []
    )
    grouped = replace(rows, groups=groups, copies=copies, has_copies=bool(warnings))
    return grouped if count else rows, warnings


def _with_texts_as_values(rows: TrainingData, left_out: Collection[int]) -> TrainingData:
    """Count each text as one value, since its length and its code follow from it."""
    kinds: dict[int, InputKind] = dict(enumerate(rows.kinds))
    for first, own in rows.text_columns().items():
        kinds = {at: kind for at, kind in kinds.items() if not first <= at <= own}
        if first not in left_out:
            kinds[own] = "category" if rows.kinds[first + 1] == "category" else "number"
    return replace(rows, matrix=rows.matrix[:, list(kinds)], kinds=list(kinds.values()))


def _are_copies(
    distinct: TrainingData, sizes: Integers, pattern_of: Integers, strata: Integers
) -> bool:
    """Tell whether rows repeat far more than chance explains, and their labels bear that out."""
    affordable = distinct.matrix.size <= _MOST_CELLS_TO_STUDY
    twins = _twins_by_chance(distinct, sizes) if affordable else np.zeros(len(sizes))

    def by_class(of_pattern: Any) -> Any:
        return np.bincount(strata, of_pattern[pattern_of])

    twinned, by_chance = by_class(sizes > 1), by_class(-np.expm1(-twins))
    excessive = twinned > _EXCESS_OVER_CHANCE * by_chance + 4 * np.sqrt(by_chance)
    # Different cases that look alike often differ in their labels, and copies never do.
    labels = np.bincount(np.unique(strata * len(sizes) + pattern_of) % len(sizes))
    agreeing = (labels[sizes > 1] > 1).mean() < _LEAST_DISAGREEMENT_OF_CASES
    # Categories that follow from each other, like city and country, repeat beyond the estimate.
    few_kinds_of_row = set(distinct.kinds) == {"category"} and np.median(sizes) >= _OFTEN
    if excessive.any() and agreeing and not few_kinds_of_row:
        return True
    # Oversampling shows even among such cases, since it swells the rows of one class alone.
    swelling, rows = by_class(np.log(sizes / (1 + twins))), np.bincount(strata)
    of_the_rest = (swelling.sum() - swelling) / np.maximum(rows.sum() - rows, 1)
    lopsided = swelling / rows - of_the_rest > np.log(_OVERSAMPLING) + 2 / np.sqrt(rows)
    return bool(
        (lopsided & (twinned > _TWINNED_WHEN_OVERSAMPLED * rows)).any() and labels.max() > 1
    )


def _twins_by_chance(distinct: TrainingData, sizes: Integers) -> Vector:
    """Estimate, for each distinct row, how many others would equal it by chance.

    One estimate takes the columns as independent. The other goes by the rows that differ from it in
    a single column, which follows some of their dependence.
    """
    salts: Any = np.random.default_rng(0).integers(2**63, size=len(distinct.kinds)) | 1
    parts = np.array([row_hashes(column[:, None]) for column in distinct.matrix.T]).view(np.int64)
    parts *= salts[:, None]
    whole = parts.sum(axis=0)

    def rows_sharing(keys: Any) -> Any:
        key_of = np.unique(keys, return_inverse=True)[1]
        return np.bincount(key_of, sizes)[key_of]

    chance, near, odds = np.ones(len(sizes)), np.zeros(len(sizes)), np.zeros(len(sizes))
    for part, kind in zip(parts, distinct.kinds, strict=True):
        # A measurement that only this row and its repeats have would not come again by chance.
        is_measured = kind != "category" and len(np.unique(part)) > _MOST_LEVELS_OF_A_SCALE
        share = np.maximum(rows_sharing(part) - is_measured * sizes, 1e-3) / sizes.sum()
        chance *= share
        near += rows_sharing(whole - part) - sizes
        odds += (1 - share) / share
    return np.maximum(sizes.sum() * chance, near / np.maximum(odds, 1e-9))


def _whole_multiples(pattern_of: Integers, strata: Integers) -> Integers:
    """Find the copies of a class that was repeated as a whole, among rows alike by chance.

    All its counts then share a factor. Other rows each stand alone.
    """
    copies, cases = np.arange(len(strata)), strata * (pattern_of.max() + 1) + pattern_of
    for stratum in range(strata.max() + 1):
        own = np.flatnonzero(strata == stratum)
        _, counts = np.unique(cases[own], return_counts=True)
        if len(counts) >= _CASES_TO_TRUST_A_FACTOR:
            ordered = own[np.argsort(cases[own], kind="stable")].reshape(-1, np.gcd.reduce(counts))
            copies[ordered] = ordered[:, :1]
    return copies


def _are_common(sizes: Integers, strata: Integers) -> Mask:
    common = sizes >= _COMMON_SHARE * sizes.sum()
    for at in np.flatnonzero(common):
        common[at] = sizes[at] >= _COMMON_MULTIPLE * np.median(sizes[strata == strata[at]])
    return common


def _merged(groups: Integers, copies: Integers) -> Integers:
    """Merge the groups that share a duplicate row.

    Where that would leave too little to split, each copy moves to the group of its original.
    """
    own = np.unique(groups, return_inverse=True)[1]
    size = own.max() + copies.max() + 2
    links = coo_array((np.ones(len(own), bool), (own, own.max() + 1 + copies)), (size, size))
    merged = connected_components(links, directed=False)[1][own]
    _, first, merged, sizes = np.unique(
        merged, return_index=True, return_inverse=True, return_counts=True
    )
    if sizes.max() > _LARGEST_MERGED_SHARE * len(own):
        _, first, merged = np.unique(copies, return_index=True, return_inverse=True)
    # Each keeps the name of one of its groups, by which it is known in other tables too.
    return groups[first][merged]


def _share_by(strata: Integers, chosen: Mask) -> Vector:
    return np.bincount(strata, chosen) / np.bincount(strata)
