"""Running a job's (member, fold) fits on a Dask cluster."""

import pickle
import threading
import time
import weakref
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import fields
from functools import partial
from typing import Any

import joblib
from distributed import Client

from foldstack.errors import TrainingFailed, Unavailable
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.server.store import Store
from foldstack.server.store.leases import Lease
from foldstack.server.worker.cluster import Address, run
from foldstack.training.stacking.pool import Pool, Work

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 30
_SECONDS_BETWEEN_COUNTS = 1
_DESERTED = (
    f"The Dask cluster lost its last worker, and none came back in {_SECONDS_FOR_A_WORKER} s."
)


class ClusterPool(Pool):
    def __init__(self, store: Store, lease: Lease) -> None:
        super().__init__()
        self._written: list[tuple[weakref.ref[TrainingData], Address]] = []
        self._sent: list[weakref.ref[Future[Any]]] = []
        self._closed, self._deserted = threading.Event(), threading.Event()
        # Dask has one thread for the callbacks of all clients. A result that is asked of a closing
        # client may never come, and there it would hold up every later job.
        self._fetching = ThreadPoolExecutor(1, thread_name_prefix="dask-results")
        with ExitStack() as stack:
            self._client = stack.enter_context(_connect(store.settings.dask_scheduler or ""))
            self.width = _width(self._client)
            self._folder = stack.enter_context(
                store.files.draft(f"scratch/{lease.token}", lease.token)
            )
            self._cleanup = stack.pop_all()
        threading.Thread(target=self._watch_workers, name="dask-watch", daemon=True).start()

    def submit(self, work: Work, rows: TrainingData) -> Future[Any]:
        local: Future[Any] = Future()
        self._sent.append(weakref.ref(local))  # Before the check, so that the watch misses none.
        if self._deserted.is_set():
            raise TrainingFailed(_DESERTED)
        address = self._address_of(rows)
        remote = self._client.submit(run, pickle.dumps(work), address, pure=False)
        remote.add_done_callback(partial(self._fetch, local, address))
        local.add_done_callback(lambda done: done.cancelled() and remote.cancel())
        return local

    def close(self) -> None:
        self._closed.set()
        super().close()
        self._fetching.shutdown(wait=False, cancel_futures=True)
        self._cleanup.close()

    def _watch_workers(self) -> None:
        """Fail the pending fits once no worker is left, since Dask would let them wait for ever."""
        last_seen = time.monotonic()
        while time.monotonic() < last_seen + _SECONDS_FOR_A_WORKER:
            if self._closed.wait(_SECONDS_BETWEEN_COUNTS):
                return
            if not self._has_no_workers():
                last_seen = time.monotonic()
        self._deserted.set()
        for reference in self._sent:
            if local := reference():
                with suppress(InvalidStateError):  # It has ended.
                    local.set_exception(TrainingFailed(_DESERTED))

    def _has_no_workers(self) -> bool:
        try:
            return not self._client.nthreads()
        except Exception:  # A lost scheduler fails the fits by itself, with its own reason.
            return False

    def _address_of(self, rows: TrainingData) -> Address:
        for earlier, address in self._written:
            if earlier() is rows:
                return address
        name = f"rows-{len(self._written)}.joblib"
        # Not `vars`, which would add what the rows have cached.
        plain = {field.name: getattr(rows, field.name) for field in fields(rows)}
        self._folder.write(name, partial(joblib.dump, plain))
        location, key = self._folder.artifacts.location, f"{self._folder.key}/{name}"
        address = Address(location, key, self._folder.checksums[name])
        self._written.append((weakref.ref(rows), address))
        return address

    def _fetch(self, local: Future[Any], address: Address, remote: Any) -> None:
        with suppress(RuntimeError):  # The pool is closed.
            self._fetching.submit(self._pass_on, local, address, remote)

    def _pass_on(self, local: Future[Any], address: Address, remote: Any) -> None:
        with suppress(InvalidStateError):  # It was given up meanwhile.
            try:
                local.set_result(remote.result())
            except Unavailable as error:
                local.set_exception(self._storage_failure(address, error))
            except BaseException as error:
                lost = remote.cancelled() or not isinstance(error, Exception)
                local.set_exception(
                    TrainingFailed(f"the Dask scheduler was lost ({error})") if lost else error
                )

    def _storage_failure(self, address: Address, error: Unavailable) -> Exception:
        """Tell an outage, which a job waits out, from a worker with wrong keys, which fails it."""
        try:
            self._folder.artifacts.holds(address.key)
        except Unavailable:
            return error
        return TrainingFailed(
            f"a Dask worker cannot use the storage that the service can, so check its AWS_* "
            f"variables. {error}"
        )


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
