"""The files of a model: plain arrays in joblib, and a JSON manifest that vouches for them."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from foldstack.contracts.base import Shape
from foldstack.contracts.models import Model
from foldstack.errors import DamagedArtifact, NewerFormat
from foldstack.runtime.stack import Stack
from foldstack.tables.values import RULES_VERSION

FORMAT_VERSION = 1
TOLERANCE = 1e-6
# joblib holds a file descriptor for each mapped array while it loads.
_MOST_MAPPED_ARRAYS = 700


class Canary(Shape):
    """Encoded rows, and the probabilities that the original estimators gave for them."""

    rows: list[list[float | None]]
    probabilities: list[list[float]]


class Manifest(Shape):
    format_version: int = FORMAT_VERSION
    rules_version: int = RULES_VERSION
    sha256: str
    """Of model.joblib."""
    array_count: int
    libraries: dict[str, str]
    canary: Canary
    model: Model


def map_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of plain data with each array changed. Anything that is not plain is refused."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return change(value)
    if type(value) is dict:
        return {key: map_arrays(item, change) for key, item in value.items()}
    if type(value) is list:
        return [map_arrays(item, change) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    raise TypeError(f"A stored model cannot hold a {type(value).__name__}")


def count_arrays(plain: Any) -> int:
    arrays: list[Any] = []
    map_arrays(plain, arrays.append)
    return len(arrays)


def check_versions(model_id: str, manifest: dict[str, Any]) -> None:
    if manifest["format_version"] > FORMAT_VERSION or manifest["rules_version"] > RULES_VERSION:
        raise NewerFormat(f"{model_id} was stored by a newer release. Upgrade Foldstack to use it.")


def load_stack(path: Path, manifest: Manifest, share_memory: bool = False) -> Stack:
    """Load a file whose checksum has been verified, and prove it on the canary rows."""
    share_memory = share_memory and manifest.array_count <= _MOST_MAPPED_ARRAYS
    stack = Stack(_load_mapped(path) if share_memory else joblib.load(path))
    check_canary(stack, manifest.canary, manifest.model.id)
    return stack


def check_canary(stack: Stack, canary: Canary, subject: str) -> None:
    scores = stack.score(np.array(canary.rows, np.float64))
    error = np.abs(scores.probabilities - canary.probabilities).max()
    if not error <= TOLERANCE:
        raise DamagedArtifact(
            f"{subject} does not give the probabilities that its original estimators gave "
            f"(off by {error:.2g}), so it is not used."
        )


def _load_mapped(path: Path) -> Any:
    """Arrays that are views of one mapping of the file, whose pages all processes share."""
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def view(array: Any) -> Any:
        if not (array.size and isinstance(array, np.memmap)):
            return np.array(array)
        return np.ndarray(array.shape, array.dtype, pages, array.offset)

    return map_arrays(joblib.load(path, mmap_mode="r"), view)
