"""The predictor: how a model reads its columns, its stack, and its decision."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from foldstack.arrays import Matrix
from foldstack.columns.encoder import Encoder
from foldstack.contracts.base import Document, Notice, Row
from foldstack.contracts.models import Model
from foldstack.predictor.canary import Canary
from foldstack.predictor.decisions import DECISIONS, Decision
from foldstack.runtime.stack import Scores, Stack, StackGraphs

FORMAT_VERSION = 2
"""Of a model in the store and in a file."""


class Predictor:
    """Every way of predicting goes through one of these."""

    def __init__(self, model: Model, graphs: StackGraphs, canary: Canary) -> None:
        self.model, self.canary = model, canary
        self.encoder = Encoder(model.columns)
        self.stack = Stack(graphs)
        self.decision: Decision = DECISIONS[model.task](model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.model, self.stack.graphs, self.canary)

    @property
    def no_outputs(self) -> Matrix:
        """The outputs for no rows, which show the names and shapes of the answers."""
        return np.empty((0, len(self.canary.probabilities[0])))

    def check(self) -> None:
        self.canary.check(self.stack, self.model.id)

    def score_rows(
        self, rows: Sequence[Row], strict: bool, threads: Executor | None = None
    ) -> tuple[Scores, list[Notice]]:
        matrix, warnings = self.encoder.encode(rows, strict)
        return self.stack.score(matrix, threads), warnings

    def reply(self, scores: Scores, warnings: list[Notice], include_members: bool) -> Document:
        """The fields of `Predictions`, as a plain dictionary, which costs far less."""
        records = self.decision.records(scores.outputs)
        if include_members:
            for name, outputs in zip(self.stack.member_names, scores.members, strict=True):
                for record, named in zip(records, self.decision.named(outputs), strict=True):
                    record.setdefault("members", {})[name] = named
        return {
            "model_id": self.model.id,
            "classes": self.model.classes,
            "predictions": records,
            "warnings": warnings,
        }
