"""Running a stored stack: the level-0 members, then the upper layers that combine them."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foldstack.arrays import Encoded, Matrix
from foldstack.cancellation import checkpoint
from foldstack.runtime.graph import Graph, Program

ROWS_FOR_THREADS = 64
_BLOCK_ROWS = 1024


class Scores(NamedTuple):
    outputs: Matrix
    members: list[Matrix]
    rows: Matrix


@dataclass(frozen=True)
class StackGraphs:
    members: dict[str, Graph]
    """Each member's graph takes the encoded table as its input."""
    upper: Graph
    """Its inputs are the encoded table and then each member's outputs."""

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "StackGraphs":
        return cls({member["name"]: member["graph"] for member in plain["members"]}, plain["head"])

    def plain(self) -> dict[str, Any]:
        """Return the graphs as files hold them."""
        members = [{"name": name, "graph": graph} for name, graph in self.members.items()]
        return {"members": members, "head": self.upper}


class Stack:
    def __init__(self, graphs: StackGraphs) -> None:
        self.graphs = graphs
        self.member_names = list(graphs.members)
        self.members = [Program(graph) for graph in graphs.members.values()]
        self.upper = Program(graphs.upper)

    def score(self, encoded: Encoded, pool: Executor | None = None) -> Scores:
        """Score the rows. Given a pool and enough rows, members and blocks run in parallel."""
        rows, texts = encoded
        if len(rows) < ROWS_FOR_THREADS:
            outputs = [member(rows, texts=texts) for member in self.members]
            return Scores(self.upper(rows, *outputs, texts=texts), outputs, rows)
        blocks = [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]
        tasks = [(member, block) for block in blocks for member in self.members]
        results = iter(
            (pool.map if pool else map)(lambda task: task[0](task[1], texts=texts), tasks)
        )
        by_block = []
        for block in blocks:
            checkpoint()
            outputs = [next(results) for _ in self.members]
            by_block.append([self.upper(block, *outputs, texts=texts), *outputs])
        combined, *members = map(np.concatenate, zip(*by_block, strict=True))
        return Scores(combined, members, rows)


def map_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """Copy plain data, applying `change` to each array. Refuse anything that is not plain."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return change(value)
    if type(value) is dict:
        return {key: map_arrays(item, change) for key, item in value.items()}
    if type(value) is list:
        return [map_arrays(item, change) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    raise TypeError(f"A stored model cannot hold a {type(value).__name__}")
