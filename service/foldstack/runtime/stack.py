"""Running a stored stack: the level-0 members, then the upper layers that combine them."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from foldstack.arrays import Encoded, Mask, Matrix
from foldstack.cancellation import checkpoint
from foldstack.runtime.graph import Graph, Node, Program, bytes_in_memory, flatten, splice
from foldstack.runtime.plan import Plan, is_worth_a_plan

ROWS_FOR_THREADS = 64
_ROWS_FOR_A_PLAN, _BLOCK_ROWS = 32, 1024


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
    known: Graph | None = None
    """A whole second stack, for rows of a known group or of the training period."""
    gate: Graph | None = None
    """It is above 0 for the rows that `known` answers. Both take the encoded table."""

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "StackGraphs":
        members = {member["name"]: member["graph"] for member in plain["members"]}
        return cls(members, plain["head"], plain.get("known"), plain.get("gate"))

    def plain(self) -> dict[str, Any]:
        """Return the graphs as files hold them."""
        members = [{"name": name, "graph": graph} for name, graph in self.members.items()]
        second = {"known": self.known, "gate": self.gate} if self.known else {}
        return {"members": members, "head": self.upper, **second}

    def bytes_in_memory(self) -> int:
        graphs = *self.members.values(), self.upper, self.known or [], self.gate or []
        return sum(map(bytes_in_memory, graphs))

    def as_one(self) -> Graph:
        """Return the members and the upper layers as one graph on the encoded table."""
        table = Node()
        members = [splice(graph, [table]) for graph in self.members.values()]
        return flatten(splice(self.upper, [table, *members]), [table])


class _Planned:
    """Programs on the table, and perhaps one on the table and their outputs, for a few rows."""

    def __init__(self, members: list[Program], upper: Program | None = None) -> None:
        self._members, self._upper = members, upper
        self._plan: Plan | None = None
        self._spans: list[Any] = []

    def __call__(self, rows: Encoded) -> list[Matrix] | None:
        """Return each program's outputs, or None if there is no plan for such rows."""
        if not (plan := self.plan_for(rows)):
            return None
        results = plan(*rows)
        return [results[span] for span in self._spans]

    def plan_for(self, rows: Encoded) -> Plan | None:
        if not 0 < len(rows.matrix) <= _ROWS_FOR_A_PLAN:
            return None
        if not self._spans:
            self._compile(rows)
        return self._plan

    def _compile(self, rows: Encoded) -> None:
        graph: Graph = []
        widths, operators, ends = [rows.matrix.shape[1]], [], list[int]()
        for program in filter(None, [*self._members, self._upper]):
            places = [0, *(ends if program is self._upper else ())]
            inputs = [np.zeros((1, widths[at])) for at in places]
            widths += program.widths(*inputs, texts=rows.texts)[len(inputs) :]
            for step in program.graph:
                graph.append(step | {"inputs": [places[at] for at in step["inputs"]]})
                places.append(len(graph))
            operators += program.operators
            ends.append(len(graph))
        if is_worth_a_plan(graph, widths):
            self._plan = Plan(graph, operators, widths, ends)
        bounds = pairwise([0, *accumulate(widths[at] for at in ends)])
        self._spans = [np.s_[:, start:stop] for start, stop in bounds]


class Stack:
    def __init__(self, graphs: StackGraphs) -> None:
        self.graphs = graphs
        self.member_names = list(graphs.members)
        self.members = [Program(graph) for graph in graphs.members.values()]
        self.upper = Program(graphs.upper)
        self._known, self._gate = Program(graphs.known or []), Program(graphs.gate or [])
        self._as_new, self._as_known = _Planned(self.members, self.upper), _Planned([self._known])

    def knows(self, rows: Encoded) -> Mask:
        """Mark the rows of a known group or of the training period, if they have a stack."""
        if not self.graphs.known:
            return np.zeros(len(rows.matrix), bool)
        return self._gate(rows.matrix, texts=rows.texts)[:, 0] > 0

    def score(self, encoded: Encoded, pool: Executor | None = None) -> Scores:
        """Score the rows. Given a pool and enough rows, members and blocks run in parallel."""
        scores = self.score_as_new(encoded, pool)
        if not self.graphs.known:
            return scores
        self._as_known.plan_for(encoded)  # So that loading compiles it, and no later request does.
        if (known := self.knows(encoded)).any():
            own = Encoded(encoded.matrix[known], encoded.texts)
            scores.outputs[known] = self.outputs_as_known(own, pool)
        return scores

    def outputs_as_known(self, encoded: Encoded, pool: Executor | None = None) -> Matrix:
        rows, run = encoded.matrix, partial(self._known, texts=encoded.texts)
        if planned := self._as_known(encoded):
            return planned[0]
        if len(rows) <= _BLOCK_ROWS:
            return run(rows)
        return np.concatenate(list((pool.map if pool else map)(run, _blocks(rows))))

    def score_as_new(self, encoded: Encoded, pool: Executor | None = None) -> Scores:
        rows, texts = encoded
        if planned := self._as_new(encoded):
            return Scores(planned.pop(), planned, rows)
        if len(rows) < ROWS_FOR_THREADS:
            outputs = [member(rows, texts=texts) for member in self.members]
            return Scores(self.upper(rows, *outputs, texts=texts), outputs, rows)
        blocks = _blocks(rows)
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


def _blocks(rows: Matrix) -> list[Matrix]:
    return [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]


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
