"""Scoring a whole table, a batch at a time."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor

import pyarrow as pa

from foldstack.arrays import Matrix
from foldstack.cancellation import checkpoint
from foldstack.columns.table_encoding import FaultyCells, encode_columns, locate_columns
from foldstack.errors import InvalidInput, listed
from foldstack.predictor.predictor import Predictor
from foldstack.tables.cells import Cells
from foldstack.tables.names import find_column
from foldstack.tables.table import TEXT, Table

WARNINGS = "warnings"


class TableScorer:
    """Whatever can be refused is refused on construction, before any row is scored."""

    def __init__(
        self, predictor: Predictor, table: Table, keep: Sequence[str] = (), strict: bool = False
    ) -> None:
        self._predictor, self._table = predictor, table
        self._used = locate_columns(predictor.encoder, table)
        self._kept = list(dict.fromkeys(find_column(name, table.names, "keep") for name in keep))
        answers = [*predictor.decision.columns(predictor.no_outputs), WARNINGS]
        if clashes := [name for name in self._kept if name in answers]:
            message = f"`keep` names {listed(clashes)}, which the output has already."
            raise InvalidInput.at("/keep", message)
        self.names = self._kept + answers
        if strict:
            self._refuse_faults()

    def batches(self, threads: Executor) -> Iterator[pa.RecordBatch]:
        """Warnings about the whole table stand in its first row."""
        predictor = self._predictor
        # Those about other columns do not bear on the predictions.
        of_table = [
            warning.message
            for warning in self._table.warnings
            if warning.column in (None, *self._used) or warning.code == "repeated_name"
        ]
        for batch, matrix, faults in self._encoded_batches():
            outputs = predictor.stack.score(matrix, threads).outputs
            notes, of_table = {0: of_table}, []
            for faulty in faults:
                for row in faulty.rows.tolist():
                    notes.setdefault(row, []).append(faulty.fault_in(row).warning(1).message)
            columns = [
                *(batch.column(name) for name in self._kept),
                *map(pa.array, predictor.decision.columns(outputs).values()),
                pa.array([" ".join(notes.get(row, ())) for row in range(len(matrix))], TEXT),
            ]
            yield pa.record_batch(columns, names=self.names)

    def _encoded_batches(self) -> Iterator[tuple[pa.RecordBatch, Matrix, list[FaultyCells]]]:
        table = self._table
        for batch in table.raw_batches():
            checkpoint()
            respelt = (table.respelt(name, batch.column(name)) for name in self._used)
            columns = Cells.of_each(respelt, len(batch))
            yield batch, *encode_columns(self._predictor.encoder, columns, len(batch))

    def _refuse_faults(self) -> None:
        first = 1
        for batch, _, faults in self._encoded_batches():
            if faults:
                faulty = min(faults, key=lambda each: each.rows[0])
                fault = faulty.fault_in(faulty.rows[0])
                raise InvalidInput(
                    f"Row {first + faulty.rows[0]}: {fault.description}, and `strict` is set."
                )
            first += len(batch)
