"""Which tables a model learns from."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Lineage(Generic[T]):
    """The items are tables, or whatever stands for them, such as IDs."""

    own: list[T] = field(default_factory=list)
    """The members are fitted on these."""
    added: list[T] = field(default_factory=list)
    """These come from restacking without a refit, and are for the upper layers alone."""

    def with_new(self, new: list[T], refit: bool | None) -> "Lineage[T]":
        """Add tables, apart from those that are there already."""
        added = list(self.added)
        for table in new:
            if table not in self.own + added:
                added.append(table)
        return Lineage(self.own + added) if refit or not self.own else Lineage(self.own, added)

    def without(self, tables: Collection[T]) -> "Lineage[T]":
        own, added = (
            [each for each in part if each not in tables] for part in (self.own, self.added)
        )
        return Lineage(own, added)

    def map(self, change: Callable[[T], U]) -> "Lineage[U]":
        return Lineage(list(map(change, self.own)), list(map(change, self.added)))
