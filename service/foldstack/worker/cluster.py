"""Running a job's (member, fold) fits on a Dask cluster."""

import tempfile
import threading
import warnings
import weakref
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import joblib
from distributed import Client
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from foldstack.errors import DamagedArtifact, TrainingFailed
from foldstack.settings import Settings
from foldstack.stacking.pool import Pool, Work
from foldstack.stacking.rows import Rows
from foldstack.stacking.warm_up import warm_up
from foldstack.store import Store
from foldstack.store.artifacts import open_artifacts
from foldstack.store.leases import Lease

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 30
_loading = threading.Lock()


@dataclass(frozen=True)
class Address:
    """Where a Dask worker finds the rows. Arrays sent to it instead would die with it."""

    artifact_url: str
    key: str
    checksum: str


class ClusterPool(Pool):
    def __init__(self, store: Store, lease: Lease) -> None:
        super().__init__()
        settings, self._cleanup = store.settings, ExitStack()
        self._url = settings.artifact_url or str(settings.store.resolve() / "artifacts")
        self._written: list[tuple[weakref.ref[Rows], Address]] = []
        with ExitStack() as stack:
            self._client = stack.enter_context(_connect(settings.dask_scheduler or ""))
            self.width = _width(self._client)
            self._folder = stack.enter_context(
                store.files.draft(f"scratch/{lease.token}", lease.token)
            )
            self._cleanup = stack.pop_all()

    def submit(self, work: Work, rows: Rows) -> Future[Any]:
        remote = self._client.submit(_run, work, self._address_of(rows), pure=False)
        local: Future[Any] = Future()
        remote.add_done_callback(partial(_pass_on, local))
        local.add_done_callback(lambda done: done.cancelled() and remote.cancel())
        return local

    def close(self) -> None:
        super().close()
        self._cleanup.close()

    def _address_of(self, rows: Rows) -> Address:
        for earlier, address in self._written:
            if earlier() is rows:
                return address
        name = f"rows-{len(self._written)}.joblib"
        self._folder.write(name, partial(joblib.dump, vars(rows)))
        address = Address(self._url, f"{self._folder.key}/{name}", self._folder.checksums[name])
        self._written.append((weakref.ref(rows), address))
        return address


def _connect(scheduler: str) -> Any:
    try:
        return Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TrainingFailed(
            f"The Dask scheduler at {scheduler} cannot be reached: {error}"
        ) from None


def _width(client: Any) -> int:
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError:
        raise TrainingFailed("The Dask cluster has no workers.") from None
    return max(1, sum(client.nthreads().values()))


def _pass_on(local: Future[Any], remote: Any) -> None:
    with suppress(InvalidStateError):  # It was given up meanwhile.
        try:
            local.set_result(remote.result())
        except BaseException as error:
            lost = remote.cancelled() or not isinstance(error, Exception)
            local.set_exception(
                TrainingFailed(f"the Dask scheduler was lost ({error})") if lost else error
            )


@cache
def _prepare() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    threadpool_limits(1)
    warm_up()


def dask_setup(worker: Any) -> None:
    """`dask worker --preload foldstack.worker.cluster` calls this, so no job waits for imports."""
    _prepare()


def _run(work: Work, address: Address) -> Any:
    with _loading:
        _prepare()
        rows = _load(address)
    return work(rows)


@lru_cache(maxsize=2)
def _load(address: Address) -> Rows:
    with tempfile.TemporaryDirectory() as scratch:
        artifacts = open_artifacts(Settings(store=Path(scratch), artifact_url=address.artifact_url))
        try:
            return Rows(**joblib.load(artifacts.fetch(address.key, address.checksum)))
        except DamagedArtifact:
            raise TrainingFailed(
                f"a Dask worker cannot read the job's rows in {address.artifact_url}. Set "
                "FOLDSTACK_ARTIFACT_URL, or share that folder with the Dask workers"
            ) from None
