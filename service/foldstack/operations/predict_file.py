"""Scoring an uploaded file into CSV."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack

from foldstack.contracts.datasets import Upload
from foldstack.contracts.predictions import PredictFileForm
from foldstack.operations.datasets import open_upload
from foldstack.predictor.predictor import Predictor
from foldstack.predictor.table_scoring import TableScorer
from foldstack.store import Store
from foldstack.tables.writing import csv_chunks


def predict_file(
    store: Store, predictor: Predictor, upload: Upload, form: PredictFileForm, threads: Executor
) -> Iterator[bytes]:
    """Whatever can be refused is refused here, before any of the reply is sent."""
    with ExitStack() as on_error:
        table = on_error.enter_context(open_upload(store, upload))
        scorer = TableScorer(predictor, table, form.keep, form.strict)
        on_error.pop_all()

    def chunks() -> Iterator[bytes]:
        with table:
            yield from csv_chunks(scorer.batches(threads))

    return chunks()
