"""The array types that kernels accept, and how kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import config, njit, types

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
    *arguments: Any, also: tuple[Any, ...] = (), **options: Any
) -> Callable[[Callable[..., Any]], Any]:
    """Compile for fixed argument types at import, so that no request ever waits for a compiler.

    `also` is a second list of them.
    """

    def compile_now(function: Callable[..., Any]) -> Any:
        compiled = _cached(function, **options)
        if not config.DISABLE_JIT:
            for signature in filter(None, (arguments, also)):
                compiled.compile(signature)
            compiled.disable_compile()
        return compiled

    return compile_now


def training_kernel(function: Callable[..., Any]) -> Any:
    """Compile at the first call, so that a process that only predicts never pays for it."""
    return _cached(function, fastmath=True)


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    compiled = njit(nogil=True, error_model="numpy", **options)(function)
    compiled._cache = KernelCache(function)  # What `cache=True` does, with numba's own class.
    return compiled
