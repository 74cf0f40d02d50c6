"""Erasing logged rows from every file of the store, so that they never come back."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np

from foldstack.arrays import Integers, Mask
from foldstack.errors import NotFound, StorageFull
from foldstack.schemas.datasets import Dataset
from foldstack.schemas.monitoring import Erased
from foldstack.server.operations.collected import ID, as_collected, hashes_in, only
from foldstack.server.operations.datasets import open_dataset
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store, erasures
from foldstack.server.store.files import LOGGED, Folder


def erase(store: Store, recorder: Recorder, name: str, ids: list[str] | None) -> Erased:
    """Each step can be done again, so an erasure that was cut short is finished by repeating it."""
    store.history.require(name)
    recorder.save()  # Only so that its rows are counted. The record would keep them out anyway.
    result = Erased(erased=store.database.with_room(partial(store.prediction_log.erase, name, ids)))
    hashes = None if ids is None else erasures.hashes_of(ids)
    for id_ in store.datasets.collected_from(name):
        _erase_from(store, id_, hashes, result)
    store.files.remove_loose(LOGGED)  # These are written under the lock, so none is half written.
    store.uploads.delete_all_for(name)
    store.database.rewrite()
    affected = result.changed_dataset_ids + result.deleted_dataset_ids
    trained = (model_id for id_ in affected for model_id in store.registry.trained_on(id_))
    result.model_ids = list(dict.fromkeys(trained))
    return result


def _erase_from(store: Store, dataset_id: str, hashes: Integers | None, result: Erased) -> None:
    try:
        dataset, folder = store.datasets.get(dataset_id)
    except NotFound:
        return
    try:
        kept = np.zeros(1, bool) if hashes is None else ~np.isin(hashes_in(folder)[:, ID], hashes)
        if kept.all():
            return
        if kept.any():
            store.database.with_room(partial(_keep_only, store, dataset, folder, kept))
            result.changed_dataset_ids.append(dataset_id)
            return
    except NotFound:  # Another erasure has just replaced or deleted it.
        _erase_from(store, dataset_id, hashes, result)
        return
    except StorageFull:
        pass
    with suppress(NotFound):
        store.database.with_room(partial(store.datasets.delete, dataset_id, even_if_used=True))
    result.deleted_dataset_ids.append(dataset_id)


def _keep_only(store: Store, old: Dataset, folder: Folder, kept: Mask) -> None:
    with open_dataset(store, old.id) as whole, only(whole, kept) as rest:
        dataset, files = as_collected(rest, old.collected_from or "", hashes_in(folder)[kept])
        dataset.id, dataset.created_at, dataset.erased_at = (
            old.id,
            old.created_at,
            datetime.now(UTC),
        )
        store.datasets.replace(dataset, files, folder)
