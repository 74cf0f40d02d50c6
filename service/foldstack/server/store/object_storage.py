"""Artifacts in S3-compatible storage, behind a bounded local cache."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import IO

import fsspec

from foldstack.errors import FoldstackError, StorageFull, StorageRefused, Unavailable, require_extra
from foldstack.server.store.artifacts import Writer, checksum_of, damaged, missing
from foldstack.server.store.disk import reporting_disk_faults

# A path that was just handed out may not have been opened yet.
_SECONDS_IN_USE = 2
_SECONDS_TO_TRANSFER = 3600
# The client's read timeout starts only once a request is sent in full. It misses a server that
# never answers `Expect: 100-continue` or stops reading, so whole calls have a deadline too.
_MOST_BYTES_IN_MEMORY = 64 << 20
_SECONDS_TO_ANSWER = 25
_SLOWEST_BYTES_PER_SECOND = 256 * 1024
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_PASSING_CODES = ("RequestTimeout", "SlowDown", "IncompleteBody")


class ObjectStorage:
    """S3-compatible storage, whose endpoint and keys come from the usual AWS_* variables."""

    def __init__(self, url: str, cache: Path, cache_bytes: float) -> None:
        require_extra("s3", "s3fs", "`FOLDSTACK_ARTIFACT_URL`")
        impatient = {"connect_timeout": 3, "read_timeout": 20, "retries": {"max_attempts": 1}}
        self._storage, root = fsspec.core.url_to_fs(
            url, config_kwargs=impatient, use_listings_cache=False, skip_instance_cache=True
        )
        self._storage.retries = 2
        self._root, self._cache, self._cache_bytes = root.rstrip("/"), cache, cache_bytes
        self.location = url

    def holds(self, key: str) -> bool:
        # Not `exists`, which takes some errors for a no.
        with self._reaching_storage(), suppress(FileNotFoundError):
            return bool(self._storage.info(f"{self._root}/{key}", timeout=_SECONDS_TO_ANSWER))
        return False

    def write(self, key: str, writer: Writer) -> str:
        with self._partial_file() as partial:
            with partial.open("wb") as file:
                writer(file)
            seconds = _SECONDS_TO_ANSWER + partial.stat().st_size / _SLOWEST_BYTES_PER_SECOND
            with self._reaching_storage(change=f"store {key}"):
                self._storage.put_file(str(partial), f"{self._root}/{key}", timeout=seconds)
            # Not cached: the check before publishing should read what the storage really holds.
            return checksum_of(partial)

    def fetch(self, key: str, checksum: str) -> Path:
        cached = self._cache / checksum
        with suppress(FileNotFoundError):
            os.utime(cached)
            if checksum_of(cached) == checksum:
                return cached
        with self._partial_file() as partial:
            with self._reaching_storage():
                try:
                    self._storage.get_file(f"{self._root}/{key}", str(partial))
                except FileNotFoundError:
                    raise missing(key) from None
            if checksum_of(partial) != checksum:
                raise damaged(key)
            partial.replace(cached)
        self._trim()
        return cached

    def open(self, key: str, checksum: str) -> IO[bytes]:
        with ExitStack() as on_error, self._reaching_storage():
            # It has no name, so not even a crash leaves a copy behind.
            copy = on_error.enter_context(tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY))
            digest = hashlib.sha256()
            try:
                with self._storage.open(f"{self._root}/{key}", "rb") as stored:
                    while block := stored.read(_MOST_BYTES_IN_MEMORY):
                        digest.update(block)
                        copy.write(block)
            except FileNotFoundError:
                raise missing(key) from None
            if digest.hexdigest() != checksum:
                raise damaged(key)
            copy.seek(0)
            on_error.pop_all()
        return copy

    def remove(self, folder: str) -> None:
        with self._reaching_storage(change=f"delete {folder}"), suppress(FileNotFoundError):
            # One by one, since `rm` drops the errors that a bulk delete lists in its reply.
            for key in self._storage.find(f"{self._root}/{folder}/", timeout=_SECONDS_TO_ANSWER):
                with suppress(FileNotFoundError):
                    self._storage.rm_file(key, timeout=_SECONDS_TO_ANSWER)

    @contextmanager
    def _partial_file(self) -> Iterator[Path]:
        with reporting_disk_faults():
            self._cache.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(".partial", dir=self._cache)
            os.close(descriptor)
            try:
                yield Path(name)
            finally:
                Path(name).unlink(missing_ok=True)

    @contextmanager
    def _reaching_storage(self, change: str | None = None) -> Iterator[None]:
        try:
            with reporting_disk_faults():
                yield
        except FoldstackError:
            raise
        except Exception as error:  # s3fs passes on those of botocore, aiohttp and asyncio.
            raise _explained(error, change) from error

    def _trim(self) -> None:
        files = []
        for path in self._cache.iterdir():
            with suppress(FileNotFoundError):
                files.append((path.stat().st_mtime, path.stat().st_size, path))
        total = 0
        for used, size, path in sorted(files, reverse=True):
            total += size
            idle, partial = time.time() - used, path.suffix == ".partial"
            if (
                idle > _SECONDS_TO_TRANSFER
                if partial
                else idle > _SECONDS_IN_USE and total > self._cache_bytes
            ):
                path.unlink(missing_ok=True)


def _explained(error: Exception, change: str | None) -> FoldstackError:
    # s3fs turns a reply into an OSError, whose cause is botocore's error with the reply in it.
    reply = getattr(error.__cause__, "response", None) or {}
    status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    code = reply.get("Error", {}).get("Code") or type(error).__name__
    reason = f"{code}: {str(error)[:200] or 'no answer in time'}"
    if status == HTTPStatus.INSUFFICIENT_STORAGE:
        return StorageFull(f"The object storage is full ({reason}). Free some space.")
    is_declined = HTTPStatus.BAD_REQUEST <= status < HTTPStatus.INTERNAL_SERVER_ERROR
    if change and is_declined and status not in _PASSING_STATUSES and code not in _PASSING_CODES:
        return StorageRefused(
            f"The object storage refused to {change} ({reason}). Check the bucket, and what the "
            "service's keys may do in it."
        )
    return Unavailable(f"The object storage cannot be used at present ({reason}).")
