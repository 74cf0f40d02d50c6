"""Finding the categories that are rarer among the training rows than the table made them seem."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from foldstack.anonymity import crowd_among
from foldstack.arrays import Integers, Mask
from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.item_list import ItemList
from foldstack.data.columns.number import Number
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.schemas.models import ModelColumn


def without_rare_values(columns: list[ModelColumn], rows: TrainingData) -> list[ModelColumn]:
    """Drop the categories that were common only with the rows that training leaves out."""
    kept = {
        kind.column.name: np.array(kind.column.categories, object)[~are_rare].tolist()
        for kind, are_rare in _rare(Encoder(columns), rows, np.arange(len(rows)))
    }
    return [c.model_copy(update={"categories": kept.get(c.name, c.categories)}) for c in columns]


def mark_personal_values(
    encoder: Encoder, rows: TrainingData, groups: Any, only: Collection[str] | None = None
) -> None:
    """Note the categories that are common only because a few of the `groups` have many rows."""
    if groups is None:
        return
    for kind, are_rare in _rare(encoder, rows, np.unique(groups, return_inverse=True)[1]):
        if only is None or kind.column.name in only:
            kind.reading.personal = sorted(
                {*kind.reading.personal, *are_rare.nonzero()[0].tolist()}
            )


def _rare(
    encoder: Encoder, rows: TrainingData, cases: Integers
) -> Iterator[tuple[ColumnKind, Mask]]:
    """Yield each column that has categories, and mark those of them that too few cases have."""
    for kind, span in zip(encoder.kinds, encoder.spans, strict=True):
        if not (count := len(kind.column.categories or [])) or not kind.reading.fewest_rows:
            continue
        lines = rows.matrix[:, span]
        if isinstance(kind, ItemList):
            holders, codes = np.nonzero(lines[:, 1:] > 0)
        elif isinstance(kind, Number):
            continue
        else:
            values = lines[:, kind.inputs.index("category")]
            holders = np.flatnonzero(values >= 0)
            codes = values[holders].astype(np.int64)
        shared = np.bincount(np.unique(cases[holders] * count + codes) % count, minlength=count)
        yield kind, shared < crowd_among(cases.max() + 1)
