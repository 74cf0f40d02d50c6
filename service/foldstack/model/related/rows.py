"""The rows that features are computed from, whether a table or a request holds them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from foldstack.arrays import Integers, Vector
from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.category import folded
from foldstack.data.columns.encoder import Encoder, Faults
from foldstack.data.names import match_names
from foldstack.data.parsing.values import canonical, cell_text, flattened
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.schemas.base import Notice, Row


class Labels(NamedTuple):
    codes: Integers
    """Each row's position in `values`, or -1 for a missing value."""
    values: list[str]

    @classmethod
    def of(cls, texts: Iterable[str], index: Integers | slice = slice(None)) -> "Labels":
        """Number canonical texts. `index` has each row's position among them."""
        places = {"": -1}
        codes = [places.setdefault(text, len(places) - 1) for text in texts]
        narrowest = np.min_scalar_type(-len(places) - 1)  # A long column then fits in the cache.
        return cls(np.array(codes, narrowest)[index], list(places)[1:])

    def take(self, rows: Integers) -> "Labels":
        return Labels(taken(self.codes, rows, -1), self.values)


def taken(values: Any, rows: Integers, otherwise: float) -> Any:
    """Return the values at these positions, of which -1 stands for no row."""
    return np.append(values, np.array(otherwise, values.dtype))[rows]


def loosely(label: str) -> str:
    """Return what labels share if they differ only in case, spacing or leading zeros."""
    return label.lstrip("0") or "0" if label.isdigit() else folded(label)


class Rows(ABC):
    """A table's columns. Each read takes the positions of the rows that are wanted, each once."""

    def __init__(self, name: str, count: int, names: Sequence[str]) -> None:
        self.name, self.count, self.names = name, count, names
        self.every_row: Integers = np.arange(count, dtype=np.min_scalar_type(-count - 1))
        self.owners: Integers | None = None
        """The main row that brought each row along, if rows came that way."""
        self.warnings: list[Notice] = []

    @abstractmethod
    def numbers(self, kind: ColumnKind, rows: Integers) -> Vector: ...

    @abstractmethod
    def labels(self, kind: ColumnKind, rows: Integers) -> Labels: ...

    def spelling(self, column: str) -> str | None:
        return match_names([column], self.names, [column]).get(column)

    def lacks(self, column: str) -> InvalidInput:
        subject = f"The related table {quoted(self.name)}" if self.name else "The main table"
        return InvalidInput(
            f"{subject} lacks the column {quoted(column)}, which the model needs. It has "
            f"{listed(self.names)}."
        )

    def warn(self, warnings: Iterable[Notice]) -> None:
        self.warnings += (about(self.name, each) for each in warnings)


def about(table: str, warning: Notice) -> Notice:
    """Say which related table a warning is about."""
    if not table:
        return warning
    message = f"Related table {quoted(table)}: {warning.message}"
    column = warning.column and f"{table}.{warning.column}"
    return warning.model_copy(update={"message": message, "column": column})


class JsonRows(Rows):
    """As with the rows to predict, a key that an object lacks is a missing value."""

    def __init__(self, name: str, records: Sequence[Row], owners: Integers) -> None:
        super().__init__(name, len(records), list(set().union(*records)))
        self._records, self.owners = records, owners

    def numbers(self, kind: ColumnKind, rows: Integers) -> Vector:
        name, faults = kind.column.name, Faults(strict=False)
        records = [{name: cell} for cell in self._cells(name, rows)]
        numbers = Encoder([kind.column]).encode_block(records, 0, faults).matrix[:, 0]
        self.warn(faults.warnings())
        return numbers

    def labels(self, kind: ColumnKind, rows: Integers) -> Labels:
        cells, form = self._cells(kind.column.name, rows), kind.column_format
        texts = (cell_text(cell).strip() for cell in cells)
        if form:
            texts = (
                form.standard(t, type(c) is not str) for t, c in zip(texts, cells, strict=True)
            )
        codes, written = Labels.of(texts)
        return Labels.of(map(canonical, [*written, ""]), codes)

    def _cells(self, column: str, rows: Integers) -> list[Any]:
        records = [self._records[at] for at in rows.tolist()]
        try:
            return [record[column] for record in records]
        except KeyError:
            records = list(map(flattened, records)) if "." in column else records
        keys = [key for key in set().union(*records) if match_names([column], [key], [column])]
        if not keys and self.name:
            message = f"The key {quoted(column)} is absent, so it counts as unknown."
            self.warn([Notice(code="absent_key", message=message, column=column, count=len(rows))])
        keys.sort(key=lambda key: (key != column, key))
        return [next((record[key] for key in keys if key in record), None) for record in records]


def refuse_faults(warnings: Iterable[Notice]) -> None:
    for warning in warnings:
        if warning.code.startswith(("not_a_", "absent_key")):
            raise InvalidInput(f"{warning.message} To get only a warning, turn off `strict`.")
