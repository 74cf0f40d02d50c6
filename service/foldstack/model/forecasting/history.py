"""The series that a model was trained on, and how newer rows continue them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.data.columns.category import folded, unpadded
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.data.series.layout import Layout
from foldstack.data.series.panel import ABSENT, Key, Panel, Points
from foldstack.data.series.reading import Placed, zeros_between
from foldstack.schemas.base import Document
from foldstack.threads import unlocked_cached_property

POSITION, STEP, OUTPUTS = 0, 1, slice(2, None)
"""The columns of the backtests."""
_BYTES_OF_A_KEY = 400


@dataclass(frozen=True)
class History:
    panel: Panel
    backtests: Matrix
    """For some of the panel's values, a forecast by fits that had seen nothing past its origin."""

    def plain(self) -> Document:
        arrays = {each.name: getattr(self.panel, each.name) for each in fields(Panel)}
        return arrays | {"keys": list(map(list, self.panel.keys)), "backtests": self.backtests}

    @classmethod
    def from_plain(cls, keys: list[list[str]], backtests: Matrix, **arrays: Any) -> "History":
        return cls(Panel(list(map(tuple, keys)), **arrays), backtests)

    def respelled(self, keys: list[Key]) -> list[Key]:
        """Spell series as in training, if they differ only in case, spacing or leading zeros."""
        spelt, taken = [], set(keys)
        for key in keys:
            own = None if key in self.panel.numbers else self._by_loose_key.get(_loosely(key))
            spelt.append(key if own is None or own in taken else own)
            taken.add(spelt[-1])
        return spelt

    @unlocked_cached_property
    def _by_loose_key(self) -> dict[Key, Key | None]:
        found: dict[Key, Key | None] = {}
        for key in self.panel.keys:
            loose = _loosely(key)
            found[loose] = None if loose in found else key
        return found

    def bytes_in_memory(self) -> int:
        return self.panel.cells.nbytes + self.backtests.nbytes + _BYTES_OF_A_KEY * len(self.panel)

    def is_sound(self, layout: Layout) -> bool:
        """Tell whether a history from a file is one that the kernels can safely read."""
        panel, count, tests = self.panel, len(self.panel), self.backtests
        expected: list[tuple[Any, ...]] = [
            (panel.firsts, np.int64, (count,)),
            (panel.lengths, np.int64, (count,)),
            (panel.bounds, np.int64, (count + 1,)),
            (panel.offsets, np.float64, (count,)),
            (panel.cells, np.float64, (len(panel.cells), 1 + len(layout.covariates))),
            (tests, np.float64, (len(tests), 6)),
        ]
        return bool(
            all((array.dtype, array.shape) == (dtype, shape) for array, dtype, shape in expected)
            and len(panel.numbers) == count > 0
            and {tuple(map(type, key)) for key in panel.keys}
            == {(str,) * len(layout.series_columns)}
            and (panel.bounds[0], panel.bounds[-1]) == (0, len(panel.cells))
            and ((panel.lengths > 0) & (panel.lengths <= len(panel.cells))).all()
            and (np.diff(panel.bounds) == panel.lengths + layout.horizon).all()
            and (np.abs(panel.firsts) <= 1e15).all()
            and (np.abs(panel.offsets) <= 1).all()
            and np.isfinite(panel.values[[panel.bounds[:-1], panel.stops - 1]]).all()
            and not (np.abs(np.where(panel.cells == ABSENT, 0, panel.cells)) > LARGEST_NUMBER).any()
            and np.isfinite(tests).all()
            and ((tests[:, POSITION] >= 0) & (tests[:, POSITION] < len(panel.cells))).all()
        )


def _loosely(key: Key) -> Key:
    return tuple(unpadded(text) or text for text in map(folded, key))


def with_values(given: Placed) -> Placed:
    """Leave out the series that have no target value at all."""
    has_any = np.bincount(given.points.measured.series, minlength=len(given.keys)) > 0
    return given if has_any.all() else only(given, np.flatnonzero(has_any))


def with_idle(given: Placed, keys: list[Key]) -> Placed:
    """Add series that have no rows."""
    return replace(given, keys=given.keys + keys, offsets=np.append(given.offsets, [0] * len(keys)))


def only(given: Placed, chosen: Integers) -> Placed:
    numbers = np.full(len(given.keys), -1)
    numbers[chosen] = np.arange(len(chosen))
    series = numbers[given.points.series]
    points = given.points._replace(series=series).take(series >= 0)
    keys = [given.keys[at] for at in chosen.tolist()]
    return Placed(keys, given.offsets[chosen], points, given.rows[series >= 0], given.warnings)


def continued(
    stored: Panel | None, given: Placed, span: tuple[int, int], layout: Layout
) -> list[Points]:
    """Return the layers of a panel of the given series, each after what is stored from before it.

    `span` has the first and the last step of the table that they are from.
    """
    points, count, layers = given.points, len(given.keys), []
    since = points.measured.ends(count)[0]
    if stored is not None:
        numbers = numbers_in(stored, given.keys)
        known = np.flatnonzero(numbers >= 0)
        if layout.gaps == "zero":  # It may have sold nothing in the table's first steps.
            since[known] = np.minimum(
                since[known], np.maximum(span[0], stored.firsts[numbers[known]])
            )
        series, steps, cells = stored.points(numbers[known])
        # Of the times that the new rows cover or leave out, only plans were known before.
        changing = [
            0,
            *range(1 + len(layout.known_ahead), 1 + len(layout.known_ahead + layout.past)),
        ]
        cells[np.flatnonzero(steps >= since[known[series]])[:, None], changing] = ABSENT
        layers.append(Points(known[series], steps, cells))
    if layout.gaps == "zero":
        layers.append(zeros_between(points, since, span[1]))
    return [*layers, points]


def span_of(given: Placed) -> tuple[int, int]:
    steps = given.points.measured.steps
    return int(steps.min()), int(steps.max())


def numbers_in(panel: Panel, keys: Sequence[Key]) -> Integers:
    """Return the number of each series in a panel, or -1."""
    return np.array([panel.numbers.get(key, -1) for key in keys], np.int64)
