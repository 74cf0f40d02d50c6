"""Predictions as pandas frames, which are the same from a local model and from a served one."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from foldstack.data.arrow_types import TEXT, as_text, no_cells
from foldstack.data.parsing.values import tidy
from foldstack.data.readers.frames import as_arrow, is_frame
from foldstack.data.readers.packed import magic_of
from foldstack.data.table import Table
from foldstack.schemas.base import Notice
from foldstack.schemas.predictions import LABEL_SET, LABELS, reason_columns
from foldstack.schemas.signatures import Classes, Signature
from foldstack.sources.opening import Data
from foldstack.sources.parquet import plain


def has_no_rows(data: Data) -> bool:
    return is_frame(data) and not len(data)


def as_the_model_reads(data: Data, periods_as_text: bool) -> Data:
    return as_arrow(data, periods_as_text=True) if periods_as_text and is_frame(data) else data


def predictions(
    columns: Mapping[str, Sequence[Any]], kept: list[str], source: Data
) -> pd.DataFrame:
    """Join each column's parts. `source` is the frame or the open file that was scored."""
    own = _typed_columns(source, kept) if kept else {}
    columns = dict(columns) | {
        name: list(map(as_text, columns[name])) for name in kept - own.keys()
    }
    joined = {name: own[name] if name in own else _joined(parts) for name, parts in columns.items()}
    for name in (k for k, v in columns.items() if isinstance(v[0], pa.ListArray) and k not in kept):
        lists = [each.tolist() for each in joined[name]]  # Arrow gives NumPy's arrays.
        joined[name] = pd.Series(lists, dtype=object).array
    return pd.DataFrame(joined, _index(source), copy=False)


def no_predictions(
    signature: Signature, kept: list[str], frame: Data, coverage: float | None, reasons: int
) -> pd.DataFrame:
    columns: dict[str, Any] = {name: [no_cells(0)] for name in kept}
    columns |= {name: [np.empty(0)] for name in signature.outputs}
    for prefix, own in signature.by_prefix.items():
        if prefix + LABELS in columns:
            columns[prefix + LABELS] = [np.empty(0, object)]
        elif own.labels:
            columns[f"{prefix}label"] = [original_labels(own, no_cells(0))]
            columns |= {prefix + LABEL_SET: [np.empty(0, object)]} if coverage else {}
    count = min(reasons, len(signature.columns))
    for name in (*reason_columns(count, signature.targets), "warnings"):
        columns[name] = [np.empty(0) if name.endswith("_contribution") else no_cells(0)]
    return predictions(columns, kept, frame)


def original_labels(signature: Classes, texts: Any) -> Any:
    """Turn Arrow's column of classes, or of sets, into the values that the training target had."""
    if pa.types.is_list(texts.type):
        return pa.ListArray.from_arrays(texts.offsets, original_labels(signature, texts.values))
    labels = signature.labels
    typed = pa.array(labels, TEXT) if type(labels[0]) is str else np.array(labels)
    return typed.take(pc.index_in(texts, pa.array(signature.classes, TEXT)).to_numpy())


def explanations(
    signature: Signature,
    contributions: Any,
    bases: Iterable[tuple[str | None, float]],
    source: Data,
) -> pd.DataFrame:
    """Make the frame of contributions. `bases` has each row's explained class and base value."""
    values = np.asarray(contributions, float).reshape(-1, len(signature.columns))
    frame, by_class = pd.DataFrame(values, _index(source), signature.columns), dict(bases)
    original = dict(zip(signature.classes, signature.labels, strict=True))
    frame.attrs["base"] = by_class.get(
        None, {original.get(name or ""): base for name, base in by_class.items()}
    )
    return frame


def features(table: Table, names: list[str], source: Data) -> pd.DataFrame:
    columns = {name: _joined(list(table.raw_pieces(name))) for name in names}
    index = _index(source)
    frame = pd.DataFrame(columns, pd.RangeIndex(table.row_count) if index is None else index)
    return frame.mask(frame.eq(""))


def with_warnings(frame: pd.DataFrame, notices: list[Notice]) -> pd.DataFrame:
    frame.attrs["warnings"] = [notice.model_dump() for notice in notices]
    for notice in notices:
        warnings.warn(notice.message, UserWarning, stacklevel=3)
    return frame


def _index(source: Data) -> Any:
    return source.index if isinstance(source, pd.DataFrame) else None


def _typed_columns(source: Data, names: list[str]) -> dict[str, Any]:
    """Copy the named columns from a source that has types, so that each keeps its own."""
    if isinstance(source, pd.DataFrame):
        places = _places(source.columns, names)
        return {name: source.iloc[:, at].array.copy() for name, at in places.items()}
    if is_frame(source):
        table = as_arrow(source)
    elif magic_of(source.content).startswith(b"PAR1\x15"):
        parquet = pq.ParquetFile(source.content, coerce_int96_timestamp_unit="us")
        table = parquet.read([each for each in parquet.schema_arrow.names if tidy(each) in names])
    else:
        return {}
    places = _places(table.column_names, names)
    columns = plain(table.select(list(places.values()))).columns
    return {name: _joined(own.chunks) for name, own in zip(places, columns, strict=True)}


def _places(offered: Iterable[object], names: list[str]) -> dict[str, int]:
    """Of several columns with one name, the reader lets the first keep it."""
    tidied = [tidy(str(each)) for each in offered]
    return {name: tidied.index(name) for name in names if name in tidied}


def _joined(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    column = pa.chunked_array(parts)
    is_inexact = pa.types.is_integer(column.type) and column.null_count  # NumPy would need floats.
    return column.to_pandas(types_mapper=pd.ArrowDtype if is_inexact else None).array
