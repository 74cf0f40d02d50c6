"""Many series on a regular grid, end to end in one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.errors import InvalidInput
from foldstack.threads import unlocked_cached_property

Key = tuple[str, ...]
"""A series' value in each of the series columns."""
ABSENT = np.inf
"""It stands in a cell that no row gave. An empty cell is NaN."""

_STEPS_OF_ANY_GRID, _MOST_STEPS_PER_ROW = 200_000, 100


class Points(NamedTuple):
    """Rows that have been placed on the grid."""

    series: Integers
    steps: Integers
    cells: Matrix

    def take(self, chosen: np.ndarray) -> "Points":
        return Points(*(each[chosen] for each in self))

    def ends(self, count: int) -> tuple[Integers, Integers]:
        """Return each series' first and last step. With no rows, the first lies after the last."""
        firsts, lasts = np.full(count, 2**62), np.full(count, -(2**62))
        np.minimum.at(firsts, self.series, self.steps)
        np.maximum.at(lasts, self.series, self.steps)
        return firsts, lasts

    @property
    def measured(self) -> "Points":
        """The rows that have a target value."""
        return self.take(np.isfinite(self.cells[:, 0]))


@dataclass(frozen=True)
class Panel:
    keys: Sequence[Key]
    firsts: Integers
    """The step of each series' first target value."""
    lengths: Integers
    """The number of steps from there to its last target value."""
    bounds: Integers
    """Where each series starts in `cells`, and where the last one stops."""
    offsets: Vector
    """How far each series' times lie off the grid, as those of another weekday do."""
    cells: Matrix
    """The target and then the covariates. Each series has room for the steps to come."""

    @classmethod
    def of(
        cls, keys: Sequence[Key], offsets: Vector, layers: Sequence[Points], room: int
    ) -> "Panel":
        """Lay each of the layers over the earlier ones. Every series needs a target value."""
        ends = [layer.measured.ends(len(keys)) for layer in layers]
        firsts = np.min([first for first, _ in ends], axis=0)
        lengths = np.max([last for _, last in ends], axis=0) - firsts + 1
        check_density(lengths, sum(len(layer.steps) for layer in layers))
        bounds = bounds_of(lengths + room)
        cells = np.full((bounds[-1], layers[0].cells.shape[1]), ABSENT)
        for series, steps, own in layers:
            places = steps - firsts[series]
            inside = (places >= 0) & (places < lengths[series] + room)
            places, own = (bounds[series] + places)[inside], own[inside]
            cells[places] = np.where(own == ABSENT, cells[places], own)
        return cls(keys, firsts, lengths, bounds, offsets, cells)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def stops(self) -> Integers:
        """The position after each series' last target value."""
        return self.bounds[:-1] + self.lengths

    @unlocked_cached_property
    def values(self) -> Vector:
        """The target, with NaN wherever it is not known."""
        return np.where(self.cells[:, 0] == ABSENT, np.nan, self.cells[:, 0])

    @unlocked_cached_property
    def numbers(self) -> dict[Key, int]:
        return {key: at for at, key in enumerate(self.keys)}

    def series_at(self, positions: Integers) -> Integers:
        return np.searchsorted(self.bounds, positions, "right") - 1

    def points(self, chosen: Integers) -> Points:
        """Return all the cells of some series, which are numbered anew in the order given."""
        series, places = spread_out(self.bounds[chosen + 1] - self.bounds[chosen])
        cells = self.cells[self.bounds[chosen][series] + places]
        return Points(series, self.firsts[chosen][series] + places, cells)


def bounds_of(counts: Integers) -> Integers:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts)])


def spread_out(counts: Integers) -> tuple[Integers, Integers]:
    """For owners with so many items each, return every item's owner and its place there."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - bounds_of(counts)[owners]


def check_density(lengths: Integers, row_count: int) -> None:
    if (steps := lengths.sum(dtype=float)) > _STEPS_OF_ANY_GRID + _MOST_STEPS_PER_ROW * row_count:
        raise InvalidInput(
            f"The series span {steps:,.0f} steps and have only {row_count:,} rows, so nearly all "
            "their times are missing. Check the time column for a mistyped year. Or sum the rows "
            "into longer periods, such as weeks."
        )
