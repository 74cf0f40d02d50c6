"""A zip of one JSON document and the .npy arrays that it refers to. Nothing in it is a pickle."""

import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from pydantic_core import from_json

from foldstack.data.parsing.json_text import nesting_depth
from foldstack.errors import FoldstackError, TooLarge, UnreadableFile, quoted
from foldstack.runtime.stack import map_arrays
from foldstack.schemas.base import Document
from foldstack.settings import MEBIBYTE, Limits

DOCUMENT = "model.json"
_ARRAY = "$array"
_DTYPES = [np.dtype(name) for name in ("<f8", "<f4", "<i8", "<u8", "?")]
_MOST_DEPTH = 32
# Room for some 250,000 arrays. The list of a zip's members takes ten times its size in memory.
_LARGEST_DIRECTORY = 16 * MEBIBYTE


def write_archive(file: IO[bytes], document: Document) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def stored(array: Any) -> Document:
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=array.nbytes > 1 << 30) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
            return {_ARRAY: name}

        text = json.dumps(map_arrays(document, stored), separators=(",", ":"), allow_nan=False)
        with archive.open(DOCUMENT, "w") as member:
            member.write(text.encode())


def damaged(problem: str) -> UnreadableFile:
    return UnreadableFile(
        f"The model file is damaged: {problem.rstrip('.')}. Save or export the model again."
    )


class Archive:
    """Reads a file that anyone may have written, within the limits."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        file.seek(0)
        if file.read(4) != b"PK\x03\x04":
            raise _not_a_model()
        self._file = _CappedReads(file)
        with _parsing("it is not a whole zip archive"):
            self._zip = zipfile.ZipFile(self._file)
        self._file.cap = math.inf
        self._unread = {member.filename: member for member in self._zip.infolist()}
        if DOCUMENT not in self._unread:
            raise _not_a_model()
        if sum(member.file_size for member in self._unread.values()) > limits.max_upload_bytes:
            raise TooLarge(
                f"The model file unpacks to more than {limits.max_upload_mb:g} MiB "
                "(FOLDSTACK_MAX_UPLOAD_MB)."
            )
        if self._unread[DOCUMENT].file_size > limits.max_json_bytes:
            raise TooLarge(
                f"The model file holds more than {limits.max_json_mb:g} MiB of JSON "
                "(FOLDSTACK_MAX_JSON_MB)."
            )

    def document(self) -> Document:
        with _parsing(f"{DOCUMENT} cannot be read"), self._opened(DOCUMENT) as (member, size):
            text = member.read(size)
            document = from_json(text, allow_inf_nan=False)
        if not isinstance(document, dict) or nesting_depth(text) > _MOST_DEPTH:
            raise damaged(f"{DOCUMENT} is not a model's document")
        return document

    def with_arrays(self, value: Any) -> Any:
        """Return a part of the document, with each array that it refers to read in."""
        if isinstance(value, list):
            return [self.with_arrays(item) for item in value]
        if not isinstance(value, dict):
            return value
        if isinstance(name := value.get(_ARRAY), str):
            return self._array(name)
        return {key: self.with_arrays(item) for key, item in value.items()}

    def _array(self, name: str) -> Any:
        """Read one array. `np.load` would allocate whatever size a header claims."""
        with _parsing(f"{quoted(name)} cannot be read"), self._opened(name) as (member, size):
            if np.lib.format.read_magic(member) != (1, 0):
                raise ValueError("it is not version 1.0 of .npy")
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(member)
            if dtype not in _DTYPES or by_column or min(shape, default=0) < 0:
                raise ValueError("its type or layout is none that a model has")
            return np.frombuffer(member.read(size), dtype).reshape(shape)

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[IO[bytes], int]]:
        """Open a member and give its size, since only a read of a stated size is bounded.

        Each member is given out once, so that a small file cannot stand for a huge model.
        """
        if (member := self._unread.pop(name, None)) is None:
            raise ValueError("it is absent, or used twice")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is packed in another way than deflate")
        with self._zip.open(member) as stream:
            yield stream, member.file_size


class _CappedReads:
    """zipfile takes in a zip's directory with one read, which is the only chance to refuse it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.cap = file, float(_LARGEST_DIRECTORY)
        self.seek, self.tell, self.seekable = file.seek, file.tell, lambda: True

    def read(self, size: int = -1) -> bytes:
        if size > self.cap:
            raise ValueError("it lists too many members")
        return self._file.read(size)


@contextmanager
def _parsing(problem: str) -> Iterator[None]:
    try:
        yield
    except (FoldstackError, MemoryError):
        raise
    except Exception as error:  # On bad bytes, zipfile, zlib and NumPy raise a dozen kinds.
        raise damaged(f"{problem} ({str(error)[:120] or type(error).__name__})") from None


def _not_a_model() -> UnreadableFile:
    return UnreadableFile(
        "The file is not a .foldstack file. Make one with `model.save` or `foldstack export`."
    )
