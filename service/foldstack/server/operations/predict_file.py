"""Scoring an uploaded file."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from itertools import islice

import pyarrow as pa

from foldstack.data.arrow_types import as_text
from foldstack.data.columns.table_encoding import encode_table
from foldstack.data.names import find_column
from foldstack.data.writing import file_chunks
from foldstack.model.explanations import Explainer, check_cost
from foldstack.model.table_scoring import TableScorer
from foldstack.runtime.stack import Scores
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Upload
from foldstack.schemas.monitoring import as_id, repeat_warnings
from foldstack.schemas.predictions import PredictFileForm
from foldstack.server.operations.datasets import closing_after, open_upload
from foldstack.server.operations.labels import ids_in
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.recorder import Recorder, named_rows
from foldstack.server.store import Store

_IDS_CHECKED_FOR_REPEATS = 100_000  # Enough to notice a wrong column, in flat memory.


def predict_file(
    store: Store,
    loaded: LoadedModel,
    upload: Upload,
    form: PredictFileForm,
    threads: Executor,
    recorder: Recorder,
    arrived: float,
    is_trusted: bool,
) -> tuple[Iterator[bytes], list[Notice]]:
    """Return the reply's chunks and the file's warnings. Any refusal is raised before streaming."""
    with ExitStack() as on_error:
        table, predictor = on_error.enter_context(open_upload(store, upload)), loaded.predictor
        if form.reasons:
            check_cost(predictor, table.row_count, store.settings)
            _, rows, _ = encode_table(predictor.encoder, table)
            Explainer(predictor, None, is_trusted).check_seconds(rows, store.settings)
        target = predictor.target.covering(form.coverage)
        scorer = TableScorer(
            predictor, target, table, form.keep, form.strict, form.reasons, is_trusted
        )
        id_column = form.id_column and find_column(form.id_column, table.names, "id_column")
        if id_column:
            ids = ids_in(table, id_column)
            scorer.table.warnings += repeat_warnings(islice(ids, _IDS_CHECKED_FOR_REPEATS))
            for _ in ids:  # A bad ID anywhere must be refused before the reply starts.
                pass
        on_error.pop_all()

    def note(scores: Scores, batch: pa.RecordBatch) -> None:
        if not id_column:
            return recorder.note(loaded, scores)
        ids = [as_id(cell) or "" for cell in as_text(batch.column(id_column)).to_pylist()]
        sent = pa.table(
            {name: as_text(scorer.table.normalised(name, batch[name])) for name in table.names}
        )
        recorder.note(loaded, scores, named_rows(ids, sent.to_pylist(), arrived))
        return recorder.keep_up()

    # Explaining keeps to its lane's thread, or it would fill the pool that predictions share.
    batches = scorer.batches(None if form.reasons else threads, note)
    chunks = file_chunks(batches, form.output_format)
    return closing_after(chunks, table), scorer.table_warnings()
