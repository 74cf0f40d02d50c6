"""Graphs of operators: building one, writing it as plain data, and checking and running it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldstack.arrays import Matrix, Texts
from foldstack.errors import NewerFormat, quoted
from foldstack.runtime.checks import MOST_NUMBERS_PER_ROW, Budget, InvalidGraph, Operands, require
from foldstack.runtime.operators import OPERATORS, Definition

Graph = list[dict[str, Any]]
"""Steps in order. Their `inputs` count the graph's own inputs first, then each step's result."""

HIGHEST_VERSION = 9999
"""It is higher than any release will reach, and short enough to repeat in a message."""
_NUMBERS_AT_ONCE = 1 << 24
_BYTES_OF_A_STEP, _BYTES_OF_AN_ARRAY = 1000, 200


@dataclass(frozen=True, eq=False)
class Node:
    """A value in a graph under construction. One with no operator is an input of the graph."""

    operator: str | None = None
    inputs: Sequence["Node"] = ()
    params: dict[str, Any] = field(default_factory=dict)

    def then(self, operator: str, **params: Any) -> "Node":
        return Node(operator, [self], params)

    def dense(self, weights: Any, bias: Any = 0.0, link: str = "identity") -> "Node":
        weights = np.asarray(weights, np.float64)
        return self.then(
            "dense", weights=weights, bias=np.zeros(weights.shape[1]) + bias, link=link
        )


def merge(operator: str, nodes: Sequence[Node]) -> Node:
    return nodes[0] if len(nodes) == 1 else Node(operator, nodes)


def flatten(output: Node, inputs: Sequence[Node]) -> Graph:
    graph: Graph = []
    positions = {node: position for position, node in enumerate(inputs)}

    def place(node: Node) -> int:
        if node not in positions:
            sources = [place(source) for source in node.inputs]
            params = {name: _plain(value) for name, value in node.params.items()}
            positions[node] = len(inputs) + len(graph)
            graph.append({"op": node.operator, "version": 1, "inputs": sources, "params": params})
        return positions[node]

    place(output)
    return graph


def splice(graph: Graph, inputs: Sequence[Node]) -> Node:
    """Append a finished graph to one under construction, and return its output."""
    nodes = list(inputs)
    for step in graph:
        nodes.append(Node(step["op"], [nodes[at] for at in step["inputs"]], step["params"]))
    return nodes[-1]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    return value.item() if isinstance(value, np.generic) else value


def definition_of(step: dict[str, Any]) -> Definition:
    operator, version = step["op"], step["version"]
    if (definition := OPERATORS.get((operator, version))) is None:
        raise NewerFormat.of(f"Version {version} of the operator {quoted(operator)}")
    return definition


def holds_rows(graph: Graph) -> bool:
    return any(definition_of(step).holds_rows for step in graph)


def bytes_in_memory(graph: Graph) -> int:
    """Estimate what a checked graph takes once it has run, with what its operators prepare."""
    size = 0
    for step in graph:
        arrays = [each for each in step["params"].values() if isinstance(each, np.ndarray)]
        size += _BYTES_OF_A_STEP + sum(_BYTES_OF_AN_ARRAY + each.nbytes for each in arrays)
        size += definition_of(step).prepared_bytes(step["params"])
    return size


def _last_uses(graph: Graph) -> list[list[int]]:
    """Return for each step the values that no later step reads."""
    spent: list[list[int]] = [[] for _ in graph]
    last = {at: position for position, step in enumerate(graph) for at in step["inputs"]}
    for at, position in last.items():
        spent[position].append(at)
    return spent


def _peak_width(last_uses: list[list[int]], widths: list[int]) -> int:
    """Return the most columns that a run holds at once, given those of its inputs and results."""
    inputs = len(widths) - len(last_uses)
    held = peak = sum(widths[:inputs])
    for width, spent in zip(widths[inputs:], last_uses, strict=True):
        peak = max(peak, held := held + width)
        held -= sum(widths[at] for at in spent)
    return peak


def check_graph(graph: object, input_widths: Sequence[int]) -> int:
    """Check that the graph is safe to run on any rows of these widths. Return its output's width.

    Otherwise raises `InvalidGraph`, or `NewerFormat` for an operator that this release lacks.
    """
    if type(graph) is not list or not graph:
        raise InvalidGraph("A graph must be a list of one or more steps.")
    require(all(width > 0 for width in input_widths), "Each input of a graph needs a column.")
    widths, budget = list(input_widths), Budget(input_widths)
    for position, step in enumerate(graph):
        subject = f"Step {position}"
        try:
            definition = _check_operator(step)
            subject += f" ({step['op']})"
            operands = _check_operands(step, widths)
            widths.append(definition.check(operands))
            operands.require_all_read()
            budget.charge(operands, widths[-1])
        except InvalidGraph as fault:
            raise InvalidGraph(f"{subject}: {fault}.") from None
    require(
        _peak_width(_last_uses(graph), widths) <= MOST_NUMBERS_PER_ROW,
        "A graph needs too much memory for one row.",
    )
    return widths[-1]


def _check_operator(step: Any) -> Definition:
    require(type(step) is dict, "it must be an object")
    operator, version = step.get("op"), step.get("version")
    require(type(operator) is str, "`op` must be a string")
    require(
        type(version) is int and 1 <= version <= HIGHEST_VERSION,
        f"`version` must be an integer from 1 to {HIGHEST_VERSION}",
    )
    return definition_of(step)


def _check_operands(step: dict[Any, Any], widths: Sequence[int]) -> Operands:
    require(
        step.keys() == {"op", "version", "inputs", "params"},
        "it must have exactly `op`, `version`, `inputs` and `params`",
    )
    sources, params = step["inputs"], step["params"]
    require(type(sources) is list and len(sources) > 0, "`inputs` must be a list of one or more")
    require(
        all(type(at) is int and 0 <= at < len(widths) for at in sources),
        f"`inputs` must hold positions from 0 to {len(widths) - 1}",
    )
    require(type(params) is dict, "`params` must be an object")
    return Operands([widths[at] for at in sources], params)


class Program:
    """A graph, ready to run. Nothing is checked: one from outside must pass `check_graph` first."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self._steps, self._last_uses = graph, [], _last_uses(graph)
        for step, spent in zip(graph, self._last_uses, strict=True):
            definition, sources = definition_of(step), step["inputs"]
            only = sources[0] if len(sources) == 1 else None
            self._steps.append(
                (definition.make(**step["params"]), only, sources, definition.reads_texts, spent)
            )
        self.operators, self._most_rows = [step[0] for step in self._steps], 0

    def __call__(self, *inputs: Matrix, texts: Texts | None = None) -> Matrix:
        """Run on as many rows at a time as fit in a fixed room, however wide the results are."""
        if (count := len(inputs[0])) * MOST_NUMBERS_PER_ROW <= _NUMBERS_AT_ONCE:
            return self._run(inputs, texts)
        if not self._most_rows:
            widths = self.widths(*inputs, texts=texts)
            self._most_rows = max(
                1, _NUMBERS_AT_ONCE // (_peak_width(self._last_uses, widths) or 1)
            )
        if count <= (height := self._most_rows) or not self._steps:
            return self._run(inputs, texts)
        for start in range(0, count, height):
            block = self._run([each[start : start + height] for each in inputs], texts)
            if not start:
                result = np.empty((count, block.shape[1]), block.dtype)
            result[start : start + height] = block
        return result

    def widths(self, *inputs: Matrix, texts: Texts | None = None) -> list[int]:
        """Return the widths of the inputs and of each step's result, by running one row."""
        widths = [each.shape[1] for each in inputs]
        self._run([each[:1] for each in inputs], texts, widths)
        return widths

    def _run(
        self, inputs: Sequence[Matrix], texts: Texts | None, widths: list[int] | None = None
    ) -> Matrix:
        """Add the width of each result to `widths`, if that is given."""
        values: list[Any] = list(inputs)
        for operator, only, sources, reads_texts, spent in self._steps:
            if only is None:
                values.append(operator(*[values[at] for at in sources]))
            elif reads_texts:
                values.append(operator(values[only], texts))
            else:
                values.append(operator(values[only]))
            for at in spent:
                values[at] = None
            if widths:
                widths.append(values[-1].shape[1])
        return values[-1]

    def in_blocks(self, rows: Matrix, texts: Texts | None = None, height: int = 4096) -> Matrix:
        """Run on blocks of rows, so that the intermediate values stay small."""
        starts = range(0, max(len(rows), 1), height)
        return np.concatenate([self(rows[start : start + height], texts=texts) for start in starts])
