"""Detecting a column that leaks the label."""

import numpy as np

from foldstack.errors import quoted
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.fingerprints import row_hashes
from foldstack.schemas.base import Notice

_FEWEST_MISTAKES = 8
_MOST_ROWS = 10_000


def leak_warnings(names: list[str], rows: TrainingData) -> list[Notice]:
    """Warn of each column that alone predicts half of the rows' labels from the other half."""
    if rows.groups is not None:  # Any column would recognise a row's copy.
        rows = rows.take(np.unique(row_hashes(rows.matrix), return_index=True)[1])
    labels = rows.strata
    chosen = np.random.default_rng(0).permutation(len(labels))[:_MOST_ROWS]
    known, asked = chosen[::2], chosen[1::2]
    classes = labels.max() + 1
    blind_mistakes = len(asked) - np.bincount(labels[asked], minlength=1).max()
    if blind_mistakes < _FEWEST_MISTAKES:
        return []
    warnings: list[Notice] = []
    for name, kind, values in zip(names, rows.kinds, rows.matrix.T, strict=True):
        if kind == "text" or (warnings and warnings[-1].column == name):
            continue
        levels, level_of = np.unique(values[known], return_inverse=True)
        votes = np.bincount(level_of * classes + labels[known], minlength=len(levels) * classes)
        nearest = np.minimum(np.searchsorted(levels, values[asked]), len(levels) - 1)
        right = votes.reshape(-1, classes).argmax(axis=1)[nearest] == labels[asked]
        if (~right).sum() <= 0.1 * blind_mistakes:
            message = (
                f"The column {quoted(name)} alone predicts {right.mean():.1%} of the labels. If it "
                "is not known before the label is, it gives the label away: put it in `ignore`."
            )
            warnings.append(Notice(code="possible_leak", message=message, column=name))
    return warnings
