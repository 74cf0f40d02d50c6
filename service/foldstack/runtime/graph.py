"""Graphs of operators: building one, writing it as plain data, and checking and running it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldstack.arrays import Matrix, Texts
from foldstack.errors import NewerFormat, quoted
from foldstack.runtime.checks import Budget, InvalidGraph, Operands, require
from foldstack.runtime.operators import OPERATORS, Definition

Graph = list[dict[str, Any]]
"""Steps in order. Their `inputs` count the graph's own inputs first, then each step's result."""

HIGHEST_VERSION = 9999
"""It is higher than any release will reach, and short enough to repeat in a message."""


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


def _definition(operator: str, version: int) -> Definition:
    if (definition := OPERATORS.get((operator, version))) is None:
        raise NewerFormat.of(f"Version {version} of the operator {quoted(operator)}")
    return definition


def holds_rows(graph: Graph) -> bool:
    return any(_definition(step["op"], step["version"]).holds_rows for step in graph)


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
    return widths[-1]


def _check_operator(step: Any) -> Definition:
    require(type(step) is dict, "it must be an object")
    operator, version = step.get("op"), step.get("version")
    require(type(operator) is str, "`op` must be a string")
    require(
        type(version) is int and 1 <= version <= HIGHEST_VERSION,
        f"`version` must be an integer from 1 to {HIGHEST_VERSION}",
    )
    return _definition(operator, version)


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
        self._steps = []
        for step in graph:
            definition, sources = _definition(step["op"], step["version"]), step["inputs"]
            only = sources[0] if len(sources) == 1 else None
            self._steps.append(
                (definition.make(**step["params"]), only, sources, definition.reads_texts)
            )

    def __call__(self, *inputs: Matrix, texts: Texts | None = None) -> Matrix:
        values = list(inputs)
        for operator, only, sources, reads_texts in self._steps:
            if only is None:
                values.append(operator(*[values[at] for at in sources]))
            elif reads_texts:
                values.append(operator(values[only], texts))
            else:
                values.append(operator(values[only]))
        return values[-1]

    def in_blocks(self, rows: Matrix, texts: Texts | None = None, height: int = 4096) -> Matrix:
        """Run on blocks of rows, so that the intermediate values stay small."""
        starts = range(0, max(len(rows), 1), height)
        return np.concatenate([self(rows[start : start + height], texts=texts) for start in starts])
