"""The files in a model's folder."""

import json
from importlib.metadata import version
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray

from foldstack.arrays import Integers, Matrix
from foldstack.contracts.base import Notice
from foldstack.contracts.models import Model
from foldstack.labelled.data import TrainingData
from foldstack.runtime.stored import Canary, Manifest, check_versions, count_arrays, load_stack
from foldstack.store.files import Folder

MODEL_FILE = "model.joblib"
MANIFEST_FILE = "manifest.json"
OUT_OF_FOLD_FILE = "out_of_fold.joblib"
FINGERPRINTS_FILE = "fingerprints.joblib"
_LIBRARIES = ("foldstack", "numpy", "numba", "joblib", "scikit-learn", "lightgbm")


def write_model(
    folder: Folder, model: Model, stored: dict[str, Any], canary: Canary, extras: dict[str, Any]
) -> None:
    """Write the files, then load the model back from them, which proves it on the canary rows."""
    array_count = count_arrays(stored)
    for name, content in {MODEL_FILE: stored, **extras}.items():
        folder.write(name, lambda file, content=content: joblib.dump(content, file, protocol=4))  # type: ignore[misc]
    manifest = Manifest(
        sha256=folder.checksums[MODEL_FILE],
        array_count=array_count,
        libraries={name: version(name) for name in _LIBRARIES},
        canary=canary,
        model=model,
    )
    folder.write_text(MANIFEST_FILE, manifest.model_dump_json())
    load_stack(folder.fetch(MODEL_FILE), read_manifest(model.id, folder))


def read_manifest(model_id: str, folder: Folder) -> Manifest:
    content = json.loads(folder.fetch(MANIFEST_FILE).read_bytes())
    check_versions(model_id, content)
    return Manifest.model_validate(content)


def fingerprints(matrix: Matrix, labels: Integers) -> NDArray[np.uint64]:
    """A hash of each labelled row, by which an evaluation recognises training data."""
    hashes = labels.astype(np.uint64)
    for column in matrix.T:
        bits = (np.nan_to_num(column, nan=np.inf, posinf=np.inf) + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def overlap_warnings(model_id: str, known: NDArray[np.uint64], rows: TrainingData) -> list[Notice]:
    """Warn if more of the rows are training rows than repeats within the table would explain."""
    seen = np.isin(fingerprints(rows.matrix, rows.labels), known)
    _, counts = np.unique(known, return_counts=True)
    natural = counts[counts > 1].sum() / len(known)
    noise = 3 * np.sqrt(natural * (1 - natural) / len(rows))
    whole_table = seen.all() and len(rows) == len(known)
    if seen.mean() <= natural + noise + 0.02 and not whole_table:
        return []
    message = (
        f"{seen.sum()} of the {len(rows)} rows are in the training data of {model_id}, so it does "
        "better on them than it will on new rows."
    )
    return [Notice(code="training_rows", message=message, count=int(seen.sum()))]
