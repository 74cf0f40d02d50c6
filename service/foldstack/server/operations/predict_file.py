"""Scoring an uploaded file."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from foldstack.arrays import Mask, Vector
from foldstack.data.arrow_types import TEXT, as_text
from foldstack.data.names import find_column
from foldstack.data.parsing.notation import NumberNotation
from foldstack.data.parsing.values import parse_number
from foldstack.data.table import Table
from foldstack.data.writing import file_chunks
from foldstack.errors import InvalidInput
from foldstack.model.explanations import Explainer
from foldstack.model.predictor import Predictor
from foldstack.model.table_scoring import WARNINGS, TableScorer, rows_to_explain
from foldstack.schemas.base import Notice, Row
from foldstack.schemas.datasets import Upload
from foldstack.schemas.monitoring import repeat_warnings
from foldstack.schemas.predictions import PredictFileForm
from foldstack.server.operations.datasets import closing_after, open_upload
from foldstack.server.operations.keys import ids_of, keys_in, times_of
from foldstack.server.serving.log_writer import NOT_LOGGED
from foldstack.server.serving.traffic import Traffic
from foldstack.server.store import Store

_IDS_CHECKED_FOR_REPEATS = 100_000  # Enough to notice a wrong column, in flat memory.
_ANSWERED_BY = "model_id"


def predict_file(
    store: Store, traffic: Traffic, upload: Upload, form: PredictFileForm, is_trusted: bool
) -> tuple[Iterator[bytes], list[Notice]]:
    """Return the reply's chunks and the file's warnings. Any refusal is raised before streaming."""
    with ExitStack() as on_error:
        table = on_error.enter_context(open_upload(store, upload))
        table = traffic.table_with_features(table, form.strict)
        if form.reasons:
            rows, _ = rows_to_explain(traffic.predictor, table, store.settings)
            Explainer(traffic.predictor, None, is_trusted).check_seconds(rows, store.settings)
        id_column = form.id_column and find_column(form.id_column, table.names, "id_column")
        at_column = form.at_column and find_column(form.at_column, table.names, "at_column")
        file = _File(traffic, table, form, id_column, at_column, is_trusted)
        scorer = file.scorer(traffic.predictor, form.strict)
        if form.include_model_id and _ANSWERED_BY in scorer.kept:
            message = f"The output already has a column {_ANSWERED_BY!r}. Take it out of `keep`."
            raise InvalidInput.at("/keep", message)
        if id_column or at_column:
            keys = keys_in(scorer.table, id_column, at_column, form.at)
            if id_column:
                scorer.table.warnings += repeat_warnings(islice(keys, _IDS_CHECKED_FOR_REPEATS))
            for _ in keys:  # A bad one anywhere must be refused before the reply starts.
                pass
        on_error.pop_all()
    chunks = file_chunks(file.batches(scorer), form.output_format)
    return closing_after(chunks, table), scorer.table_warnings()


@dataclass
class _File:
    traffic: Traffic
    table: Table
    form: PredictFileForm
    id_column: str | None
    at_column: str | None
    is_trusted: bool

    def scorer(self, predictor: Predictor, strict: bool = False) -> TableScorer:
        form, target = self.form, predictor.target.covering(self.form.coverage)
        return TableScorer(
            predictor, target, self.table, form.keep, strict, form.reasons, self.is_trusted
        )

    def batches(self, scorer: TableScorer) -> Iterator[pa.RecordBatch]:
        """Give the answers as a file holds them, in which the kept columns are text."""
        traffic, started, is_logged = self.traffic, time.monotonic(), False
        # Arrow and Parquet files hold all the table's warnings, where a header has room for few.
        metadata = {WARNINGS: json.dumps([each.model_dump() for each in scorer.table_warnings()])}
        # Explaining keeps to its lane's thread, or it would fill the pool that predictions share.
        for scores, raw, own in scorer.scored(None if self.form.reasons else traffic.threads):
            seconds, answers = time.monotonic() - started, dict(zip(scorer.names, own, strict=True))
            ids = ids_of(raw, self.id_column) if self.id_column else None
            at: float | Vector = traffic.at
            if self.at_column:
                at = np.array(times_of(scorer.table, raw, self.at_column))
            traffic.count(traffic.predictor, scores, at)
            if self.form.include_model_id:
                answers[_ANSWERED_BY] = _repeated(traffic.predictor.id, len(raw))
                answers[WARNINGS] = answers.pop(WARNINGS)
            answers = self._shared(answers, raw, ids, at, seconds)
            if ids:
                sent = traffic.sent(ids, _as_sent(scorer, raw), at)
                is_logged = traffic.recorder.log.write(traffic.predictor, scores.outputs, sent)
                if not is_logged:
                    answers[WARNINGS] = _with_warning(answers[WARNINGS], NOT_LOGGED)
            traffic.recorder.keep_up()
            kept = {name: as_text(raw.column(name)) for name in scorer.kept}
            yield pa.record_batch(kept | answers, metadata=metadata)
            started = time.monotonic()
        if is_logged:  # So that every process counts as many rows as it finds in the log.
            traffic.recorder.save_counts()

    def _shared(
        self,
        answers: dict[str, Any],
        raw: pa.RecordBatch,
        ids: list[str] | None,
        at: float | Vector,
        seconds: float,
    ) -> dict[str, Any]:
        """Put the challenger's answers in its share of the rows."""
        traffic = self.traffic
        if (chosen := traffic.chosen(ids, len(raw))) is None:
            return answers

        def answer(challenger: Predictor) -> dict[str, Any]:
            scorer = self.scorer(challenger)
            scores, _, own = scorer.score_batch(None, raw.filter(chosen))
            theirs = dict(zip(scorer.names, own, strict=True))
            theirs[_ANSWERED_BY] = _repeated(challenger.id, len(scores.rows))
            if not ids:  # Rows with IDs are counted when it scores them from the log.
                traffic.count(challenger, scores, np.broadcast_to(at, len(raw))[chosen])
            merge = partial(_merged, chosen)
            return {name: merge(column, theirs.get(name)) for name, column in answers.items()}

        return traffic.attempt(answer, seconds) or answers


def _as_sent(scorer: TableScorer, raw: pa.RecordBatch) -> list[Row]:
    """Return rows that a model reads as it read the file."""
    table, relations = scorer.table, scorer.predictor.spec.related
    names = relations.without_nests(table.names) if relations else table.names
    rows = pa.table({n: as_text(table.normalised(n, raw[n])) for n in names}).to_pylist()
    for name, kind in scorer.columns():
        # As text, a standard 3.460 would be read in the model's notation a second time.
        if isinstance(kind.column_format.notation, NumberNotation):
            for row in rows:
                if (number := parse_number(row[name])) is not None and row[name][-1].isdigit():
                    row[name] = number
    return rows


def _repeated(text: str, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, TEXT), count)


def _merged(chosen: Mask, column: Any, replacements: Any) -> pa.Array:
    column = pa.array(column)
    theirs = pa.nulls(chosen.sum()) if replacements is None else pa.array(replacements)
    places = np.where(chosen, len(column) + chosen.cumsum() - 1, np.arange(len(column)))
    return pa.concat_arrays([column, theirs.cast(column.type)]).take(places)


def _with_warning(warnings: pa.Array, notice: Notice) -> pa.Array:
    texts = (f"{each}\t{notice.message}".lstrip("\t") for each in warnings.to_pylist())
    return pa.array(texts, TEXT)
