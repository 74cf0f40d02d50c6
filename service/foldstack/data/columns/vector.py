"""Cells that each hold equally many numbers, such as an embedding or `144/89`."""

import re
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from foldstack.anonymity import blurred
from foldstack.arrays import Matrix, Texts
from foldstack.data.columns.base import Line, Profile, Quantity
from foldstack.data.columns.number import Number
from foldstack.data.parsing.values import LARGEST_NUMBER, NUMBER_PATTERN
from foldstack.schemas.models import LONGEST_VECTOR, ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

_ITEM = f"(?:{NUMBER_PATTERN}|nan|null|none)"
_BETWEEN = r"\s*[,;|/]\s*|\s+"
_VECTOR = rf"(?i)^[\[({{]?\s*{_ITEM}(?:(?:{_BETWEEN}){_ITEM})+\s*[\])}}]?$"
# Telephone numbers and codes are written in groups too.
_GROUPS_OF_A_CODE = r"^\+?[0-9 ]+$|(?:^|[^0-9.eE+-])0[0-9]"
_FEWEST_VALUES, _SAMPLE = 11, 500


class Vector(Quantity):
    name = "vector"

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self.inputs = Number.inputs * (size := self.reading.size or 1)
        self.hint = f"A list of {size} numbers."
        self.fault = "not_a_vector", f"is not a list of {size} numbers"

    @classmethod
    def parsed(cls, cells: "Cells") -> Matrix:
        """Number the distinct values that are vectors of the usual size."""
        sizes = cells.parsed(cells.matching(_VECTOR), lambda text: len(_items(text)))
        return np.where(sizes == _usual_size(cells), np.arange(len(sizes)), np.nan)

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        vectors = cells.matching(_VECTOR)
        if vectors.sum() < max(_FEWEST_VALUES, cells.filled.sum() / 2):
            return False
        are_codes = cells.matching(_GROUPS_OF_A_CODE)[vectors].mean() > 0.05
        return not are_codes and super().recognises(cells)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        return cls.profile_of(name, cells, cls.parsed(cells), size=_usual_size(cells))

    def encode_cell(self, text: str) -> Line | None:
        try:
            numbers = [np.nan if each[:1] in "nN" else float(each) for each in _items(text)]
        except ValueError:
            return None
        if len(numbers) != len(self.inputs) or any(abs(n) > LARGEST_NUMBER for n in numbers):
            return None
        return numbers

    def usual_spelling(self, line: Line) -> str:
        return "" if np.isnan(line).all() else f"[{', '.join(map(str, line))}]"

    def example(self, lines: Matrix, texts: Texts) -> str:
        medians = (np.ma.median(np.ma.masked_invalid(blurred(each))) for each in lines.T)
        return self.usual_spelling([float(f"{np.ma.filled(each, 0):.4g}") for each in medians])


def _items(text: str) -> list[str]:
    return re.sub("[,;|/]", " ", text.strip("[](){}")).split()


def _usual_size(cells: "Cells") -> int | None:
    sizes = Counter(len(_items(text)) for text in cells.sample(_SAMPLE))
    return next((size for size, _ in sizes.most_common(1) if 0 < size <= LONGEST_VECTOR), None)
