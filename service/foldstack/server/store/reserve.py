"""Disk space set aside beside SQLite, which cannot even delete a row without writing."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from foldstack.server.store.disk import NO_ROOM
from foldstack.settings import MEBIBYTE

RESERVE_FILE = "reserve"

# Twice what the write-ahead log grows to before SQLite starts to reuse it.
_RESERVED_BYTES = 8 * MEBIBYTE
# Enough for a small transaction. Whatever filled the disk may take what is released, so the
# reserve goes a little at a time.
_STEP_BYTES = MEBIBYTE // 4


class Reserve:
    """A file of random bytes, since zeros would take no room on a file system that compresses.

    It is only an aid, so a failure to keep it is never an error.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / RESERVE_FILE

    def create(self) -> None:
        with suppress(OSError):
            self._path.touch()
        self.refill()

    def refill(self) -> None:
        with suppress(OSError):
            if (lacking := _RESERVED_BYTES - self._path.stat().st_size) > 0:
                with self._path.open("ab", buffering=0) as file:
                    file.write(os.urandom(lacking))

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
