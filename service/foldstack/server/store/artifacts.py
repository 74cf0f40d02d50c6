"""File storage. A file is written once under its key, and checked whenever it is read."""

import errno
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

from foldstack.errors import DamagedArtifact, StorageRefused
from foldstack.server.store.disk import NOT_ALLOWED, reporting_disk_faults

Writer = Callable[[IO[bytes]], object]


class Artifacts(Protocol):
    location: str

    def holds(self, key: str) -> bool: ...

    def write(self, key: str, writer: Writer) -> str:
        """Store a file durably, and return its SHA-256."""

    def fetch(self, key: str, checksum: str) -> Path:
        """Return the path of a local copy whose checksum has just been verified."""

    def open(self, key: str, checksum: str) -> IO[bytes]:
        """Open a verified file, and leave no copy of it behind."""

    def remove(self, folder: str) -> None:
        """Remove a folder, and raise an error if it is still there."""


class LocalArtifacts:
    def __init__(self, root: Path) -> None:
        self._root, self.location = root, str(root)

    def holds(self, key: str) -> bool:
        return (self._root / key).is_file()

    def write(self, key: str, writer: Writer) -> str:
        path = self._root / key
        with reporting_disk_faults(), _reporting_refusal(key):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                writer(file)
                file.flush()
                os.fsync(file.fileno())
            if os.name == "posix":
                for folder in path.parents[: key.count("/") + 2]:
                    _sync_folder(folder)
        return checksum_of(path)

    def fetch(self, key: str, checksum: str) -> Path:
        path = self._root / key
        try:
            found = checksum_of(path)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise missing(key) from None
        except OSError as error:
            if error.errno not in (errno.EIO, errno.EACCES):
                raise
            message = f"The stored file {key} cannot be read: {error.strerror}."
            raise DamagedArtifact(message) from error
        if found != checksum:
            raise damaged(key)
        return path

    def open(self, key: str, checksum: str) -> IO[bytes]:
        try:
            return self.fetch(key, checksum).open("rb")
        except FileNotFoundError:
            raise missing(key) from None

    def remove(self, folder: str) -> None:
        path = self._root / folder
        # Errors are ignored at first, since another process may be removing the same files.
        shutil.rmtree(path, ignore_errors=True)
        try:
            shutil.rmtree(path)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or os.path.lexists(path):
                reason = error.strerror or error
                raise StorageRefused(f"The disk refused to delete {folder}: {reason}.") from error


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def missing(key: str) -> DamagedArtifact:
    return DamagedArtifact(
        f"The stored file {key} is missing. Restore it from a backup. Or check that every process "
        "has the same `FOLDSTACK_ARTIFACT_URL`."
    )


def damaged(key: str) -> DamagedArtifact:
    return DamagedArtifact(
        f"The stored file {key} does not match its checksum, so it is not loaded. Restore it from "
        "a backup."
    )


@contextmanager
def _reporting_refusal(key: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in NOT_ALLOWED:
            raise
        raise StorageRefused(f"The file {key} cannot be stored: {error.strerror}.") from error


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
