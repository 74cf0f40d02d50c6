"""The names of the array types, and the joining and hashing of rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
Vector = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]
Targets = NDArray[Any]
"""The target of each row, as its task encodes it."""
Choices = NDArray[Any]
"""The answer for each row, as its task's metrics take it."""

Texts = Sequence[bytes]
"""The distinct texts of some rows, in UTF-8. None of them holds a zero byte."""

ROWS_IN_THE_CACHE = 8192


class Encoded(NamedTuple):
    """Rows as a stack takes them. For a text, the matrix has its position in `texts`."""

    matrix: Matrix
    texts: Texts = ()


def concatenated(
    parts: Sequence[Encoded], text_columns: Sequence[int], kept: Texts = ()
) -> Encoded:
    """Join rows, and keep each text that they use once. The `kept` texts keep their positions."""
    if len(parts) == 1 and not (text_columns or kept):
        return parts[0]
    matrix, start = np.concatenate([part.matrix for part in parts]), 0
    ordered, positions = list(kept), {text: at for at, text in enumerate(kept)}
    for part in parts if text_columns else ():
        own = slice(start, start := start + len(part.matrix)), list(text_columns)
        old, known = matrix[own], ~np.isnan(matrix[own])
        used = [part.texts[at] for at in old[known].astype(np.int64).tolist()]
        for text in used:
            if text not in positions:
                positions[text] = len(ordered)
                ordered.append(text)
        old[known] = [positions[text] for text in used]
        matrix[own] = old
    return Encoded(matrix, ordered)


def row_hashes(
    matrix: Matrix, seeds: Targets | None = None, columns: Integers | slice = slice(None)
) -> NDArray[np.uint64]:
    """Hash each row's chosen cells. Models store these, so the hash must never change."""
    hashes = np.zeros(len(matrix), np.uint64) if seeds is None else seeds.view(np.uint64).copy()
    for start in range(0, len(matrix), ROWS_IN_THE_CACHE):
        own = hashes[start : start + ROWS_IN_THE_CACHE]
        for column in matrix[start : start + ROWS_IN_THE_CACHE, columns].T:
            bits = (np.nan_to_num(column, nan=np.inf, posinf=np.inf) + 0.0).view(np.uint64)
            own ^= bits ^ (bits >> np.uint64(32))
            own *= np.uint64(0x9E3779B97F4A7C15)
            own ^= own >> np.uint64(29)
    return hashes
