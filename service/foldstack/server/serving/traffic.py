"""One request's rows, on their way to the counts, the prediction log and any challenger."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TypeVar

from foldstack.arrays import Mask, Vector
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import Scores
from foldstack.schemas.aliases import Alias
from foldstack.schemas.base import Row
from foldstack.server.serving.log_writer import Sent
from foldstack.server.serving.recorder import Recorder
from foldstack.server.serving.split import Split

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
