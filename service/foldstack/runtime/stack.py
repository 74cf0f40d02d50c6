"""Running a stored stack: the level-0 members, then the head that combines them."""

from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from foldstack.arrays import Integers, Matrix
from foldstack.runtime.graph import Program

ROWS_FOR_THREADS = 64
_BLOCK_ROWS = 1024


class Scores(NamedTuple):
    probabilities: Matrix
    members: list[Matrix]

    def rows(self, chosen: slice) -> "Scores":
        return Scores(self.probabilities[chosen], [each[chosen] for each in self.members])


class Stack:
    def __init__(self, stored: dict[str, Any]) -> None:
        self.member_names: list[str] = [member["name"] for member in stored["members"]]
        self.members = [Program(member["graph"]) for member in stored["members"]]
        self.head = Program(stored["head"])
        self._decision = stored["decision"]

    def score(self, rows: Matrix, pool: Executor | None = None) -> Scores:
        """With a pool and enough rows, each (member, block of rows) is a task of its own."""
        if len(rows) < ROWS_FOR_THREADS:
            outputs = [member(rows) for member in self.members]
            return Scores(self.head(rows, *outputs), outputs)
        blocks = [rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS)]
        tasks = [(member, block) for block in blocks for member in self.members]
        results = iter((pool.map if pool else map)(lambda task: task[0](task[1]), tasks))
        by_block = []
        for block in blocks:
            outputs = [next(results) for _ in self.members]
            by_block.append([self.head(block, *outputs), *outputs])
        probabilities, *members = map(np.concatenate, zip(*by_block, strict=True))
        return Scores(probabilities, members)

    def decide(self, probabilities: Matrix) -> Integers:
        return decide(probabilities, self._decision)


def decide(probabilities: Matrix, decision: dict[str, Any] | None) -> Integers:
    """The class of each row: the likeliest, unless a threshold was tuned."""
    if decision is None:
        return probabilities.argmax(axis=1)
    positive = decision["positive"]
    return np.where(probabilities[:, positive] > decision["threshold"], positive, 1 - positive)
