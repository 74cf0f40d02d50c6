"""One request's rows, on their way to the counts, the prediction log and any challenger."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from foldstack.arrays import Mask, Vector
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import Scores
from foldstack.schemas.aliases import Alias
from foldstack.schemas.base import Notice, Row
from foldstack.server.serving.log_writer import Sent
from foldstack.server.serving.recorder import Recorder
from foldstack.server.serving.split import Split

if TYPE_CHECKING:
    from foldstack.data.table import Table

R = TypeVar("R")


@dataclass(slots=True)
class Traffic:
    recorder: Recorder
    split: Split
    threads: Executor
    predictor: Predictor
    """The champion, which scores every row."""
    alias: Alias | None
    """The alias that was asked for, if it has a challenger."""
    arrived: float
    at: float
    is_monitored: bool = True

    def rows_with_features(self, rows: list[Row], strict: bool) -> tuple[list[Row], list[Notice]]:
        """Compute the challenger's features too, since the log keeps no related rows for it."""
        started = time.monotonic()
        ours, warnings = self.predictor.rows_with_features(rows, strict)
        if not (self.alias and (ours is not rows or list in map(type, rows[0].values()))):
            return ours, warnings

        def both(challenger: Predictor) -> list[Row]:
            theirs, _ = challenger.rows_with_features(rows, strict=False)
            related = challenger.spec.related
            names = [each.name for each in related.features] if related else []
            pairs = zip(theirs, ours, strict=True)
            return [{name: row[name] for name in names} | own for row, own in pairs]

        return self.attempt(both, time.monotonic() - started) or ours, warnings

    def table_with_features(self, table: "Table", strict: bool) -> "Table":
        """Do the same for a table."""
        started = time.monotonic()
        ours = self.predictor.table_with_features(table, strict)
        if not (self.alias and (ours is not table or table.related)):
            return ours

        def both(challenger: Predictor) -> "Table":
            related = challenger.spec.related
            if not related or {each.name for each in related.features} <= {*ours.names}:
                return ours
            theirs = challenger.table_with_features(table).with_formats({})
            theirs.warnings = table.warnings
            return self.predictor.table_with_features(theirs)

        return self.attempt(both, time.monotonic() - started) or ours

    def count(self, predictor: Predictor, scores: Scores, at: float | Vector) -> None:
        if self.is_monitored:
            self.recorder.note(predictor, scores, at)

    def sent(self, ids: Sequence[str], rows: Sequence[Row], at: float | Vector) -> Sent:
        challenger = self.alias.challenger if self.alias else None
        return Sent(ids, rows, at, self.arrived, challenger.version if challenger else None)

    def chosen(self, ids: Sequence[str] | None, count: int) -> Mask | None:
        return self.split.chosen(self.alias, ids, count)

    def attempt(self, work: Callable[[Predictor], R], seconds: float) -> R | None:
        return self.split.attempt(self.alias, work, seconds) if self.alias else None
