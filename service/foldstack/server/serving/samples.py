"""The training sample of a model of format 1, which is made from its stored table."""

import threading

import numpy as np

from foldstack.errors import Conflict, NotFound
from foldstack.model.training_sample import TrainingSample
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.store import Store
from foldstack.server.store.model_folder import read_out_of_fold
from foldstack.threads import importing

_MOST_CELLS = 20_000_000
"""The table is read whole, in a process that is there to predict."""
_making = threading.Lock()


def ensure_sample(store: Store, loaded: LoadedModel) -> TrainingSample:
    predictor = loaded.predictor
    if predictor.sample is None and predictor.model.dataset_id:
        with _making:
            if predictor.sample is None and not loaded.why_no_sample:
                _make(store, loaded)
    if loaded.why_no_sample:
        raise Conflict(
            f"{predictor.model.id} cannot be explained or monitored. It was trained by an earlier "
            f"release, so that takes its table, which {loaded.why_no_sample}."
        )
    return predictor.required_sample()


def _make(store: Store, loaded: LoadedModel) -> None:
    with importing:
        from foldstack.evaluation.dataset.reading import new_rows
        from foldstack.evaluation.dataset.roles import ColumnRoles
        from foldstack.server.operations.datasets import open_dataset
    predictor, model = loaded.predictor, loaded.predictor.model
    if model.row_count * len(model.columns) > _MOST_CELLS:
        loaded.why_no_sample = "is too large to read here. Train with `from_model` and no changes"
        return
    try:
        with open_dataset(store, model.dataset_id) as table:
            rows, _ = new_rows(table, ColumnRoles.of(model))
    except NotFound:
        loaded.why_no_sample = "has been deleted. Train it again"
        return
    kept = read_out_of_fold(loaded.folder)
    assert kept is not None
    members = [kept.members[name][: len(rows)] for name in predictor.stack.member_names]
    scored = ~np.isnan(members[0][:, 0])
    outputs = np.full((len(rows), predictor.outputs), np.nan)
    outputs[scored] = predictor.stack.upper(
        rows.matrix[scored], *(each[scored] for each in members)
    )
    predictor.sample = TrainingSample.of(predictor.monitored, rows.matrix, outputs, rows.targets)
