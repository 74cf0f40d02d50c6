"""Scoring a whole file, a batch at a time, into CSV."""

import csv
import io
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldstack.arrays import Matrix
from foldstack.contracts.base import Notice
from foldstack.contracts.predictions import PredictFileForm
from foldstack.errors import InvalidInput, listed
from foldstack.operations.serving import LoadedModel
from foldstack.tables.cells import Cells
from foldstack.tables.column_encoding import FaultyCells, encode_columns, locate_columns
from foldstack.tables.names import find_column
from foldstack.tables.table import TEXT, Table
from foldstack.tables.values import NUMBER_PATTERN


class FileScorer:
    """Whatever can be refused is refused on construction, before any of the reply is sent."""

    def __init__(self, loaded: LoadedModel, table: Table, form: PredictFileForm) -> None:
        self._loaded, self._table = loaded, table
        with ExitStack() as on_error:
            on_error.enter_context(table)
            self._names = locate_columns(loaded.encoder, table)
            self._kept = [
                find_column(name, table.names, "keep") for name in dict.fromkeys(form.keep)
            ]
            self._outputs = [
                "label",
                *(f"probability_{c}" for c in loaded.model.classes),
                "warnings",
            ]
            if clashes := [name for name in self._kept if name in self._outputs]:
                message = f"`keep` names {listed(clashes)}, which the output has already."
                raise InvalidInput.at("/keep", message)
            if form.strict:
                self._refuse_faults()
            on_error.pop_all()
        # Those about other columns do not bear on the predictions.
        self._file_warnings: list[Notice] = [
            warning for warning in table.warnings if warning.column in (None, *self._names)
        ]

    def csv_chunks(self, threads: Executor) -> Iterator[bytes]:
        stack = self._loaded.stack
        labels = np.array(_inert(pa.array(self._loaded.model.classes, TEXT)), object)
        of_file = [warning.message for warning in self._file_warnings]
        with self._table:
            yield _as_csv([[name] for name in _inert(pa.array(self._kept + self._outputs, TEXT))])
            for batch, matrix, faults in self._encoded_batches():
                probabilities = stack.score(matrix, threads).probabilities
                notes = {0: of_file}
                of_file = []
                for faulty in faults:
                    for row in faulty.rows.tolist():
                        notes.setdefault(row, []).append(faulty.fault_in(row).warning(1).message)
                yield _as_csv(
                    [
                        *(_inert(batch.column(name)) for name in self._kept),
                        labels[stack.decide(probabilities)].tolist(),
                        *(pa.array(line).cast(TEXT).to_pylist() for line in probabilities.T),
                        [" ".join(notes.get(row, ())) for row in range(len(matrix))],
                    ]
                )

    def _encoded_batches(self) -> Iterator[tuple[pa.RecordBatch, Matrix, list[FaultyCells]]]:
        table = self._table
        for batch in table.raw_batches():
            cells = {name: Cells(table.respelt(name, batch.column(name))) for name in self._names}
            yield (
                batch,
                *encode_columns(self._loaded.encoder, self._names, cells.__getitem__, len(batch)),
            )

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


def _inert(texts: pa.Array) -> list[str]:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(texts, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(texts, rf"^ *(?:{NUMBER_PATTERN}|[-+]?[0-9.,]*) *$")
    guarded = pc.utf8_replace_slice(texts, 0, 0, "'")
    return pc.if_else(pc.and_not(formula, number), guarded, texts).to_pylist()


def _as_csv(columns: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue().encode()
