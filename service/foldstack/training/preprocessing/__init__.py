"""The named ways of turning columns into features. Each is fitted on one fold's rows alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from foldstack.arrays import Matrix
from foldstack.data.columns.base import InputKind
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.runtime.graph import Node, flatten
from foldstack.runtime.tree_sweep import OTHER_CATEGORY
from foldstack.training.preprocessing import categories, numbers, texts
from foldstack.training.preprocessing.crosses import CROSSED, add_crosses
from foldstack.training.preprocessing.generation import with_generated
from foldstack.training.preprocessing.size import affordable_levels
from foldstack.training.preprocessing.steps import Steps, Transform
from foldstack.training.preprocessing.text_scores import telling_texts
from foldstack.training.validation.folds import covering_folds

Scaler = Callable[[Steps, int], int]

_PLAIN_LEVELS = 100
_COMPACT_LEVELS = 32
_SPLINE_FEATURES = 1200
_SIGNS: dict[InputKind, int] = {"increasing": 1, "decreasing": -1}


def _quantities(steps: Steps, rows: TrainingData) -> list[int]:
    """Include the monotone columns, from which no feature is ever generated."""
    return numbers.quantities(steps, rows) + rows.columns_of(*_SIGNS)


def _plain(steps: Steps, rows: TrainingData, seed: int, scale: Scaler) -> None:
    for slot in _quantities(steps, rows):
        steps.emit(scale(steps, slot))
    if (most := _one_hot_levels(steps, rows, _PLAIN_LEVELS)) < _PLAIN_LEVELS:
        _compact_categories(steps, rows, seed, most)
        return
    for slot in rows.columns_of("category"):
        counts = categories.level_counts(steps, slot)
        categories.one_hot(steps, slot, categories.commonest(counts, _PLAIN_LEVELS))


def _one_hot_levels(steps: Steps, rows: TrainingData, most: int) -> int:
    levels = [len(categories.level_counts(steps, slot)) for slot in rows.columns_of("category")]
    return affordable_levels(levels, len(rows), most)


def _compact_categories(
    steps: Steps, rows: TrainingData, seed: int, most: int = _COMPACT_LEVELS
) -> None:
    inner_folds = cache(lambda: covering_folds(rows, 5, seed))
    most = _one_hot_levels(steps, rows, most)
    for slot in rows.columns_of("category"):
        counts = categories.level_counts(steps, slot)
        levels = categories.commonest(counts, most, fewest_rows=3)
        categories.one_hot(steps, slot, levels[1:] if len(levels) == len(counts) == 2 else levels)
        if len(counts) > most:
            categories.target_means(steps, slot, rows, inner_folds())
            categories.frequency(steps, slot, counts)


def _smooth(
    steps: Steps, rows: TrainingData, seed: int, scale: Scaler, splines: bool = False
) -> None:
    slots = _quantities(steps, rows)
    pieces = min(round(len(rows) ** 0.33 / 1.5), 24, _SPLINE_FEATURES // max(1, len(slots)))
    for slot in slots:
        steps.emit(scale(steps, slot))
        numbers.flag_missing(steps, slot)
        for ramp in numbers.ramps(steps, slot, pieces) if splines and pieces > 1 else ():
            steps.emit(ramp)
    _compact_categories(steps, rows, seed)


def _ordinal(steps: Steps, rows: TrainingData, seed: int) -> None:
    for slot in _quantities(steps, rows):
        steps.emit(slot)
    _compact_categories(steps, rows, seed, most=6)


def _native(steps: Steps, rows: TrainingData, seed: int) -> None:
    inner_folds = cache(lambda: covering_folds(rows, 5, seed))
    slots = set(_quantities(steps, rows))
    for slot in sorted(slots.union(rows.columns_of("category"))):
        if slot in slots:
            steps.emit(slot)
            continue
        counts = categories.level_counts(steps, slot)
        categories.native_codes(steps, slot, counts)
        if len(counts) > OTHER_CATEGORY:
            categories.target_means(steps, slot, rows, inner_folds())
            categories.frequency(steps, slot, counts)


def _crossed(steps: Steps, rows: TrainingData, seed: int, plain: str) -> None:
    PREPROCESSING[plain](steps, rows, seed)
    add_crosses(steps, rows, seed)


PREPROCESSING: dict[str, Callable[[Steps, TrainingData, int], None]] = {
    "standard": partial(_plain, scale=numbers.standardised),
    "unit_range": partial(_plain, scale=numbers.unit_range),
    "robust": partial(_smooth, scale=numbers.squashed),
    "quantile": partial(_smooth, scale=numbers.normal_ranks),
    "splines": partial(_smooth, scale=numbers.squashed, splines=True),
    "ordinal": _ordinal,
    "native": _native,
    **{name: partial(_crossed, plain=plain) for name, plain in CROSSED.items()},
}
KEEPS_MISSING = {"ordinal", "native", *CROSSED}
"""These keep missing values, so they suit only learners that support them."""


def fit_preprocessing(
    name: str, rows: TrainingData, seed: int, sparse: bool = False, generates: bool = False
) -> tuple[Transform, Matrix]:
    """Fit a named preprocessing. A text becomes a few numbers, or with `sparse` its TF-IDF."""
    rows = rows.with_kinds(rows.monotone)
    telling, source = telling_texts(rows, seed), Node()
    node, numeric = source, rows
    if generates:
        node, numeric = with_generated(rows, seed, source, ranked=name not in KEEPS_MISSING)
    if rows.columns_of("text"):
        node, numeric = texts.as_numbers(numeric, telling, node, with_scores=not sparse)
    steps, features = _fit_steps(name, numeric, seed)
    graph = flatten(steps.after(node), [source])
    if not (sparse and telling):
        return replace(steps, graph=graph), features
    transform = texts.WithTerms(graph, steps.categorical, steps.signs, telling, len(rows.kinds))
    return transform, transform.beside(features, rows.matrix, rows.texts)


def _fit_steps(name: str, rows: TrainingData, seed: int) -> tuple[Transform, Matrix]:
    """Fit the steps. Any outputs of members come first, and pass through unchanged."""
    signs = {at: _SIGNS[kind] for at, kind in enumerate(rows.kinds) if kind in _SIGNS}
    steps = Steps(rows.matrix, signs)
    for slot in rows.columns_of("member_output"):
        steps.emit(slot)
    PREPROCESSING[name](steps, rows, seed)
    return steps.finish()
