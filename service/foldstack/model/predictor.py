"""The predictor: how a model reads its columns, its stack, and its decision."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from itertools import islice
from typing import Any

import numpy as np

from foldstack.arrays import Matrix
from foldstack.data.columns.encoder import Encoder, Faults
from foldstack.errors import Conflict
from foldstack.model.canary import Canary
from foldstack.model.training_sample import MonitoredFeatures, TrainingSample
from foldstack.runtime.stack import Scores, Stack, StackGraphs
from foldstack.schemas.base import Document, Row
from foldstack.schemas.models import Model
from foldstack.tasks.decisions import DECISIONS, Decision

FORMAT_VERSION = 2
"""Of a model in the store and in a file."""
_BLOCK_ROWS, _BLOCK_CELLS = 4096, 500_000


class Predictor:
    """Every way of predicting goes through one of these."""

    def __init__(
        self,
        model: Model,
        graphs: StackGraphs,
        canary: Canary,
        sample: TrainingSample | None = None,
    ) -> None:
        self.model, self.canary, self.sample = model, canary, sample
        self.encoder = Encoder(model.columns)
        self.stack = Stack(graphs)
        self.outputs = len(canary.probabilities[0])
        self.decision: Decision = DECISIONS[model.task].of(model)
        self.monitored = MonitoredFeatures(self.encoder, self.decision)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.model, self.stack.graphs, self.canary, self.sample)

    @property
    def no_outputs(self) -> Matrix:
        """The outputs for no rows, which show the names and shapes of the answers."""
        return np.empty((0, self.outputs))

    def required_sample(self) -> TrainingSample:
        """Format 1 has none. A store makes it from the model's table, if it still has that."""
        if self.sample is None:
            raise Conflict(
                f"{self.model.id} cannot be explained or monitored. It was trained by an earlier "
                "release and came without its table. Train it again."
            )
        return self.sample

    def check(self) -> None:
        self.canary.check(self.stack, self.model.id)

    def score_rows(
        self, rows: Iterable[Row], faults: Faults, threads: Executor | None = None
    ) -> Iterator[Scores]:
        """A block at a time, so that memory does not grow with the rows."""
        width = len(self.encoder.inputs) + self.outputs * len(self.stack.members)
        height, first, remaining = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // width), 0, iter(rows)
        while block := list(islice(remaining, height)):
            yield self.stack.score(self.encoder.encode_block(block, first, faults), threads)
            first += len(block)

    def records(self, scores: Scores, decision: Decision, include_members: bool) -> list[Document]:
        """The fields of each `Prediction`, as plain dictionaries, which cost far less."""
        records = decision.records(scores.outputs)
        if include_members:
            for name, outputs in zip(self.stack.member_names, scores.members, strict=True):
                for record, named in zip(records, decision.named(outputs), strict=True):
                    record.setdefault("members", {})[name] = named
        return records
