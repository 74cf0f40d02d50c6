"""Scoring an uploaded file into CSV."""

import csv
import io
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.compute as pc

from foldstack.contracts.datasets import Upload
from foldstack.contracts.predictions import PredictFileForm
from foldstack.operations.datasets import open_upload
from foldstack.predictor.predictor import Predictor
from foldstack.predictor.table_scoring import TableScorer
from foldstack.store import Store
from foldstack.tables.table import TEXT
from foldstack.tables.values import NUMBER_PATTERN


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
            yield _as_csv([[name] for name in _inert(pa.array(scorer.names, TEXT)).to_pylist()])
            for batch in scorer.batches(threads):
                yield _as_csv([_as_cells(column) for column in batch.columns])

    return chunks()


def _as_cells(column: pa.Array) -> list[str]:
    if pa.types.is_floating(column.type):
        return column.cast(TEXT).to_pylist()
    encoded = pc.dictionary_encode(column)
    return _inert(encoded.dictionary).to_numpy(False)[encoded.indices.to_numpy()].tolist()


def _inert(texts: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    formula = pc.match_substring_regex(texts, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(texts, rf"^ *(?:{NUMBER_PATTERN}|[-+]?[0-9.,]*) *$")
    guarded = pc.utf8_replace_slice(texts, 0, 0, "'")
    return pc.if_else(pc.and_not(formula, number), guarded, texts)


def _as_csv(columns: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(zip(*columns, strict=True))
    return text.getvalue().encode()
