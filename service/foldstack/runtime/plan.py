"""Compiling a graph into a plan, which answers a few rows in one call.

Each number that a row needs gets a slot. A preprocessing step that several folds or members have
gets one slot for all of them, and one whose result nothing reads gets none.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Mask, Matrix, Texts
from foldstack.runtime import forest
from foldstack.runtime.distances import RADIAL_SHAPES
from foldstack.runtime.features import READS_TWO_SLOTS, needed_slots
from foldstack.runtime.graph import Graph, definition_of
from foldstack.runtime.instructions import Kind, gathered, run
from foldstack.runtime.links import Link
from foldstack.runtime.operators import Operator

_MOST_STEPS, _MOST_NUMBERS = 1 << 17, 1 << 22
_NODES_AT_ONCE = 1 << 20


class Plan:
    def __init__(
        self, graph: Graph, operators: list[Operator], widths: Sequence[int], results: Sequence[int]
    ) -> None:
        """`widths` are those of the one input and of each step. `results` are positions in them."""
        self._width = self._slot_count = widths[0]
        self._shared: dict[tuple[Any, ...], int] = {}
        self._kept: list[NDArray[Any]] = []
        self._inputs: list[Integers] = []
        self._input_count = 0
        self._instructions: list[tuple[int, ...]] = []
        self._calls: list[tuple[int, Any]] = []

        values, needed = {0: np.arange(widths[0])}, _needed_columns(graph, widths, results)
        for are_trees, positions in _turns(graph):
            if are_trees:
                steps = [graph[at - 1] for at in positions]
                linked = self._add_forest(steps, [values[each["inputs"][0]] for each in steps])
                values.update(zip(positions, linked, strict=True))
                continue
            for at in positions:
                step = graph[at - 1]
                slots = np.concatenate([values[source] for source in step["inputs"]])
                if step["op"] == "features":
                    slots = self._add_steps(slots, needed[at - 1], **step["params"])
                elif step["op"] != "join":
                    self._add_operator(step, operators[at - 1], slots, widths[at])
                    slots = self._taken(widths[at])
                values[at] = slots
        self._results = np.concatenate([values[at] for at in results])

        table = np.array(self._instructions, np.int64).reshape(-1, 6)
        *parts, self._last = np.split(table, [position for position, _ in self._calls])
        self._stages: list[tuple[Any, ...]] = [
            (part, *call) for part, (_, call) in zip(parts, self._calls, strict=True)
        ]
        lines = [(each.ctypes.data, *(*each.shape, 0, 0)[:3], each.itemsize) for each in self._kept]
        inputs = np.concatenate([np.empty(0, np.int64), *self._inputs])
        self._tables = inputs, np.array(lines, np.int64).reshape(-1, 5)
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
        self._kept += map(np.ascontiguousarray, arrays)

    def _taken(self, count: int) -> Integers:
        self._slot_count += count
        return np.arange(self._slot_count - count, self._slot_count)

    def _add_forest(self, steps: Graph, inputs: list[Integers]) -> list[Integers]:
        every = [step["params"] for step in steps]
        firsts = np.cumsum([self._slot_count, *(len(params["bias"]) for params in every)])
        arrays = forest.merged(list(map(forest.Part, every, inputs, firsts)))
        self._add(Kind.FOREST, inputs[0][:0], firsts[-1] - firsts[0], *arrays)
        results = []
        for params, sums in [(params, self._taken(len(params["bias"]))) for params in every]:
            self._add(Kind.LINK, sums, link := Link[params["link"]], params["bias"])
            results.append(self._taken(2 if link == Link.logistic else len(sums)))
        return results

    def _add_operator(
        self, step: dict[str, Any], operator: Operator, inputs: Integers, width: int
    ) -> None:
        name, params = step["op"], step["params"]
        if name == "dense":
            weights = _narrowed(params["weights"])
            self._add(Kind.DENSE, inputs, Link[params["link"]], params["bias"], weights)
        elif name == "symmetric_trees":
            own = (params[each] for each in ("bias", "features", "thresholds", "values"))
            self._add(Kind.SYMMETRIC_TREES, inputs, Link[params["link"]], *own)
        elif name == "mean":
            self._add(Kind.MEAN, inputs, len(step["inputs"]))
        elif params.get("shape") in RADIAL_SHAPES and len(params["segments"]) == 2:
            references, gamma = params["references"], np.array([params["gamma"]], np.float64)
            norms, shape = np.einsum("ij,ij->j", references, references), params["shape"]
            arrays = _narrowed(references), norms, gamma, params["coefficients"]
            self._add(Kind.SIMILARITIES, inputs, RADIAL_SHAPES[shape], *arrays)
        else:
            result = slice(self._slot_count, self._slot_count + width)
            call = operator, definition_of(step).reads_texts, inputs, result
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
        lines: list[tuple[int, ...]] = []
        slots, added, own_tables, stop = inputs.tolist(), [], [tables[:0]], 0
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


def _turns(graph: Graph) -> Iterator[tuple[bool, list[int]]]:
    """Order the steps' positions so that trees come together, and say which runs are forests."""
    turns, room = [0], forest.MOST_NODES
    for step in graph:
        joins = step["op"] == "trees" and forest.size_of(step["params"]) <= room
        room -= forest.size_of(step["params"]) if joins else 0
        latest = max(turns[at] for at in step["inputs"])
        turns.append(latest + latest % 2 + joins)  # Forests have the odd turns.
    ordered = sorted(range(1, len(turns)), key=turns.__getitem__)
    return ((turn % 2 == 1, list(own)) for turn, own in groupby(ordered, turns.__getitem__))


def _narrowed(weights: Matrix) -> NDArray[Any]:
    """Halve what a row has to read, if that loses nothing, as with a network's weights."""
    if weights.size > _MOST_NUMBERS:
        return weights
    with np.errstate(over="ignore"):
        singles = weights.astype(np.float32)
    return singles if (singles == weights).all() else weights


def is_worth_a_plan(graph: Graph, widths: Sequence[int]) -> bool:
    """Rule out a huge graph, which spends its time in arithmetic and is slow to compile."""
    steps = [step["params"]["steps"] for step in graph if step["op"] == "features"]
    numbers = sum((each[:, 4] - each[:, 3]).sum() for each in steps)
    numbers += 8 * sum(widths) + sum(widths[at] for step in graph for at in step["inputs"])
    return len(graph) + sum(map(len, steps)) <= _MOST_STEPS and numbers <= _MOST_NUMBERS


def _needed_columns(graph: Graph, widths: Sequence[int], results: Sequence[int]) -> list[Mask]:
    """Mark for each step what the results depend on: its slots if it has any, else its inputs."""
    needed, by_step = [np.full(width, at in results) for at, width in enumerate(widths)], []
    for step, wanted in zip(reversed(graph), needed[:0:-1], strict=True):
        params, read = step["params"], np.zeros(sum(widths[at] for at in step["inputs"]), bool)
        if step["op"] == "features":
            read = needed_slots(len(read), params["steps"].tolist(), params["outputs"][wanted])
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
