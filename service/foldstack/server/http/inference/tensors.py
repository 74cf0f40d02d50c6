"""Conversion between rows and the protocol's tensors, in JSON or binary."""

import json
import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from foldstack.data.columns.encoder import Encoder
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Document, Row
from foldstack.schemas.predictions import Coverage

_DTYPES = {
    "BOOL": "?",
    **{f"UINT{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_CELLS_AT_ONCE = 100_000
_MOST_TENSORS = 100_000
_LENGTH = struct.Struct("<I")


class Parameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    content_type: str | None = None
    strict: bool = False
    coverage: Coverage | None = None


class Input(BaseModel):
    name: str
    shape: list[NonNegativeInt] = Field(max_length=2)
    datatype: str
    data: list[Any] | None = None
    parameters: Parameters | None = None


class Output(BaseModel):
    name: str
    parameters: Parameters | None = None


class InferRequest(BaseModel):
    id: str | None = None
    inputs: list[Input] = Field(min_length=1, max_length=_MOST_TENSORS)
    outputs: list[Output] | None = Field(None, max_length=8)
    parameters: Parameters | None = None


def to_rows(inputs: list[Input], binary: bytes, encoder: Encoder) -> Iterator[Row]:
    """Return rows from a tensor per column, or from one matrix in the model's column order."""
    cells, start = {}, 0
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if tensor.name in cells:
            raise InvalidInput(f"The input {quoted(tensor.name)} is given twice.")
        cells[tensor.name] = _cells(tensor, None if size is None else binary[start : start + size])
        start += size or 0
    if start != len(binary):
        raise InvalidInput(f"The inputs declare {start} binary bytes, and {len(binary)} came.")

    first, columns = inputs[0], encoder.names
    if len(inputs) == 1 and first.shape[1:] == [len(columns)]:
        by_column = [cells[first.name][at :: len(columns)] for at in range(len(columns))]
    else:
        spelling = encoder.spelling(cells)
        optional = encoder.optional if spelling else ()
        if absent := [name for name in columns if name not in spelling and name not in optional]:
            raise InvalidInput(
                f"Inputs are missing for {listed(absent)}. Send a tensor for each column, or one "
                f"matrix of shape [rows, {len(columns)}]."
            )
        columns = [name for name in columns if name in spelling]
        by_column = [cells[spelling[name]] for name in columns]
        if len(set(map(len, by_column))) > 1 or any(t.shape[1:] not in ([], [1]) for t in inputs):
            raise InvalidInput(
                "Each column must have the shape [rows] or [rows, 1], with the same number of rows."
            )
    if not len(by_column[0]):
        raise InvalidInput("The inputs hold no rows.")
    # Rows are made as they are needed, since they take many times the room of a tensor.
    height = 1 + _CELLS_AT_ONCE // len(columns)
    return (
        dict(zip(columns, line, strict=True))
        for start in range(0, len(by_column[0]), height)
        for line in zip(*(_listed(each[start : start + height]) for each in by_column), strict=True)
    )


def _listed(cells: Any) -> list[Any]:
    return cells.tolist() if isinstance(cells, np.ndarray) else cells


def _cells(tensor: Input, raw: bytes | None) -> Any:
    name = quoted(tensor.name)
    if tensor.datatype != "BYTES" and tensor.datatype not in _DTYPES:
        raise InvalidInput(f"The input {name} has the unknown datatype {quoted(tensor.datatype)}.")
    try:
        if raw is None:
            nested = (item if isinstance(item, list) else [item] for item in tensor.data or [])
            cells: Any = [cell for line in nested for cell in line]
        elif tensor.datatype == "BYTES":
            cells = _unpack_texts(raw)
        else:
            cells = np.frombuffer(raw, _DTYPES[tensor.datatype])
        if tensor.datatype in ("FP16", "FP32"):
            cells = _as_meant(cells, _DTYPES[tensor.datatype])
        # MLServer's pandas codec sends a column that is not all text as JSON, cell by cell.
        if tensor.parameters and tensor.parameters.content_type == "pd_json":
            cells = [json.loads(cell) if isinstance(cell, str) else cell for cell in _listed(cells)]
    except (ValueError, struct.error, RecursionError) as error:
        raise InvalidInput(f"The data of the input {name} cannot be read: {error}.") from None
    if len(cells) != math.prod(tensor.shape):
        raise InvalidInput(
            f"The input {name} has {len(cells)} values for the shape {tensor.shape}."
        )
    return cells


def _as_meant(cells: Any, dtype: str) -> Any:
    """Widen short floats by their shortest digits, so that 0.1 stays 0.1."""
    if (numbers := np.asarray(cells)).dtype.kind != "f":
        return cells
    with np.errstate(over="ignore", invalid="ignore"):
        levels, level_of = np.unique(short := numbers.astype(dtype), return_inverse=True)
        is_cut = (short == numbers) & (numbers % 1 != 0)
    return np.where(is_cut, levels.astype(str).astype(np.float64)[level_of], numbers)


def _unpack_texts(raw: bytes) -> list[str]:
    texts, start = [], 0
    while start < len(raw):
        stop = start + _LENGTH.size + _LENGTH.unpack_from(raw, start)[0]
        if stop > len(raw):
            raise ValueError("a string is cut short")
        texts.append(raw[start + _LENGTH.size : stop].decode())
        start = stop
    return texts


def datatype_of(values: np.ndarray) -> str:
    return {"O": "BYTES", "b": "BOOL"}.get(values.dtype.kind, "FP64")


def to_output(name: str, values: np.ndarray, binary: bool) -> tuple[Document, bytes]:
    """Return a tensor's JSON description, and the bytes that follow the JSON if it is binary."""
    is_text = values.dtype == object
    tensor: Document = {"name": name, "shape": values.shape, "datatype": datatype_of(values)}
    tensor["parameters"] = {"content_type": "str" if is_text else "np"}
    if not binary:
        return tensor | {"data": values.ravel().tolist()}, b""
    if is_text:
        raw = b"".join(_LENGTH.pack(len(text)) + text for text in map(str.encode, values.ravel()))
    else:
        raw = values.astype(_DTYPES[tensor["datatype"]]).tobytes()
    tensor["parameters"]["binary_data_size"] = len(raw)
    return tensor, raw
