"""Adding a training sample to the stored models that lack one, from their data sets."""

import logging
from functools import partial

import joblib
import numpy as np

from foldstack.arrays import Encoded
from foldstack.errors import FoldstackError
from foldstack.evaluation.dataset.reading import new_rows
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.model.training_sample import TrainingSample
from foldstack.schemas.base import Document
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
            if spec.dataset_ids and spec.row_count * len(spec.columns) <= _MOST_CELLS:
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
    encoded = Encoded(rows.matrix)
    return TrainingSample.of(predictor.monitored, encoded, outputs, rows.targets).plain()
