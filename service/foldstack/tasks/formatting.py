"""The three shapes of predictions: JSON records, a table's columns, and tensors."""

from collections.abc import Iterable
from itertools import compress, repeat
from typing import Any

import numpy as np

from foldstack.arrays import Matrix
from foldstack.schemas.base import Document
from foldstack.schemas.predictions import LABEL_SET
from foldstack.tasks.target import Fields, Target

_BY_CLASS = "probabilities"


def as_records(target: Target, fields: Fields) -> list[Document]:
    """Return plain dictionaries, which cost far less than instances of `Prediction`."""
    columns = []
    for name, values in fields.items():
        cells = values.tolist()
        if name == LABEL_SET:
            cells = [list(compress(target.class_names, marks)) for marks in cells]
        columns.append(_named(target.class_names, cells) if name == _BY_CLASS else cells)
    return _named(fields, zip(*columns, strict=True))


def _named(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> list[Document]:
    return list(map(dict, map(zip, repeat(names), rows)))


def as_columns(target: Target, fields: Fields) -> Fields:
    columns = {name: own for name, own in fields.items() if name not in (_BY_CLASS, LABEL_SET)}
    for at, label in enumerate(target.class_names if _BY_CLASS in fields else ()):
        columns[f"probability_{label}"] = fields[_BY_CLASS][:, at]
    if (marks := fields.get(LABEL_SET)) is not None:
        import pyarrow as pa  # A server that predicts JSON rows never loads it.

        ends, labels = marks.sum(axis=1).cumsum(), target.decode(marks.nonzero()[1])
        if getattr(labels, "dtype", None) == np.dtype(object):  # Else no labels would have no type.
            labels = pa.array(labels, pa.large_string())
        columns[LABEL_SET] = pa.ListArray.from_arrays([0, *ends.tolist()], labels)
    return columns


def as_tensors(fields: Fields) -> Fields:
    """Name the outputs of the inference protocol as scikit-learn's servers do."""
    names = {next(iter(fields)): "predict", _BY_CLASS: "predict_proba"}
    return {names.get(k, k): v if v.ndim == 2 else v[:, None] for k, v in fields.items()}


def member_fields(target: Target, outputs: Matrix) -> Fields:
    """Return a member's bare outputs as its fields, since it has no decision."""
    return {_BY_CLASS: outputs} if target.class_names else {"value": outputs[:, 0]}


def member_records(target: Target, outputs: Matrix) -> list[Document]:
    records = as_records(target, member_fields(target, outputs))
    return [record.get(_BY_CLASS, record) for record in records]
