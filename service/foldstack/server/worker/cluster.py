"""The code that runs on a Dask worker.

The scheduler unpickles every task too. So a task names only this module, which imports nothing
heavy until it is used: otherwise the first job would wait for the scheduler to load the learners.
"""

import pickle
import tempfile
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldstack.errors import DamagedArtifact, TrainingFailed

if TYPE_CHECKING:
    from foldstack.evaluation.dataset.data import TrainingData

_loading = threading.Lock()


@dataclass(frozen=True)
class Address:
    """The stored location of the rows. Arrays sent to a Dask worker would be lost with it."""

    artifact_url: str
    key: str
    checksum: str


def run(pickled_work: bytes, address: Address) -> Any:
    with _loading:
        prepare_once()
        rows = _load(address)
    return pickle.loads(pickled_work)(rows)


@cache
def prepare_once() -> None:
    from threadpoolctl import threadpool_limits

    import foldstack.server.store.storage  # noqa: F401
    from foldstack.training.process import prepare

    threadpool_limits(1)
    prepare()


@lru_cache(maxsize=2)
def _load(address: Address) -> "TrainingData":
    import joblib

    from foldstack.evaluation.dataset.data import TrainingData
    from foldstack.server.store.storage import open_artifacts
    from foldstack.settings import Settings

    with tempfile.TemporaryDirectory() as scratch:
        artifacts = open_artifacts(Settings(store=Path(scratch), artifact_url=address.artifact_url))
        try:
            return TrainingData(**joblib.load(artifacts.fetch(address.key, address.checksum)))
        except DamagedArtifact:
            raise TrainingFailed(
                f"a Dask worker cannot read the job's rows in {address.artifact_url}. Set "
                "`FOLDSTACK_ARTIFACT_URL`, or share that folder with the Dask workers"
            ) from None
