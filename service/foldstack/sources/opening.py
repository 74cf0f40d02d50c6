"""Opening whatever a caller gives as a table, as one file."""

import math
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from foldstack.errors import InvalidInput, TooLarge, quoted
from foldstack.sources import SizeCheck
from foldstack.sources.query import Query

Data = Any
"""A pandas, Polars or Arrow frame, a path, an address or a `Query`."""

# One slash is enough, since pathlib drops the second. One letter would be a Windows drive.
_SCHEME = re.compile(r"\s*([a-z][a-z0-9+.-]+):/", re.IGNORECASE)


class TableFile(NamedTuple):
    name: str
    """What a data set is called. It holds no password and no query string."""
    content: IO[bytes]


@contextmanager
def opened(data: Data, most_bytes: float = math.inf) -> Iterator[TableFile]:
    """Yield the table as a file. Only what it needs is imported, so a plain file opens quickly."""
    if isinstance(data, TableFile):
        data.content.seek(0)
        yield data
    elif is_local(data) and not (path := Path(data).expanduser()).is_dir():
        with path.open("rb") as content:
            yield TableFile(path.name, content)
    else:
        with tempfile.TemporaryFile() as file:

            def check_size(size: int) -> None:
                if size > most_bytes:
                    mebibytes = most_bytes / (1 << 20)
                    raise TooLarge(
                        f"The table is over the limit of {mebibytes:g} MiB. Raise "
                        "`FOLDSTACK_MAX_UPLOAD_MB` to allow more."
                    )

            name = _fetch(data, file, check_size)
            file.seek(0)
            yield TableFile(name, file)


def is_local(data: Data) -> bool:
    return isinstance(data, str | os.PathLike) and not _SCHEME.match(os.fspath(data))


def _fetch(data: Data, file: IO[bytes], check_size: SizeCheck) -> str:
    """Write the table to the file, and return its name."""
    if isinstance(data, Query):
        from foldstack.sources.sql_reading import copy_result

        copy_result(data, file, check_size)
        return "query"
    if is_local(data):
        from foldstack.sources.folders import copy_folder

        folder = Path(data).expanduser().resolve()
        copy_folder(str(folder), None, file, check_size)
        return folder.name
    if isinstance(data, str | os.PathLike):
        from foldstack.sources.addresses import DOWNLOADS

        address = os.fspath(data).strip()
        scheme, _, rest = address.partition(":")
        if (download := DOWNLOADS.get(scheme.lower())) and rest.startswith("//"):
            return download(f"{scheme.lower()}:{rest}", file, check_size)
        raise InvalidInput(
            f"The table's address begins with {quoted(scheme)}. It must be text that begins with "
            "s3://, http:// or https://. To read from a database, use `foldstack.Query` in Python "
            "or `--sql` on the command line."
        )
    from foldstack.data.readers.frames import as_arrow, is_frame
    from foldstack.sources.parquet import write_frame

    if not is_frame(data):
        raise InvalidInput(
            "The table must be a pandas or Polars DataFrame, a path, an address or a SQL query, "
            f"not a {type(data).__name__}. Make a DataFrame with `pandas.DataFrame(…)`, or with "
            "`.collect()` if it is lazy. For NumPy arrays, use `foldstack.sklearn`."
        )
    write_frame(as_arrow(data), file)
    return "frame"
