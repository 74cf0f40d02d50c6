"""How much a graph may ask of memory and time for each row, given what it brings.

An operator's check keeps one step in proportion to its inputs and arrays. Steps together could
still grow without end, by joining a value to itself or by using one value or array many times.
The limits are ratios, since training can make a graph of almost any size or number of steps.
"""

from collections.abc import Sequence

from foldstack.runtime.checks import Operands, require

MOST_HELD_PER_NUMBER = 16
"""A run holds every step's result. Training stays under 8, as each layer passes its inputs on."""
MOST_READ_PER_NUMBER = 4096
"""Training reaches hundreds when each of many bags reads 5,000 columns to use just one."""


class Budget:
    """The numbers that a graph brings are its input columns and the cells of its arrays."""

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
