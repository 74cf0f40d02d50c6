"""The three shapes of predictions: JSON records, a table's columns, and tensors."""

from collections.abc import Callable, Iterable
from itertools import compress, repeat
from typing import Any

import numpy as np

from foldstack.arrays import Mask, Matrix
from foldstack.schemas.base import Document
from foldstack.schemas.predictions import LABEL_SET, LABELS
from foldstack.tasks.target import Fields, Target

_BY_CLASS, _LISTS = "probabilities", (LABELS, LABEL_SET)


def as_records(
    target: Target, fields: Fields, members: dict[str, Matrix] | None = None
) -> list[Document]:
    """Return plain dictionaries, which cost far less than instances of `Prediction`."""
    if parts := target.parts:
        by_part = [
            as_records(
                part.target,
                fields[part.name],
                members and {name: part.outputs_of(own) for name, own in members.items()},
            )
            for part in parts
        ]
        return [{"targets": own} for own in _named(fields, zip(*by_part, strict=True))]
    columns = []
    for name, values in fields.items():
        cells = values.tolist()
        if name in _LISTS:
            cells = [list(compress(target.answer_names, marks)) for marks in cells]
        columns.append(_named(target.answer_names, cells) if name == _BY_CLASS else cells)
    records = _named(fields, zip(*columns, strict=True))
    for name, outputs in members.items() if members else ():
        for record, own in zip(
            records, as_records(target, target.bare_fields(outputs)), strict=True
        ):
            record.setdefault("members", {})[name] = own.get(_BY_CLASS, own)
    return records


def _named(names: Iterable[str], rows: Iterable[Iterable[Any]]) -> list[Document]:
    return list(map(dict, map(zip, repeat(names), rows)))


def as_columns(target: Target, fields: Fields) -> Fields:
    if target.parts:
        return _by_target(as_columns, target, fields)
    columns: Fields = {}
    for name, values in fields.items():
        if name == _BY_CLASS:
            names = (f"probability_{label}" for label in target.answer_names)
            columns |= dict(zip(names, values.T, strict=True))
        else:
            columns[name] = as_lists(target, values) if name in _LISTS else values
    return columns


def as_lists(target: Target, marks: Mask) -> Any:
    """Return Arrow's list of the marked classes or tags for each row."""
    import pyarrow as pa  # A server that predicts JSON rows never loads it.

    ends, labels = marks.sum(axis=1).cumsum(), target.decode(marks.nonzero()[1])
    if getattr(labels, "dtype", None) == np.dtype(object):  # Else no labels would have no type.
        labels = pa.array(labels, pa.large_string())
    return pa.ListArray.from_arrays([0, *ends.tolist()], labels)


def as_tensors(target: Target, fields: Fields) -> Fields:
    """Name the outputs of the inference protocol as scikit-learn's servers do."""
    if target.parts:
        return _by_target(as_tensors, target, fields)
    names = {next(iter(fields)): "predict", _BY_CLASS: "predict_proba"}
    return {names.get(k, k): v if v.ndim == 2 else v[:, None] for k, v in fields.items()}


def _by_target(
    lay_out: Callable[[Target, Fields], Fields], target: Target, fields: Fields
) -> Fields:
    return {
        f"{part.name}.{name}": values
        for part in target.parts
        for name, values in lay_out(part.target, fields[part.name]).items()
    }
