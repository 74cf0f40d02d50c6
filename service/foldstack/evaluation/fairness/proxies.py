"""Finding the features that stand in for a protected column."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from foldstack.arrays import Encoded, Integers, Mask, Matrix, Texts, Vector
from foldstack.data.columns.base import InputKind
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.text import words_in
from foldstack.evaluation.paired import ALPHA
from foldstack.schemas.reports import Proxy

_MOST_ROWS, _MOST_COLUMNS, _MOST_INPUTS, _MOST_GROUPS, _MOST_BYTES = 5000, 100, 30, 20, 300
_FEWEST_ROWS, _BINS, _PRIOR_ROWS = 20, 10, 5
_LEAST_AUC = 0.6


def proxies(
    encoder: Encoder,
    importance: Mapping[str, float],
    rows: Encoded,
    cases: Integers,
    names: list[str],
    groups: Integers,
) -> list[Proxy]:
    """Predict each group from each feature alone, on other rows than those that it learns from."""
    random = np.random.default_rng(0)
    # Otherwise any column that recognises a customer would seem to know the customer's group.
    chosen = random.permutation(np.unique(cases, return_index=True)[1])[:_MOST_ROWS]
    sizes = np.bincount(groups[chosen], minlength=len(names))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
    largest = largest[np.minimum(sizes, len(chosen) - sizes)[largest] >= _FEWEST_ROWS]
    if len(names) == 2:  # What tells one from the other tells the other from the one.
        largest = largest[1:]
    if not (len(largest) and encoder.names):
        return []
    members = (groups[chosen, None] == largest).astype(np.float64)
    columns = sorted(
        zip(encoder.names, encoder.spans, strict=True), key=lambda c: -importance.get(c[0], 0)
    )
    columns, found = columns[:_MOST_COLUMNS], []
    # A chance likeness shows in both halves, so the variance is twice that of one ROC AUC.
    errors = np.sqrt(len(chosen) / (6 * sizes[largest] * (len(chosen) - sizes[largest])))
    least = np.maximum(_LEAST_AUC, 0.5 + errors * ndtri(1 - ALPHA / len(columns) / len(largest)))
    for name, span in columns:
        inputs = zip(rows.matrix[chosen, span].T[:_MOST_INPUTS], encoder.inputs[span], strict=False)
        marks = sparse.hstack([_marks(*each, rows.texts) for each in inputs], "csr")
        areas = _cross_validated_areas(marks, members)
        if (areas := np.where(areas >= least, areas, 0)).any():
            group = names[largest[areas.argmax()]]
            found.append(Proxy(column=name, value=group, roc_auc=round(areas.max(), 4)))
    return sorted(found, key=lambda each: -each.roc_auc)


def _marks(values: Vector, kind: InputKind, texts: Texts) -> sparse.csr_array:
    """Mark each row's words, its category, or the tenth of the numbers that it lies in."""
    lines = np.arange(len(values))
    if kind == "text":
        cells = (b"" if np.isnan(at) else texts[int(at)][:_MOST_BYTES] for at in values)
        words = [sorted({*map(str.strip, words_in(c.decode(errors="ignore"))), ""}) for c in cells]
        lines, values = np.repeat(lines, list(map(len, words))), np.concatenate(words)
    elif kind != "category" and len(np.unique(values)) > 2 * _BINS:
        cuts = np.nanquantile(values, np.arange(1, _BINS) / _BINS)
        values = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return sparse.csr_array(
        (np.ones(len(lines)), (lines, np.unique(values, return_inverse=True)[1]))
    )


def _cross_validated_areas(marks: sparse.csr_array, members: Matrix) -> Vector:
    """Return each group's ROC AUC under naive Bayes."""
    half, shares, areas = len(members) // 2, members.mean(axis=0), []
    for fit, held in (np.s_[:half], np.s_[half:]), (np.s_[half:], np.s_[:half]):
        inside = marks[fit].T @ members[fit] / shares + _PRIOR_ROWS
        outside = marks[fit].T @ (1 - members[fit]) / (1 - shares) + _PRIOR_ROWS
        scores = marks[held] @ np.log(inside / outside)
        areas.append(list(map(_area, scores.T, members[held].T > 0)))
    return np.mean(areas, axis=0)


def _area(scores: Vector, is_member: Mask) -> float:
    others, own = np.sort(scores[~is_member]), scores[is_member]
    beaten = others.searchsorted(own, "left") + others.searchsorted(own, "right")
    return beaten.mean() / 2 / len(others) if len(own) and len(others) else 0.5
