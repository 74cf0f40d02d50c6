"""The array types that kernels accept, and how kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit, types


def given(dtype: str, dimensions: int) -> Any:
    """An array that a kernel only reads, so that one version serves mapped files too."""
    return types.Array(getattr(types, dtype), dimensions, "C", readonly=True)


def filled(dtype: str, dimensions: int) -> Any:
    return types.Array(getattr(types, dtype), dimensions, "C")


MATRIX, VECTOR, INDICES = given("float64", 2), given("float64", 1), given("int64", 1)
OUTPUT = filled("float64", 2)
INTEGER, NUMBER = types.int64, types.float64


def kernel(*arguments: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile for fixed argument types at import, so that no request ever waits for a compiler."""
    return njit(arguments, cache=True, nogil=True, error_model="numpy", **options)
