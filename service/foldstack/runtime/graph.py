"""Graphs of operators: building one, writing it as plain data, and running that data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foldstack.arrays import Matrix
from foldstack.errors import NewerFormat
from foldstack.runtime.operators import OPERATORS

Graph = list[dict[str, Any]]
"""Steps in order. Their `inputs` count the graph's own inputs first, then each step's result."""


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
    """Continue a graph under construction with a finished one."""
    nodes = list(inputs)
    for step in graph:
        nodes.append(Node(step["op"], [nodes[at] for at in step["inputs"]], step["params"]))
    return nodes[-1]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return np.ascontiguousarray(value)
    return value.item() if isinstance(value, np.generic) else value


class Program:
    """A graph, ready to run."""

    def __init__(self, graph: Graph) -> None:
        self._steps = []
        for step in graph:
            if (make := OPERATORS.get((step["op"], step["version"]))) is None:
                raise NewerFormat(
                    f"The model needs version {step['version']} of the operator {step['op']!r}, "
                    "which came with a newer release. Upgrade Foldstack."
                )
            sources = step["inputs"]
            only = sources[0] if len(sources) == 1 else None
            self._steps.append((make(**step["params"]), only, sources))

    def __call__(self, *inputs: Matrix) -> Matrix:
        values = list(inputs)
        for operator, only, sources in self._steps:
            if only is None:
                values.append(operator(*[values[at] for at in sources]))
            else:
                values.append(operator(values[only]))
        return values[-1]

    def in_blocks(self, rows: Matrix, height: int = 4096) -> Matrix:
        """Run on any number of rows while the values in between stay small."""
        starts = range(0, max(len(rows), 1), height)
        return np.concatenate([self(rows[start : start + height]) for start in starts])
