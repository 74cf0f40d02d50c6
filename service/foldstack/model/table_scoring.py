"""Scoring a whole table, a few batches at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
import pyarrow as pa

from foldstack.arrays import Matrix
from foldstack.cancellation import checkpoint
from foldstack.data.cells import Cells
from foldstack.data.columns.table_encoding import FaultyCells, as_in_training, encode_columns
from foldstack.data.names import find_column
from foldstack.data.parquet_columns import TEXT
from foldstack.data.table import Table, no_cells
from foldstack.errors import InvalidInput, listed
from foldstack.model.explanations import Explainer
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import Scores
from foldstack.threads import overlapped

WARNINGS, REASON = "warnings", "reason_"
Observer = Callable[[Scores, pa.RecordBatch], None]
"""Is shown each batch as it was written, once it is scored."""
_MOST_ENCODED_CELLS = 2_000_000


class TableScorer:
    """Whatever can be refused is refused on construction, before any row is scored."""

    def __init__(
        self,
        predictor: Predictor,
        table: Table,
        keep: Sequence[str] = (),
        strict: bool = False,
        coverage: float | None = None,
        reasons: int = 0,
    ) -> None:
        self._predictor, self._decision = predictor, predictor.decision.covering(coverage)
        self.table, self._used = as_in_training(predictor.encoder, table)
        self._kept = list(dict.fromkeys(find_column(name, table.names, "keep") for name in keep))
        self._reasons = min(reasons, len(predictor.encoder.names))
        of_reasons = (
            f"{REASON}{n + 1}{end}" for n in range(self._reasons) for end in ("", "_contribution")
        )
        answers = [*predictor.decision.columns(predictor.no_outputs), *of_reasons, WARNINGS]
        if clashes := [name for name in self._kept if name in answers]:
            message = f"`keep` names {listed(clashes)}, which the output has already."
            raise InvalidInput.at("/keep", message)
        self.names = self._kept + answers
        if strict:
            self._refuse_faults()

    def batches(
        self, threads: Executor, observe: Observer = lambda *_: None
    ) -> Iterator[pa.RecordBatch]:
        work = partial(self._scored, threads)
        for scores, raw, answers in overlapped(work, enumerate(self._raw_batches())):
            observe(scores, raw)
            yield answers

    def _scored(
        self, threads: Executor, numbered: tuple[int, pa.RecordBatch]
    ) -> tuple[Scores, pa.RecordBatch, pa.RecordBatch]:
        """Warnings about the whole table stand in its first row."""
        number, batch = numbered
        matrix, faults = self._encoded(batch)
        scores = self._predictor.stack.score(matrix, threads)
        notes = {0: [] if number else self.table_warnings()}
        for faulty in faults:
            for row, message in faulty.messages():
                notes.setdefault(row, []).append(message)
        note_of_row = np.full(len(batch), len(notes))
        note_of_row[list(notes)] = range(len(notes))
        columns = [
            *(batch.column(name) for name in self._kept),
            *map(pa.array, self._decision.columns(scores.outputs).values()),
            *(self._largest_reasons(matrix, threads) if self._reasons else ()),
            pa.array([*map(" ".join, notes.values()), ""], TEXT).take(note_of_row),
        ]
        return scores, batch, pa.record_batch(columns, names=self.names)

    def _largest_reasons(self, matrix: Matrix, threads: Executor) -> Iterator[pa.Array]:
        contributions = Explainer(self._predictor, threads).explain(matrix).contributions
        names = pa.array(self._predictor.encoder.names, TEXT)
        ranked = np.argsort(-np.abs(contributions), axis=1, kind="stable")
        for columns in ranked.T[: self._reasons]:
            yield names.take(columns)
            yield pa.array(contributions[np.arange(len(matrix)), columns])

    def table_warnings(self) -> list[str]:
        """Warnings about other columns do not bear on the predictions."""
        return [
            warning.message
            for warning in self.table.warnings + self._decision.warnings()
            if warning.column in (None, *self._used) or warning.code == "repeated_name"
        ]

    def _raw_batches(self) -> Iterator[pa.RecordBatch]:
        width = len(self._predictor.encoder.inputs)
        return self.table.raw_batches(
            most_rows=1 if self._reasons else 1 + _MOST_ENCODED_CELLS // width
        )

    def _encoded(self, batch: pa.RecordBatch) -> tuple[Matrix, list[FaultyCells]]:
        checkpoint()
        normalised = (
            no_cells(len(batch))
            if name is None
            else self.table.normalised(name, batch.column(name))
            for name in self._used
        )
        columns = Cells.of_each(normalised, len(batch))
        return encode_columns(self._predictor.encoder, columns, len(batch))

    def _refuse_faults(self) -> None:
        first = 1
        for matrix, faults in overlapped(self._encoded, self._raw_batches()):
            if faults:
                faulty = min(faults, key=lambda each: each.rows[0])
                fault = faulty.fault_in(faulty.rows[0])
                raise InvalidInput(
                    f"Row {first + faulty.rows[0]}: {fault.description}, and `strict` is set."
                )
            first += len(matrix)
