"""The predictor: how a model reads its columns, its stack, and its target."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from foldstack.arrays import Encoded, Integers, Matrix
from foldstack.data.columns.encoder import Encoder, Faults
from foldstack.errors import Conflict, DamagedArtifact, InvalidInput
from foldstack.model.background import Background, invented_background
from foldstack.model.canary import TOLERANCE, Canary, discrepancy, invented_canary_rows
from foldstack.model.forecasting.history import History
from foldstack.model.specification import Specification
from foldstack.model.training_sample import MonitoredFeatures, TrainingSample
from foldstack.model.upgrade.last_bits import TrainingBits
from foldstack.runtime.rounding import Rounding
from foldstack.runtime.stack import Scores, Stack, StackGraphs
from foldstack.schemas.base import Document, Notice, Row
from foldstack.schemas.models import ModelColumn
from foldstack.tasks.forecasting.predicting import OUTPUTS, ForecastTarget
from foldstack.tasks.formatting import as_records
from foldstack.tasks.target import Part, Target
from foldstack.threads import unlocked_cached_property

if TYPE_CHECKING:
    from foldstack.data.table import Table
    from foldstack.model.forecasting.forecaster import Forecaster

_BLOCK_ROWS, _BLOCK_CELLS = 4096, 500_000
_BYTES_OF_A_COLUMN = 5000
# A category is in the specification, and in an index for each way of spelling it.
_BYTES_OF_A_CATEGORY, _COPIES_OF_A_CATEGORY = 250, 2


def stack_columns(spec: Specification) -> tuple[list[ModelColumn], Row]:
    """Return the columns that a model's stack takes, and an example row of them."""
    if not isinstance(spec.target, ForecastTarget):
        return spec.columns, spec.example_row
    # Only a process that forecasts loads those kernels.
    from foldstack.model.forecasting.features import Features

    features = Features(spec.target.layout, spec.columns)
    return features.columns, spec.example_row | {column.name: 0.5 for column in features.derived}


class Predictor:
    """Every way of predicting goes through one of these."""

    def __init__(
        self,
        spec: Specification,
        graphs: StackGraphs,
        canary: Canary,
        sample: TrainingSample | None = None,
        history: History | None = None,
    ) -> None:
        self.spec, self.target, self.canary, self.sample = spec, spec.target, canary, sample
        columns, self._example = stack_columns(spec)
        self.inputs, self.stack, self.history = Encoder(columns), Stack(graphs), history
        self.id, self.outputs = spec.id, OUTPUTS if spec.is_forecasting else self.target.widths[1]
        self._features = {each.name for each in spec.related.features} if spec.related else set()
        # Known groups come again after launch, and the training period does not.
        self.expects_known_rows = any(each.rows == "known_groups" for each in spec.expected)
        self.monitored = MonitoredFeatures(self.inputs, self.target, spec.validation.time_column)
        self._settle = (
            Rounding(self.inputs.inputs)
            if spec.rounds_inputs
            else TrainingBits(self.inputs, graphs)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.spec, self.stack.graphs, self.canary, self.sample, self.history)

    @unlocked_cached_property
    def encoder(self) -> Encoder:
        """It reads the rows to predict, which for a forecasting stack only a history can make."""
        if self.spec.is_forecasting:
            raise InvalidInput(
                f"{self.id} is a forecasting model, so it does not predict or explain single rows. "
                "Ask it for a `forecast`."
            )
        return self.inputs

    @unlocked_cached_property
    def forecaster(self) -> "Forecaster":
        if not isinstance(self.target, ForecastTarget):
            raise InvalidInput(
                f"{self.id} cannot forecast, because its task is {self.target.task}. To get one "
                "that can, train with a `horizon`."
            )
        from foldstack.model.forecasting.forecaster import Forecaster

        return Forecaster(self.id, self.target, self.spec.columns, self.stack, self.history)

    def bytes_in_memory(self) -> int:
        """Estimate what it takes once requests have made it build every index."""
        size = self.stack.graphs.bytes_in_memory()
        for column in self.spec.columns:
            size += _BYTES_OF_A_COLUMN + _BYTES_OF_A_CATEGORY * len(column.categories or [])
            size += _COPIES_OF_A_CATEGORY * sum(map(len, column.categories or []))
        parts = self.sample.plain().values() if self.sample else ()
        size += self.history.bytes_in_memory() if self.history else 0
        return size + sum(getattr(each, "nbytes", 0) for each in parts)

    @property
    def no_outputs(self) -> Matrix:
        """The outputs for no rows, which show the names and shapes of the answers."""
        return np.empty((0, self.outputs))

    @property
    def why_no_sample(self) -> str:
        return (
            f"{self.id} cannot be explained or monitored. An earlier release trained it, so this "
            "needs its training table, which is gone or too large. Train it again."
        )

    def required_sample(self) -> TrainingSample:
        if self.sample is None:
            raise Conflict(self.why_no_sample)
        return self.sample

    def background(self, may_be_real: bool) -> Background:
        """Return the rows that explanations start from. Only the earlier formats kept real ones."""
        rows, weights = (sample := self.required_sample()).background, sample.weights
        if weights is None and not may_be_real:
            return self._stand_in
        count = len(rows.matrix)
        return Background(rows, np.full(count, 1 / count) if weights is None else weights)

    @unlocked_cached_property
    def _stand_in(self) -> Background:
        rows = self.required_sample().background
        return self.background_for(rows, self.score(rows).outputs)

    def background_for(
        self,
        rows: Encoded,
        outputs: Matrix,
        groups: Integers | None = None,
        threads: Executor | None = None,
    ) -> Background:
        """Invent a background for the rows, which have about these outputs."""

        def score(some: Encoded) -> Matrix:
            return self.outputs_by(self.expects_known_rows, some, threads)[
                :, : self.target.widths[0]
            ]

        first = self.target.heads[0].outputs_of(outputs)
        order = np.lexsort(first.T[::-1]) if first.shape[1] < 3 else first.argmax(1).argsort()
        cases = np.arange(len(order)) if groups is None else groups
        return invented_background(self.encoder, rows, score, order, cases)

    def outputs_by(self, known: bool, rows: Encoded, threads: Executor | None = None) -> Matrix:
        """Score all rows with one stack: that for known rows, or that for new ones."""
        if known:
            return self.stack.outputs_as_known(self.settled(rows), threads)
        return self.stack.score_as_new(self.settled(rows), threads).outputs

    def score(self, rows: Encoded, threads: Executor | None = None) -> Scores:
        return self.stack.score(self.settled(rows), threads)

    def settled(self, rows: Encoded) -> Encoded:
        """Return the rows as the stack takes them, so that their last bits do not count."""
        return Encoded(self._settle(rows.matrix), rows.texts)

    def invented_canary(self) -> Canary:
        """Record the answers for rows that give no training row away."""
        rows = invented_canary_rows(self.inputs, self._example)
        canary = Canary.of(rows, self.score(rows).outputs)
        canary.example_outputs = self._example_outputs()
        return canary

    def _example_outputs(self) -> list[float]:
        return self.score(self.inputs.encode([self._example], False)[0]).outputs[0].tolist()

    def check(self) -> None:
        """Refuse a model that does not give the answers of its canary."""
        outputs, expected = self.score(self.canary.encoded).outputs.tolist(), self.canary.outputs
        if example := self.canary.example_outputs:
            outputs, expected = [*outputs, self._example_outputs()], [*expected, example]
        if not (error := discrepancy(np.array(outputs), np.array(expected))) <= TOLERANCE:
            raise DamagedArtifact(
                f"{self.id} does not give the answers that it gave when it was trained (they "
                f"differ by {error:.2g}), so it may be damaged and is not used. Restore it from a "
                "copy, or train it again."
            )

    def rows_with_features(self, rows: list[Row], strict: bool) -> tuple[list[Row], list[Notice]]:
        """Put their features in place of the related rows that JSON rows bring along."""
        if self.spec.related is None:
            return rows, []
        from foldstack.model.related.json_rows import rows_with_features

        return rows_with_features(self.spec.related, rows, strict)

    def table_with_features(self, table: "Table", strict: bool = False) -> "Table":
        """Do the same for a table. The kernels are loaded only for a model that needs them."""
        if self.spec.related is None:
            return table
        from foldstack.model.related.tables import table_with_features

        return table_with_features(self.spec.related, table, strict)

    def score_rows(
        self, rows: Iterable[Row], faults: Faults, threads: Executor | None = None
    ) -> Iterator[Scores]:
        """Score JSON rows a block at a time, so that memory does not grow with the rows."""
        width = len(self.encoder.inputs) + self.outputs * len(self.stack.members)
        height, first, remaining = min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // width), 0, iter(rows)
        while block := list(islice(remaining, height)):
            if self.spec.related and not all(self._features <= row.keys() for row in block):
                block, _ = self.rows_with_features(block, strict=False)
            yield self.score(self.encoder.encode_block(block, first, faults), threads)
            first += len(block)

    def records(self, scores: Scores, target: Target, include_members: bool) -> list[Document]:
        members = include_members and dict(
            zip(self.stack.member_names, scores.members, strict=True)
        )
        return as_records(target, target.fields(scores.outputs), members or None)

    def of_target(self, name: str | None) -> "Predictor":
        """Return the model as one that has only this target, to explain or to monitor that."""
        part = self.spec.part_named(name)
        return self if part.target is self.target else _OfOneTarget(self, part)


class _OfOneTarget(Predictor):
    """A view of a model with several targets. It shares that model's stack."""

    def __init__(self, whole: Predictor, part: Part) -> None:
        vars(self).update(vars(whole))
        self._whole, self._part = whole, part
        self.spec, self.target = whole.spec.of_target(part.name), part.target
        self.outputs, clock = len(part.outputs), whole.spec.validation.time_column
        self.monitored = MonitoredFeatures(self.inputs, self.target, clock)
        self.sample = whole.sample and whole.sample.of_part(part, whole.monitored.lines_of(part))

    def outputs_by(self, known: bool, rows: Encoded, threads: Executor | None = None) -> Matrix:
        return self._part.outputs_of(self._whole.outputs_by(known, rows, threads))

    def score(self, rows: Encoded, threads: Executor | None = None) -> Scores:
        (outputs, members, matrix), own = self._whole.score(rows, threads), self._part.outputs_of
        return Scores(own(outputs), list(map(own, members)), matrix)
