"""Turning a failed write into an error that says what is wrong with the disk."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldstack.errors import StorageFull, StorageRefused

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
_NO_FOLDER = (errno.ENOENT, errno.ENOTDIR)


@contextmanager
def reporting_disk_faults() -> Iterator[None]:
    """Raise a clear error for a full disk, or a temporary folder that is missing or read-only."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_ROOM:
            raise StorageFull(
                f"The disk is full ({error.strerror}). Free some space and try again."
            ) from error
        if error.errno in NOT_ALLOWED + _NO_FOLDER and _is_about_a_temporary_file(error):
            raise StorageRefused(
                f"The service's temporary folder {tempfile.tempdir} cannot be used "
                f"({error.strerror}). Restore it. Or restart with another `TMPDIR`."
            ) from error
        raise


def _is_about_a_temporary_file(error: OSError) -> bool:
    # `tempfile` settles on its folder at first use, and never looks again.
    if not (tempfile.tempdir and isinstance(error.filename, str)):
        return False
    return Path(tempfile.tempdir) in (Path(error.filename), Path(error.filename).parent)
