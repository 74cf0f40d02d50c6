"""Helpers that check an operator's parameters. Messages never repeat what a graph holds."""

import sys
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask

ANY = range(sys.maxsize)
SOME = range(1, sys.maxsize)

Length = int | range

MOST_HELD_PER_NUMBER = 16
"""This counts every step's result. Trained graphs stay under 8, as layers pass their inputs on."""
MOST_NUMBERS_PER_ROW = 1 << 22
"""Of the results that are alive at once. A ratio alone would grow with what a file unpacks to."""
MOST_READ_PER_NUMBER = 4096
"""Trained graphs reach hundreds when each of many bags reads 5,000 columns to use just one."""


class InvalidGraph(ValueError):
    """A graph that is not safe to build or run. The message is short and safe to show a client."""


def require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise InvalidGraph(fault)


def all_below(indices: NDArray[np.integer], stop: int | Integers) -> bool:
    """Return whether every index is at least 0 and less than `stop`, which may be an array."""
    return bool(((indices >= 0) & (indices < stop)).all())


class Operands:
    """One step's input widths and untrusted parameters, each of which is checked as it is read."""

    def __init__(self, widths: Sequence[int], params: dict[Any, object]) -> None:
        self.widths = widths
        self.arrays: list[NDArray[Any]] = []
        self._unread = dict(params)

    @property
    def width(self) -> int:
        """Return the width of the input, for an operator that takes exactly one."""
        require(len(self.widths) == 1, "it takes exactly one input")
        return self.widths[0]

    def require_all_read(self) -> None:
        require(not self._unread, "it has a parameter that the operator does not take")

    def integer(self, name: str, least: int, most: int) -> int:
        value = self._read(name)
        if type(value) is not int or not least <= value <= most:
            raise InvalidGraph(f"`{name}` must be an integer from {least} to {most}")
        return value

    def number(self, name: str, least: float) -> float:
        value = self._read(name)
        if type(value) is not float or not least <= value < np.inf:
            raise InvalidGraph(f"`{name}` must be a finite float of at least {least}")
        return value

    def flag(self, name: str) -> bool:
        value = self._read(name)
        if type(value) is not bool:
            raise InvalidGraph(f"`{name}` must be true or false")
        return value

    def choice(self, name: str, choices: Collection[str]) -> str:
        value = self._read(name)
        if type(value) is not str or value not in choices:
            raise InvalidGraph(f"`{name}` must be one of {', '.join(choices)}")
        return value

    def array(self, name: str, dtype: type[np.generic], *shape: Length) -> NDArray[Any]:
        """Read an array that is safe for a kernel. A range in `shape` allows any length in it."""
        value = self._read(name)
        # A dtype with fields laid over a number equals that number's, but numba sees a record.
        if type(value) is not np.ndarray or value.dtype != dtype or value.dtype.names is not None:
            raise InvalidGraph(f"`{name}` must be an array of {dtype.__name__}, in native order")
        if value.ndim != len(shape) or not all(map(_fits, value.shape, shape)):
            raise InvalidGraph(f"`{name}` must have the shape ({', '.join(map(_spelt, shape))})")
        require(
            value.flags.c_contiguous and value.flags.aligned,
            f"`{name}` must be C-contiguous and aligned",
        )
        self.arrays.append(value)
        return value

    def floats(self, name: str, *shape: Length) -> NDArray[np.float64]:
        return self.array(name, np.float64, *shape)

    def indices(self, name: str, *shape: Length, below: int) -> Integers:
        indices = self.array(name, np.int64, *shape)
        require(all_below(indices, below), f"`{name}` must hold indices from 0 to {below - 1}")
        return indices

    def boundaries(self, name: str, total: int) -> Integers:
        """Read the offsets that split `total` items into parts, none of which may be empty."""
        starts = self.array(name, np.int64, SOME)
        require(
            starts[0] == 0 and starts[-1] == total and (starts[1:] > starts[:-1]).all(),
            f"`{name}` must rise from 0 to {total}",
        )
        return starts

    def mask(self, name: str, length: int) -> Mask:
        mask = self.array(name, np.bool_, length)
        # NumPy and compiled code can disagree on whether any other byte is true.
        require(all_below(mask.view(np.uint8), 2), f"`{name}` must hold only 0 and 1")
        return mask

    def _read(self, name: str) -> object:
        require(name in self._unread, f"`{name}` is missing")
        return self._unread.pop(name)


def _fits(length: int, allowed: Length) -> bool:
    return length in allowed if isinstance(allowed, range) else length == allowed


def _spelt(length: Length) -> str:
    if isinstance(length, int):
        return str(length)
    limit = "or more" if length.stop == sys.maxsize else f"to {length[-1]}"
    return f"{length.start} {limit}"


class Budget:
    """Limits a graph's memory and time per row, relative to its input columns and array cells.

    An operator's check keeps one step in proportion to its inputs and arrays. Steps together could
    still grow without end, by joining a value to itself or by using one value or array many times.
    The limits are ratios, since training can make a graph of almost any size or number of steps.
    """

    def __init__(self, input_widths: Sequence[int]) -> None:
        self._brought = sum(input_widths)
        self._held = self._read = 0
        self._known_arrays: set[int] = set()

    def charge(self, operands: Operands, result_width: int) -> None:
        for array in operands.arrays:
            self._held += array.size
            if id(array) not in self._known_arrays:
                self._known_arrays.add(id(array))
                self._brought += array.size
        self._held += result_width
        self._read += sum(operands.widths)
        require(
            self._held <= MOST_HELD_PER_NUMBER * self._brought,
            "the steps so far need too much memory for a graph of this size",
        )
        require(
            self._read <= MOST_READ_PER_NUMBER * self._brought,
            "the steps so far need too much time for a graph of this size",
        )
