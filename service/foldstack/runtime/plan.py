"""Compiling a graph into a plan, which answers a few rows in one call.

Each number that a row needs gets a slot. A preprocessing step that several folds or members have
gets one slot for all of them, and one whose result nothing reads gets none.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Matrix, Texts
from foldstack.runtime.distances import RADIAL_SHAPES
from foldstack.runtime.features import READS_TWO_SLOTS
from foldstack.runtime.graph import Graph, definition_of
from foldstack.runtime.instructions import Kind, gathered, run
from foldstack.runtime.links import Link

MOST_SLOTS = 1 << 18
"""A larger graph spends its time in arithmetic, and would be slow to compile."""
_NODES_AT_ONCE = 1 << 20


class Plan:
    def __init__(self, graph: Graph, widths: Sequence[int], results: Sequence[int]) -> None:
        """`widths` are those of the one input and of each step. `results` are positions in them."""
        self._width = self._slot_count = widths[0]
        self._shared: dict[tuple[Any, ...], int] = {}
        self._kept: list[NDArray[Any]] = []
        self._inputs: list[Integers] = []
        self._input_count = 0
        self._instructions: list[tuple[int, ...]] = []
        self._calls: list[tuple[int, Any]] = []

        values = [np.arange(widths[0])]
        needed = _needed_columns(graph, widths, results)
        for step, width, own in zip(graph, widths[1:], needed, strict=True):
            slots = np.concatenate([values[at] for at in step["inputs"]])
            if step["op"] == "features":
                slots = self._add_steps(slots, own, **step["params"])
            elif step["op"] != "join":
                self._add_operator(step, slots, width)
                slots = np.arange(self._slot_count, self._slot_count + width)
                self._slot_count += width
            values.append(slots)
        self._results = np.concatenate([values[at] for at in results])

        table = np.array(self._instructions, np.int64).reshape(-1, 6)
        *parts, self._last = np.split(table, [position for position, _ in self._calls])
        self._stages = [(part, *call) for part, (_, call) in zip(parts, self._calls, strict=True)]
        lines = [(each.ctypes.data, *each.shape, 0, 0)[:4] for each in self._kept]
        inputs = np.concatenate([np.empty(0, np.int64), *self._inputs])
        self._tables = inputs, np.array(lines, np.int64).reshape(-1, 4)
        del self._shared, self._inputs, self._instructions, self._calls

    def __reduce__(self) -> Any:
        raise TypeError("A plan holds addresses, and so cannot be copied.")

    def __call__(self, rows: Matrix, texts: Texts | None) -> Matrix:
        """Return the results side by side."""
        slots = np.empty((len(rows), self._slot_count))
        slots[:, : self._width] = rows
        for instructions, operator, reads_texts, inputs, result in self._stages:
            run(instructions, *self._tables, slots)
            own = gathered(slots, inputs)
            slots[:, result] = operator(own, texts) if reads_texts else operator(own)
        run(self._last, *self._tables, slots)
        return gathered(slots, self._results)

    def _add(self, kind: Kind, inputs: Integers, link: int, *arrays: NDArray[Any]) -> None:
        start, self._input_count = self._input_count, self._input_count + len(inputs)
        line = kind, start, self._input_count, self._slot_count, len(self._kept), link
        self._instructions.append(line)
        self._inputs.append(inputs)
        self._kept += arrays

    def _add_operator(self, step: dict[str, Any], inputs: Integers, width: int) -> None:
        name, params = step["op"], step["params"]
        if name == "dense" and (singles := _in_single_precision(params["weights"])) is not None:
            self._add(Kind.DENSE_OF_SINGLES, inputs, Link[params["link"]], params["bias"], singles)
        elif name in _ARRAYS:
            kind, *names = _ARRAYS[name]
            self._add(kind, inputs, Link[params["link"]], *(params[each] for each in names))
        elif name == "mean":
            self._add(Kind.MEAN, inputs, len(step["inputs"]))
        elif params.get("shape") in RADIAL_SHAPES and len(params["segments"]) == 2:
            references, gamma = params["references"], np.array([params["gamma"]], np.float64)
            norms, shape = np.einsum("ij,ij->j", references, references), params["shape"]
            arrays = references, norms, gamma, params["coefficients"]
            self._add(Kind.SIMILARITIES, inputs, RADIAL_SHAPES[shape], *arrays)
        else:
            definition = definition_of(step)
            result = slice(self._slot_count, self._slot_count + width)
            call = definition.make(**params), definition.reads_texts, inputs, result
            self._calls.append((len(self._instructions), call))

    def _add_steps(
        self,
        inputs: Integers,
        needed: Mask,
        steps: Integers,
        constants: Matrix,
        tables: Matrix,
        outputs: Integers,
    ) -> Integers:
        """Add those steps of a `features` operator that are needed and new."""
        slots, lines, added, own_tables, stop = inputs.tolist(), [], [], [tables[:0]], 0
        for at, (kind, x, y, start, end) in enumerate(steps.tolist()):
            if not needed[len(inputs) + at]:
                slots.append(0)
                continue
            operands = kind, slots[x], slots[y if kind in READS_TWO_SLOTS else x]
            key = operands, constants[at].tobytes(), tables[start:end].tobytes()
            if key not in self._shared:
                self._shared[key] = self._slot_count + len(lines)
                lines.append((*operands, stop, stop := stop + end - start))
                own_tables.append(tables[start:end])
                added.append(at)
            slots.append(self._shared[key])
        if lines:
            arrays = np.array(lines, np.int64), constants[added], np.concatenate(own_tables)
            self._add(Kind.STEPS, inputs[:0], 0, *arrays)
            self._slot_count += len(lines)
        return np.array(slots)[outputs]


_ARRAYS: dict[str, tuple[Any, ...]] = {
    "dense": (Kind.DENSE, "bias", "weights"),
    "trees": (Kind.TREES, "bias", "nodes", "roots", "values", "outputs", "categorical"),
    "symmetric_trees": (Kind.SYMMETRIC_TREES, "bias", "features", "thresholds", "values"),
}


def _in_single_precision(weights: Matrix) -> NDArray[np.float32] | None:
    """Halve what a row has to read, if that loses nothing, as with a network's weights."""
    with np.errstate(over="ignore"):
        singles = weights.astype(np.float32)
    return singles if (singles == weights).all() else None


def slot_count(graph: Graph, widths: Sequence[int]) -> int:
    """Return an upper bound on the slots that a plan fills and reads, and on its tables' size."""
    features = [step["params"] for step in graph if step["op"] == "features"]
    tables = sum(np.diff(each["steps"][:, 3:]).sum() for each in features)
    read = sum(widths[at] for step in graph for at in step["inputs"])
    return int(sum(len(each["steps"]) for each in features) + (sum(widths) + read + tables) // 16)


def _needed_columns(graph: Graph, widths: Sequence[int], results: Sequence[int]) -> list[Mask]:
    """Mark for each step what the results depend on: its slots if it has any, else its inputs."""
    needed, by_step = [np.full(width, at in results) for at, width in enumerate(widths)], []
    for step, wanted in zip(reversed(graph), needed[:0:-1], strict=True):
        params, read = step["params"], np.zeros(sum(widths[at] for at in step["inputs"]), bool)
        if step["op"] == "features":
            read = _needed_slots(len(read), params["steps"], params["outputs"][wanted])
        elif step["op"] == "join":
            read = wanted
        elif step["op"] == "symmetric_trees":
            read[params["features"]] = True
        elif step["op"] == "trees":
            for start in range(0, len(params["nodes"]), _NODES_AT_ONCE):
                slots = params["nodes"][start : start + _NODES_AT_ONCE, 1].astype(np.uint32)
                read[(slots[slots > 0] - 1) // 2] = True
        else:
            read[:] = True
        start = 0
        for at in step["inputs"]:
            needed[at] |= read[start : (start := start + widths[at])]
        by_step.append(read)
    return by_step[::-1]


def _needed_slots(width: int, steps: Integers, outputs: Integers) -> Mask:
    needed = np.zeros(width + len(steps), bool)
    needed[outputs] = True
    for slot, (kind, x, y) in reversed(list(enumerate(steps[:, :3].tolist(), width))):
        if needed[slot]:
            needed[x] = needed[y if kind in READS_TWO_SLOTS else x] = True
    return needed
