"""A stored model's files: plain arrays in joblib, and a JSON manifest that describes them."""

import json
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import joblib
import numpy as np
import sqlalchemy as sa
from pydantic_core import to_json

from foldstack.model.canary import Canary
from foldstack.model.forecasting.history import History
from foldstack.model.predictor import Predictor
from foldstack.model.specification import Specification
from foldstack.model.trained import Fingerprints, OutOfFold, Trained
from foldstack.model.training_sample import TrainingSample
from foldstack.model.upgrade import arrays, documents
from foldstack.runtime.stack import StackGraphs, map_arrays
from foldstack.schemas.base import new_id
from foldstack.server.store import Store
from foldstack.server.store.files import Folder
from foldstack.server.store.history import Cause
from foldstack.server.store.leases import Lease, holding
from foldstack.server.store.registry import SAMPLE_FILE

_MODEL_FILE = "model.joblib"
_MANIFEST_FILE = "manifest.json"
_OUT_OF_FOLD_FILE = "out_of_fold.joblib"
_STACK_OUT_OF_FOLD_FILE = "stack_out_of_fold.joblib"
_HISTORY_FILE = "history.joblib"
_FINGERPRINTS_FILE = "fingerprints.joblib"

_LIBRARIES = ("foldstack", "numpy", "numba", "joblib", "scikit-learn", "lightgbm")
# joblib holds a file descriptor for each mapped array while it loads.
_MOST_MAPPED_ARRAYS = 700


@contextmanager
def publishing(
    store: Store, trained: Trained, cause: Cause, held: Lease | None = None
) -> Iterator[sa.Connection]:
    """Store a version and its report, in one transaction with whatever the block does."""
    model, report = trained.predictor.spec, trained.report
    lease = held.token if held else None
    # The lease is in the folder's name, so a worker that lost it cannot overwrite its successor.
    key = f"models/{model.name}/{model.version}-{lease or new_id()}"
    with store.files.draft(key, lease) as folder:
        _write(folder, trained)
        del trained  # So that an import never holds its model twice.
        load_predictor(folder)
        with store.reports.adding(report, lease) as connection:
            if held:
                holding(connection, held)
            store.registry.publish(connection, model, folder, cause)
            yield connection


def load_predictor(folder: Folder, share_memory: bool = False) -> tuple[Predictor, int]:
    """Return the predictor, checked against its canary rows, and its size in bytes."""
    with folder.open(_MANIFEST_FILE) as file:
        manifest = json.load(file)
    is_current = documents.is_current(manifest)
    spec = Specification.model_validate(documents.specification(manifest["model"]))
    share_memory = share_memory and manifest["array_count"] <= _MOST_MAPPED_ARRAYS
    with folder.reading(_MODEL_FILE) as path:
        stack = _load_mapped(path) if share_memory else joblib.load(path)
    canary, sample = manifest["canary"], _read_if_kept(folder, SAMPLE_FILE)
    if not is_current:
        stack, canary, sample = arrays.upgraded(spec, stack, canary, sample)
    predictor = Predictor(spec, StackGraphs.from_plain(stack), Canary(**canary))
    if sample:
        predictor.sample = TrainingSample.from_plain(**sample)
    if history := _read_if_kept(folder, _HISTORY_FILE):
        predictor.history = History.from_plain(**history)
    predictor.check()
    return predictor, predictor.bytes_in_memory()


def read_out_of_fold(folder: Folder) -> OutOfFold | None:
    """Return the out-of-fold outputs, or None for an imported model."""
    if (members := _read_if_kept(folder, _OUT_OF_FOLD_FILE)) is None:
        return None
    return OutOfFold(members, **(_read_if_kept(folder, _STACK_OUT_OF_FOLD_FILE) or {}))


def read_fingerprints(folder: Folder) -> Fingerprints | None:
    """Return the fingerprints of the training rows, or None for an imported model."""
    return cast(Fingerprints | None, _read_if_kept(folder, _FINGERPRINTS_FILE))


def _read_if_kept(folder: Folder, name: str) -> Any:
    if name not in folder.checksums:
        return None
    with folder.reading(name) as path:
        return joblib.load(path)


def count_arrays(plain: Any) -> int:
    found: list[Any] = []
    map_arrays(plain, found.append)
    return len(found)


def _write(folder: Folder, trained: Trained) -> None:
    predictor = trained.predictor
    plain = predictor.stack.graphs.plain()
    array_count = count_arrays(plain)
    kept = dict(vars(trained.out_of_fold)) if trained.out_of_fold else {}
    for name, content in (
        (_MODEL_FILE, plain),
        (_OUT_OF_FOLD_FILE, kept.pop("members", None)),
        (_STACK_OUT_OF_FOLD_FILE, kept or None),
        (SAMPLE_FILE, predictor.sample and predictor.sample.plain()),
        (_HISTORY_FILE, predictor.history and predictor.history.plain()),
        (_FINGERPRINTS_FILE, trained.fingerprints),
    ):
        if content is not None:
            folder.write(name, partial(joblib.dump, content, protocol=4))
    manifest = {
        **documents.STAMP,
        "sha256": folder.checksums[_MODEL_FILE],
        "array_count": array_count,
        "libraries": {name: version(name) for name in _LIBRARIES},
        "canary": predictor.canary,
        "model": predictor.spec,
    }
    folder.write_text(_MANIFEST_FILE, to_json(manifest, inf_nan_mode="null").decode())


def _load_mapped(path: Path) -> Any:
    """Load the arrays as views of one memory map of the file, whose pages all processes share."""
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def view(array: Any) -> Any:
        if not (array.size and isinstance(array, np.memmap)):
            return np.array(array)
        return np.ndarray(array.shape, array.dtype, pages, array.offset)

    return map_arrays(joblib.load(path, mmap_mode="r"), view)
