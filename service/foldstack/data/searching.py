"""Counting the cells of a column that answer some questions, in flat memory."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from foldstack.arrays import Mask
from foldstack.data.cells import Cells
from foldstack.data.table import Table

K = TypeVar("K")


@dataclass
class Found:
    count: int = 0
    example: str = ""
    """The first of them."""
    row: int = 0
    """Its row, from 1."""

    def __bool__(self) -> bool:
        return self.count > 0


def search(table: Table, name: str, ask: Callable[[Cells], Mapping[K, Mask]]) -> dict[K, Found]:
    """`ask` marks spellings under each key. It is called for each piece of the column."""
    found: dict[K, Found] = defaultdict(Found)
    first_row = 1
    for cells in table.pieces(name):
        for key, chosen in ask(cells).items():
            if not chosen.any():
                continue
            if not (own := found[key]):
                first = int(chosen.argmax())
                own.example = cells.distinct[first].as_py()
                own.row = first_row + int((cells.index == first).argmax())
            own.count += int(cells.counts @ chosen)
        first_row += len(cells.index)
    return found


def has_match(table: Table, name: str, pattern: str) -> bool:
    return any(cells.matching(pattern).any() for cells in table.pieces(name))
