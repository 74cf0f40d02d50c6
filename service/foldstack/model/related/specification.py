"""What a model stores about its related tables, which is no row of theirs."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.duration import Duration
from foldstack.data.columns.number import Number
from foldstack.data.names import match_names
from foldstack.errors import InvalidInput, quoted
from foldstack.schemas.base import Shape
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.related import MOST_RELATED_TABLES, Link, RelatedTable

MAIN = ""
"""It stands for the main table among the names of the related ones."""
QUANTITIES = (Number.name, Duration.name, Datetime.name)
"""These kinds are read as numbers, and any other as labels."""
Statistic = Literal["sum", "mean", "std", "min", "max", "trend"]
OfRows = Literal["count", "share", "recency", "age", "gap"]
Aggregate = Statistic | OfRows | Literal["distinct", "missing", "latest", "largest", "value"]


class Source(NamedTuple):
    table: str
    column: str

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.table else self.column


class Window(NamedTuple):
    """The last so many days or time units, or the last so many rows, or else the whole past."""

    span: float | None = None
    rows: int | None = None


class Feature(Shape):
    """An aggregate over a table's rows of one key, or the `value` that a look-up finds."""

    name: str = ""
    table: str
    aggregate: Aggregate
    of: Source | None = None
    other: Source | None = None
    """The column that makes a row the largest, or that a sum's terms are multiplied by."""
    window: Window = Window()
    baseline: Window | None = None
    """The result is divided by that for this window."""
    where: Source | None = None
    equals: str | None = None
    """Only the rows count that have this value in `where`, or else the value of `own`."""
    own: Source | None = None
    """A column of the row itself. Without `where`, it is divided by the result."""

    @property
    def sources(self) -> list[Source]:
        return [each for each in (self.of, self.other, self.where, self.own) if each]


class Join(Link):
    exact_keys: bool = False
    """Some keys differed only in case or leading zeros, so those tell keys apart."""
    matched_share: float = Field(1, ge=0, le=1)
    """The share of the parent's keys that had a row here in training."""
    has_whole_days: bool = False
    """Its times had no clock and the cutoffs had, so it is seen only up to the cutoff's day."""
    usual_recency: float | None = Field(None, gt=0)
    """How many days or units before the cutoff its rows ended for the most active keys."""
    columns: list[ModelColumn] = []
    """How the columns are read that features use."""
    dataset_ids: list[str] = []


class Relations(Shape):
    cutoff: str | None = None
    """The main table's time column. A row sees only the related rows from before that time."""
    columns: list[ModelColumn] = []
    """How the main table's columns are read that features use."""
    tables: list[Join] = Field(max_length=MOST_RELATED_TABLES)
    """Each comes after its parent."""
    features: list[Feature] = []

    @property
    def has_dates(self) -> bool:
        """Whether the times are dates, and not plain numbers."""
        return bool(self.cutoff and self.reading(Source(MAIN, self.cutoff)).kind == Datetime.name)

    @property
    def main_keys(self) -> dict[str, bool]:
        """The main table's key columns, and whether each has a table with many rows."""
        direct = sorted((j for j in self.tables if not j.parent), key=lambda j: not j.is_lookup)
        return {key: not join.is_lookup for join in direct for key in join.on}

    def is_a_number(self, source: Source) -> bool:
        """A date counts as the days since then, if there is a cutoff to count to."""
        kind = self.reading(source).kind
        return self.has_dates if kind == Datetime.name else kind in QUANTITIES

    def join(self, name: str) -> Join:
        return next(each for each in self.tables if each.name == name)

    def reading(self, source: Source) -> ModelColumn:
        columns = self.join(source.table).columns if source.table else self.columns
        return next(each for each in columns if each.name == source.column)

    def with_parents(self, name: str) -> Iterator[Join]:
        while name:
            yield (join := self.join(name))
            name = join.parent or MAIN

    def tables_of(self, feature: Feature) -> set[str]:
        names = (feature.table, *(each.table for each in feature.sources))
        return {join.name for name in names for join in self.with_parents(name)}

    def is_timed(self, name: str) -> bool:
        return any(join.time_column for join in self.with_parents(name))

    def keeping(self, names: Collection[str]) -> "Relations":
        """Keep only these features, and forget the columns that they do not read."""
        features = [each for each in self.features if each.name in names]
        read = {source for each in features for source in each.sources}
        read |= {Source(join.name, join.time_column or "") for join in self.tables}

        def used(table: str, columns: list[ModelColumn]) -> list[ModelColumn]:
            return [each for each in columns if (table, each.name) in read]

        tables = [j.model_copy(update={"columns": used(j.name, j.columns)}) for j in self.tables]
        read.add(Source(MAIN, self.cutoff or ""))
        changes = {"features": features, "tables": tables, "columns": used(MAIN, self.columns)}
        return self.model_copy(update=changes)

    def without_nests(self, columns: Sequence[str]) -> list[str]:
        """Leave out the columns in which rows brought their related rows along."""
        nests = match_names([join.name for join in self.tables], columns).values()
        return [name for name in columns if name not in nests]

    def with_datasets(self, ids: dict[str, list[str]]) -> "Relations":
        tables = [j.model_copy(update={"dataset_ids": ids.get(j.name, [])}) for j in self.tables]
        return self.model_copy(update={"tables": tables})

    def described(self) -> list[RelatedTable]:
        tables_of = {each.name: self.tables_of(each) for each in self.features}
        needed = [join for join in self.tables if any(join.name in e for e in tables_of.values())]

        def columns(join: Join) -> list[str]:
            keys = [key for each in needed if each.parent == join.name for key in each.on]
            names = [*join.on.values(), *keys, *(each.name for each in join.columns)]
            return list(dict.fromkeys(names)) if join in needed else []

        return [
            RelatedTable(
                **dict(join) | {"columns": columns(join)},
                features=[name for name, tables in tables_of.items() if join.name in tables],
            )
            for join in self.tables
        ]


def check_new_rows(
    relations: Relations | None, columns: Sequence[str], sent: Sequence[str]
) -> None:
    """Refuse new rows that would get their features from the stale tables of the parent."""
    if relations is None:
        return
    given = {*sent, *match_names([join.name for join in relations.tables], columns)}
    given |= {j.name for j in relations.tables if j.parent in given - {*sent}}
    for feature in (each for each in relations.features if each.name not in columns):
        for name in sorted(relations.tables_of(feature) - given):
            raise InvalidInput.at(
                "/related",
                f"The new rows need the related table {quoted(name)}, since the one from the "
                "earlier training may not reach up to them. Give it in `related`.",
            )
