"""The array types that kernels accept, and how kernels are compiled."""

from collections.abc import Callable, Sequence
from typing import Any

from numba import njit, types

from foldstack.runtime.kernel_cache import KernelCache


def given(dtype: str, dimensions: int) -> Any:
    """Return the type of a read-only array, so that a kernel also accepts memory-mapped files."""
    return types.Array(getattr(types, dtype), dimensions, "C", readonly=True)


def filled(dtype: str, dimensions: int) -> Any:
    return types.Array(getattr(types, dtype), dimensions, "C")


MATRIX, VECTOR, INDICES = given("float64", 2), given("float64", 1), given("int64", 1)
OUTPUT = filled("float64", 2)
INTEGER, NUMBER = types.int64, types.float64


def kernel(
    *arguments: Any, also: Sequence[tuple[Any, ...]] = (), **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """Compile for fixed argument types at import, so that no request ever waits for a compiler.

    `also` holds further lists of them.
    """

    def compile_now(function: Callable[..., Any]) -> Any:
        compiled = _cached(function, **options)
        for signature in (arguments, *also):
            compiled.compile(signature)
        compiled.disable_compile()
        return compiled

    return compile_now


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function with the kernel that calls it, for the types that it gets there."""
    return _cached(function)


def training_kernel(exact: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile at the first call, so that a process that only predicts never pays for it.

    Only an `exact` kernel may meet missing values.
    """
    return lambda function: _cached(function, fastmath=not exact)


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = KernelCache(function)  # What `cache=True` does, with numba's own class.
    return compiled
