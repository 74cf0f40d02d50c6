"""Scoring a whole table, a few batches at a time."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from foldstack.arrays import Encoded
from foldstack.cancellation import checkpoint
from foldstack.data.arrow_types import TEXT, as_text, no_cells
from foldstack.data.columns.base import ColumnKind
from foldstack.data.columns.table_encoding import (
    FaultyCells,
    as_in_training,
    encode_batch,
    encode_table,
)
from foldstack.data.names import find_column
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed
from foldstack.model.explanations import check_cost
from foldstack.model.predictor import Predictor
from foldstack.model.reasons import Reasoner
from foldstack.runtime.stack import Scores
from foldstack.schemas.base import Notice
from foldstack.schemas.predictions import reason_columns
from foldstack.settings import Limits
from foldstack.tasks.formatting import as_columns
from foldstack.tasks.target import Target
from foldstack.threads import overlapped

WARNINGS = "warnings"
_MOST_ENCODED_CELLS = 2_000_000
# Batches run side by side already. To spread so quick a one over threads costs more than it saves.
_QUICK_SECONDS_PER_ROW = 1e-6


class TableScorer:
    """Scores a table. Invalid input is refused on construction, before any row is scored."""

    def __init__(
        self,
        predictor: Predictor,
        target: Target,
        table: Table,
        keep: Sequence[str] = (),
        strict: bool = False,
        reasons: int = 0,
        is_trusted: bool = True,
    ) -> None:
        self.predictor, self._target, self._is_quick = predictor, target, False
        self._is_trusted = is_trusted
        self.table, self._used = as_in_training(predictor.encoder, table)
        self.kept = list(dict.fromkeys(find_column(name, table.names, "keep") for name in keep))
        self._reasons = min(reasons, len(predictor.encoder.names))
        self.names = [
            *as_columns(target, target.fields(predictor.no_outputs)),
            *reason_columns(self._reasons, [part.name for part in target.parts]),
            WARNINGS,
        ]
        if clashes := [name for name in self.kept if name in self.names]:
            message = (
                f"The columns to copy include {listed(clashes)}, which the output has already. "
                "Rename them in the table. Or remove them from `keep`."
            )
            raise InvalidInput.at("/keep", message)

        if strict:
            self._refuse_faults()

    def columns(self) -> Iterator[tuple[str, ColumnKind]]:
        """Yield the table's name and the kind of each column that the model reads."""
        pairs = zip(self._used, self.predictor.encoder.kinds, strict=True)
        return ((name, kind) for name, kind in pairs if name is not None)

    def scored(
        self, threads: Executor | None
    ) -> Iterator[tuple[Scores, pa.RecordBatch, list[Any]]]:
        """Give each batch with its scores, and with a column of answers for each of `names`."""
        return (overlapped if threads else map)(
            partial(self.score_batch, threads), self._raw_batches()
        )

    def score_batch(
        self, threads: Executor | None, batch: pa.RecordBatch
    ) -> tuple[Scores, pa.RecordBatch, list[Any]]:
        rows, faults = self._encoded(batch)
        started = time.perf_counter()
        scores = self.predictor.score(rows, None if self._is_quick else threads)
        self._is_quick = time.perf_counter() - started < _QUICK_SECONDS_PER_ROW * len(batch)
        notes: dict[int, list[str]] = {}
        for faulty in faults:
            for row, message in faulty.messages():
                notes.setdefault(row, []).append(message)
        note_of_row = np.full(len(batch), len(notes))
        note_of_row[list(notes)] = range(len(notes))
        answers = [
            *as_columns(self._target, self._target.fields(scores.outputs)).values(),
            *(self._reasons_for(batch, rows, scores, threads) if self._reasons else ()),
            # No message holds a tab, since the cells that it quotes are escaped.
            pa.array([*map("\t".join, notes.values()), ""], TEXT).take(note_of_row),
        ]
        return scores, batch, answers

    def _reasons_for(
        self, batch: pa.RecordBatch, rows: Encoded, scores: Scores, threads: Executor | None
    ) -> Iterator[pa.Array]:
        columns = (no_cells(len(batch)) if n is None else as_text(batch[n]) for n in self._used)
        cells = list(zip(*(each.to_pylist() for each in columns), strict=True))
        for part in self.predictor.target.parts_or_whole:
            reasoner = Reasoner(self.predictor.of_target(part.name), threads, self._is_trusted)
            found = [
                reasoner.reasons(Encoded(row[None], rows.texts), outputs[None], own, self._reasons)
                for row, outputs, own in zip(
                    rows.matrix, part.outputs_of(scores.outputs), cells, strict=True
                )
            ]
            for reasons in zip(*found, strict=True):
                for parts in zip(*reasons, strict=True):
                    yield pa.array(parts, TEXT if isinstance(parts[0], str) else pa.float64())

    def table_warnings(self) -> list[Notice]:
        return bearing_on(self.table, self._used, self.table.warnings + self._target.warnings())

    def _raw_batches(self) -> Iterator[pa.RecordBatch]:
        width = len(self.predictor.encoder.inputs)
        return self.table.raw_batches(
            most_rows=1 if self._reasons else 1 + _MOST_ENCODED_CELLS // width
        )

    def _encoded(self, batch: pa.RecordBatch) -> tuple[Encoded, list[FaultyCells]]:
        checkpoint()
        normalised = (
            no_cells(len(batch))
            if name is None
            else self.table.normalised(name, batch.column(name))
            for name in self._used
        )
        return encode_batch(self.predictor.encoder, list(normalised))

    def _refuse_faults(self) -> None:
        first = 1
        for (matrix, _), faults in overlapped(self._encoded, self._raw_batches()):
            if refused := [each for each in faults if not each.issue.is_allowed]:
                faulty = min(refused, key=lambda each: each.rows[0])
                fault = faulty.fault_in(faulty.rows[0])
                raise InvalidInput(
                    f"Row {first + faulty.rows[0]}: {fault.description}. To get a warning instead "
                    "of this error, turn off `strict`."
                )
            first += len(matrix)


def rows_to_explain(
    predictor: Predictor, table: Table, limits: Limits
) -> tuple[Encoded, list[Notice]]:
    check_cost(predictor, table.row_count, limits)
    read, rows, faults = encode_table(predictor.encoder, table)
    return rows, bearing_on(
        read, predictor.encoder.spelling(read.names).values(), read.warnings
    ) + faults


def bearing_on(table: Table, used: Iterable[str | None], warnings: list[Notice]) -> list[Notice]:
    """Leave out the warnings about columns that the model does not use."""
    unused = set(table.names) - set(used)
    return [each for each in warnings if each.column not in unused or each.code == "repeated_name"]
