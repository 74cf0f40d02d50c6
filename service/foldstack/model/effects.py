"""Partial dependence: the mean prediction as one column changes, over the background rows."""

from dataclasses import dataclass

import numpy as np

from foldstack.arrays import Encoded, Matrix
from foldstack.data.columns.base import ColumnKind, Quantity
from foldstack.data.columns.category import Category
from foldstack.data.columns.number import Number
from foldstack.model.export import common_categories
from foldstack.model.predictor import Predictor
from foldstack.schemas.models import is_hashed

_POINTS, _MOST_CATEGORIES, _LEAST_SHARE = 40, 8, 0.02


@dataclass
class Effect:
    kind: ColumnKind
    values: list[float] | list[str]
    """Numbers as they are encoded, or the names of categories."""
    outputs: Matrix
    """A line of mean outputs for each value."""


def effect_of(predictor: Predictor, name: str) -> Effect | None:
    """Return None for a column with no values to plot, such as a text or a customer's ID."""
    encoder = predictor.encoder
    at = encoder.names.index(name)
    kind, span = encoder.kinds[at], encoder.spans[at]
    (background, texts), weights = predictor.background(may_be_real=False)
    values: list[float] | list[str]
    if isinstance(kind, Category):
        codes = _frequent_categories(predictor, at)
        values = [(kind.column.categories or [])[code] for code in codes]
        lines = np.array(codes, np.float64)[:, None]
    elif isinstance(kind, Number) and kind.reading.is_flag:
        values, lines = ["no (0)", "yes (1)"], np.array([[0.0], [1.0]])
    elif isinstance(kind, Quantity) and kind.inputs in (("number",), ("datetime",)):
        seen = background[~np.isnan(background[:, span.start]), span.start]
        is_whole = (seen % 1 == 0).all()
        grid = np.linspace(seen.min(), seen.max(), _POINTS) if len(seen) else seen
        lines = np.unique(grid.round() if is_whole else grid)[:, None]
        values = lines[:, 0].tolist()
    else:
        return None
    if len(lines) < 2:
        return None
    rows = np.tile(background, (len(lines), 1))
    rows[:, span] = np.repeat(lines, len(background), axis=0)
    outputs = predictor.outputs_by(predictor.expects_known_rows, Encoded(rows, texts))
    return Effect(kind, values, weights @ outputs.reshape(len(lines), len(background), -1))


def _frequent_categories(predictor: Predictor, at: int) -> list[int]:
    """A value that few of the rows have may be one person's, even if it is no group column's."""
    sample, common = predictor.required_sample(), common_categories(predictor, at)
    names, counts = predictor.encoder.kinds[at].column.categories or [], sample.counts[at]
    rows_of = {
        int(code): count
        for code, count in zip(sample.cuts[at], counts, strict=False)
        if code in common and code < len(names) and count >= _LEAST_SHARE * counts.sum()
    }
    codes = [code for code in rows_of if not is_hashed(names[code])]
    return sorted(sorted(codes, key=lambda code: -rows_of[code])[:_MOST_CATEGORIES])
