"""Disk space set aside beside SQLite, which cannot even delete a row without writing."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foldstack.errors import StorageFull
from foldstack.server.store.disk import NO_ROOM
from foldstack.settings import MEBIBYTE

RESERVE_FILE = "reserve"

# Twice what the write-ahead log grows to before SQLite starts to reuse it.
_RESERVED_BYTES = 8 * MEBIBYTE
# Enough for a small transaction. Whatever filled the disk may take what is released, so the
# reserve goes a little at a time.
_STEP_BYTES = MEBIBYTE // 4
# After this, the process that borrowed the reserve is taken to have died.
_SECONDS_OF_A_LOAN = 300


class Reserve:
    """A file of random bytes, since zeros would take no room on a file system that compresses.

    It grows with the database, since an erasure writes all of that anew. It is only an aid, so a
    failure to keep it is never an error.
    """

    def __init__(self, database: Path) -> None:
        self._database, self._path = database, database.with_name(RESERVE_FILE)
        self._loan = database.with_name(f"{RESERVE_FILE}.lent")

    def create(self) -> None:
        with suppress(OSError):
            self._path.touch()
            self._loan.unlink(missing_ok=True)
        self.refill()

    def refill(self) -> None:
        """Take back the room before an ordinary write, or refuse the write while it is lent."""
        with suppress(OSError):
            if time.time() - self._loan.stat().st_mtime < _SECONDS_OF_A_LOAN:
                raise StorageFull("The database's disk is full. Free some space.")
        with suppress(OSError):
            size = self._path.stat().st_size
            lacking = _RESERVED_BYTES + self._database.stat().st_size - size
            # A large store that comes without a reserve must not lose the last of its disk to one.
            keeps_up = lacking <= 2 * _RESERVED_BYTES
            fits = keeps_up or 2 * lacking < shutil.disk_usage(self._path.parent).free
            self._grow_to(size + lacking if fits else _RESERVED_BYTES)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Release all of it for the block, during which no process writes anything ordinary."""
        size = 0
        with suppress(OSError):
            size = self._path.stat().st_size
            self._loan.touch()
            os.truncate(self._path, 0)
        try:
            yield
        finally:
            with suppress(OSError):
                self._grow_to(size)
            with suppress(OSError):
                self._loan.unlink()

    def _grow_to(self, size: int) -> None:
        while (lacking := size - self._path.stat().st_size) > 0:
            with self._path.open("ab", buffering=0) as file:
                file.write(os.urandom(min(lacking, _RESERVED_BYTES)))

    def make_room(self) -> None:
        with suppress(OSError):
            for size in reversed(range(0, self._path.stat().st_size, _STEP_BYTES)):
                if not ((obstacle := self.obstacle()) and obstacle.errno in NO_ROOM):
                    return
                os.truncate(self._path, size)

    def obstacle(self) -> OSError | None:
        """Return the error of a small trial write, if any. Unlike free space, it shows a quota."""
        try:
            with tempfile.TemporaryFile(dir=self._path.parent) as file:
                file.write(os.urandom(_STEP_BYTES))
        except OSError as error:
            return error
        return None
