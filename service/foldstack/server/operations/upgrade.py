"""Filling in what earlier formats did not store: models' samples, and data sets' logged IDs."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace

import joblib
import numpy as np

from foldstack.arrays import Encoded
from foldstack.data.arrow_types import as_text
from foldstack.data.table import Table
from foldstack.errors import FoldstackError
from foldstack.evaluation.dataset.reading import new_rows
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.model.training_sample import TrainingSample
from foldstack.schemas.base import Document
from foldstack.server.operations.collected import as_collected, as_table, hashes_of
from foldstack.server.operations.datasets import open_dataset
from foldstack.server.store import Store
from foldstack.server.store.model_folder import load_predictor, read_out_of_fold
from foldstack.server.store.registry import SAMPLE_FILE

logger = logging.getLogger(__name__)

_MOST_CELLS = 20_000_000
"""Larger tables are skipped, since the table is read whole in a process meant for predicting."""


def fill_in_samples(store: Store, model_ids: list[str]) -> None:
    for model_id in model_ids:
        try:
            spec = store.registry.specification(model_id)
            is_small = spec.row_count * len(spec.columns) <= _MOST_CELLS
            if spec.dataset_ids and is_small and not spec.is_forecasting:
                write = partial(joblib.dump, _sample(store, model_id), protocol=4)
                store.registry.add_file(model_id, SAMPLE_FILE, write)
        except FoldstackError as error:
            logger.warning("%s cannot be explained or monitored: %s", model_id, error)


def _sample(store: Store, model_id: str) -> Document:
    _, folder = store.registry.locate(model_id)
    (predictor, _), kept = load_predictor(folder), read_out_of_fold(folder)
    assert kept is not None
    with open_dataset(store, predictor.spec.dataset_ids[0]) as table:
        rows, _ = new_rows(table, ColumnRoles.of(predictor.spec))
    members = [kept.members[name][: len(rows)] for name in predictor.stack.member_names]
    scored = ~np.isnan(members[0][:, 0])
    outputs = np.full((len(rows), predictor.outputs), np.nan)
    outputs[scored] = predictor.stack.upper(rows.matrix[scored], *(m[scored] for m in members))
    background = predictor.background_for(Encoded(rows.matrix), outputs, rows.groups)
    sample = TrainingSample.of(predictor.monitored, rows.matrix, outputs, rows.targets, background)
    return sample.plain()


def trace_datasets(store: Store, dataset_ids: list[str]) -> None:
    """Find the data sets that were collected from logged rows, by the rows that are still there."""
    for id_ in dataset_ids:
        try:
            _trace(store, id_)
        except FoldstackError as error:
            logger.warning("No erasure can reach the data set %s: %s", id_, error)


def _trace(store: Store, dataset_id: str) -> None:
    old, folder = store.datasets.get(dataset_id)
    names = [column.name for column in old.columns]
    for model in map(store.registry.specification, store.registry.names()):
        logged = store.prediction_log.labelled_rows(model.name, 0, old.created_at.timestamp())
        if not logged or model.target.name not in names:
            continue
        ids = defaultdict(list)
        with as_table(store, model, logged) as table:
            for row, cells in zip(logged, _lines(table, names), strict=True):
                ids[cells].append(row)
        with open_dataset(store, dataset_id) as table:
            found = [ids[cells].pop() if ids[cells] else None for cells in _lines(table, names)]
            # A table that was sent as JSON may share a few rows with the log by chance.
            if 2 * sum(map(bool, found)) >= len(found):
                rows = [
                    row or SimpleNamespace(id="", case_at=(dataset_id, at), label="")
                    for at, row in enumerate(found)
                ]
                traced, files = as_collected(table, model.name, hashes_of(rows))
                traced.id, traced.created_at = old.id, old.created_at
                return store.datasets.replace(traced, files, folder)
    return store.datasets.update(old)


def _lines(table: Table, names: list[str]) -> Iterator[tuple[str, ...]]:
    for batch in table.raw_batches():
        yield from zip(
            *(
                as_text(table.normalised(name, batch[name])).to_pylist()
                if name in table.names
                else [""] * len(batch)
                for name in names
            ),
            strict=True,
        )
