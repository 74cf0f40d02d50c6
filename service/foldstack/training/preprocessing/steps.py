"""Building the steps of a `features` operator from the rows that they are fitted on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldstack.arrays import Integers, Mask, Matrix, Texts, Vector
from foldstack.runtime.features import Features, Step, needed_slots
from foldstack.runtime.graph import Graph, Node, Program, flatten, splice
from foldstack.runtime.rounding import MARGIN

_MOST_REMEMBERED_CELLS = 4_000_000
# Preprocessing gives these steps a positive scale or a rising curve.
_KEEP_THE_ORDER = {Step.SCALE, Step.RAMP, Step.SQUASH, Step.CURVE}


@dataclass
class Transform:
    """Fitted preprocessing. Training runs the runtime's own kernel, so the two cannot differ."""

    graph: Graph
    """It is empty if the columns pass through unchanged."""
    categorical: Mask
    signs: Integers
    """1 or -1 for each feature that the output must rise or fall with, and else 0."""

    def __call__(self, matrix: Matrix, texts: Texts | None = None) -> Matrix:
        return Program(self.graph)(matrix, texts=texts)

    def after(self, source: Node) -> Node:
        return splice(self.graph, [source])


class Steps:
    def __init__(self, matrix: Matrix, signs: Mapping[int, int] | None = None) -> None:
        """`signs` has the columns under a monotone constraint, which their steps inherit."""
        self._matrix, self._signs = matrix, dict(signs or {})
        self._width = matrix.shape[1]
        self._steps: list[tuple[Step, int, int, tuple[float, float, float], Vector]] = []
        self._outputs: list[int] = []
        self._categorical: list[bool] = []
        self._stand_ins: dict[int, Vector] = {}
        self._remembered: dict[int, Vector] = {}

    @classmethod
    def over(cls, width: int) -> "Steps":
        """Start on `width` columns and no rows, for steps that need no fitting."""
        return cls(np.empty((0, width)))

    def add(
        self,
        kind: Step,
        x: int,
        y: int = 0,
        *,
        a: float = 0,
        b: float = 1,
        c: float = np.nan,
        table: Sequence[float] | Vector = (),
    ) -> int:
        """Append a step, and return its slot."""
        self._steps.append((kind, x, y, (a, b, c), np.asarray(table, np.float64)))
        slot = self._width + len(self._steps) - 1
        if x in self._signs and kind != Step.IS_MISSING:
            assert kind in _KEEP_THE_ORDER
            self._signs[slot] = self._signs[x]
        return slot

    def add_ranges(self, slot: int, starts: Vector, **lookup: Any) -> int:
        """Look a value up by its range. Each range starts a little below a training value."""
        knots = np.concatenate([starts - MARGIN * np.abs(starts), np.arange(len(starts))])
        return self.add(Step.LOOKUP, self.add(Step.CURVE, slot, table=knots.tolist()), **lookup)

    def add_excess(self, slot: int, low: float, high: float) -> int:
        """Add the steps that give how far a value lies above `high`, or below `low`."""
        return self.add(Step.SUM, slot, self.add(Step.CLIP, slot, a=low, b=high), a=1, b=-1)

    def emit(self, slot: int, categorical: bool = False, in_training: Vector | None = None) -> None:
        """Make a slot an output. `in_training` replaces its values for the fitted rows alone."""
        if in_training is not None:
            self._stand_ins[len(self._outputs)] = in_training
        self._outputs.append(slot)
        self._categorical.append(categorical)

    def values(self, slot: int) -> Vector:
        if slot < self._width:
            return self._matrix[:, slot]
        values = self._remembered.pop(slot) if slot in self._remembered else self._computed(slot)
        if len(self._remembered) * len(values) > _MOST_REMEMBERED_CELLS:
            del self._remembered[next(iter(self._remembered))]  # It was used least recently.
        self._remembered[slot] = values
        return values

    def _computed(self, slot: int) -> Vector:
        kind, x, y, constants, table = self._steps[slot - self._width]
        layout = np.array([[kind, 0, 1, 0, len(table)]])
        step = Features(layout, np.array([constants], float), table, outputs=np.array([2]))
        return step(np.column_stack([self.values(x), self.values(y)]))[:, 0]

    def transform(self) -> Transform:
        if not self._outputs:  # Nothing varies in these rows, but a learner needs a column.
            self.emit(self.add(Step.EQUALS, 0, a=np.inf))
        needed = needed_slots(self._width, self._steps, self._outputs)
        needed[: self._width] = True
        slots = {slot: at for at, slot in enumerate(np.flatnonzero(needed).tolist())}
        kept = [self._steps[slot - self._width] for slot in list(slots)[self._width :]]
        stops = np.cumsum([len(step[4]) for step in kept], dtype=np.int64)
        steps = [
            (kind, slots[x], slots[y], stop - len(table), stop)
            for (kind, x, y, _, table), stop in zip(kept, stops, strict=True)
        ]
        params = {
            "steps": np.array(steps, np.int64).reshape(-1, 5),
            "constants": np.array([step[3] for step in kept], np.float64).reshape(-1, 3),
            "tables": np.concatenate([np.empty(0), *(step[4] for step in kept)]),
            "outputs": np.array([slots[slot] for slot in self._outputs], np.int64),
        }
        source, is_identity = Node(), self._outputs == list(range(self._width))
        output = source if is_identity else source.then("features", **params)
        signs = np.array([self._signs.get(slot, 0) for slot in self._outputs], np.int64)
        return Transform(flatten(output, [source]), np.array(self._categorical), signs)

    def finish(self) -> tuple[Transform, Matrix]:
        """Return the transform and the features to train on."""
        transform = self.transform()
        features = transform(self._matrix)
        for position, values in self._stand_ins.items():
            features[:, position] = values
        return transform, features


def selection(width: int, columns: Iterable[int]) -> Transform:
    steps = Steps.over(width)
    for column in columns:
        steps.emit(int(column))
    return steps.transform()
