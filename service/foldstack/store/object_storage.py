"""Artifacts in S3-compatible storage, behind a bounded local cache."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import fsspec

from foldstack.errors import FoldstackError, Unavailable, require_extra
from foldstack.store.artifacts import Writer, checksum_of, damaged, missing
from foldstack.store.disk import reporting_disk_faults

# A path that was just handed out may not have been opened yet.
_SECONDS_IN_USE = 2
_SECONDS_TO_TRANSFER = 3600


class ObjectStorage:
    """The endpoint and the keys come from the usual AWS_* variables."""

    def __init__(self, url: str, cache: Path, cache_bytes: float) -> None:
        require_extra("s3", "s3fs", "FOLDSTACK_ARTIFACT_URL")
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
            return bool(self._storage.info(f"{self._root}/{key}"))
        return False

    def write(self, key: str, writer: Writer) -> str:
        with self._partial_file() as partial:
            with partial.open("wb") as file:
                writer(file)
            with self._reaching_storage():
                self._storage.put_file(str(partial), f"{self._root}/{key}")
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

    def remove(self, folder: str) -> None:
        with self._reaching_storage(), suppress(FileNotFoundError):
            if keys := self._storage.find(f"{self._root}/{folder}/"):
                self._storage.rm(keys)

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
    def _reaching_storage(self) -> Iterator[None]:
        try:
            with reporting_disk_faults():
                yield
        except FoldstackError:
            raise
        except Exception as error:  # s3fs passes on those of botocore, aiohttp and asyncio.
            raise Unavailable(
                f"The object storage cannot be used at present ({type(error).__name__}: "
                f"{str(error)[:200]})."
            ) from error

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
