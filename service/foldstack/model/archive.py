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
# Parsed, a zip's list of members and a document each take about this many times their size.
_SWELLING = 16
_LEAST_DIRECTORY = 16 * MEBIBYTE  # Room for some 250,000 arrays.
_BYTES_PER_JSON_BYTE, _BYTES_PER_ITEM, _BYTES_PER_CONTAINER = 4, 64, 128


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


def past_the_limit(excess: str, limit: int) -> TooLarge:
    return TooLarge(
        f"The model file {excess} {limit / MEBIBYTE:,.0f} MiB. Raise `FOLDSTACK_MAX_UPLOAD_MB` to "
        "allow more."
    )


class Archive:
    """Reads a file that anyone may have written, within the limits."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        file.seek(0)
        if file.read(4) != b"PK\x03\x04":
            raise _not_a_model()
        self._file = _CappedReads(
            file, max(_LEAST_DIRECTORY, limits.max_model_bytes / 4 / _SWELLING)
        )
        with _parsing("it is not a complete ZIP archive"):
            self._zip = zipfile.ZipFile(self._file)
        self._file.cap = math.inf
        self._unread = {member.filename: member for member in self._zip.infolist()}
        if DOCUMENT not in self._unread:
            raise _not_a_model()
        if sum(member.file_size for member in self._unread.values()) > limits.max_model_bytes:
            raise past_the_limit("unpacks to more than", limits.max_model_bytes)
        self._room_for_json = max(limits.max_model_bytes, _SWELLING * limits.max_json_bytes)

    def document(self) -> Document:
        with _parsing(f"{DOCUMENT} cannot be read"), self._opened(DOCUMENT) as (member, size):
            self._check_json(parsed := _BYTES_PER_JSON_BYTE * size)
            text = member.read(size)
            parsed += _BYTES_PER_ITEM * text.count(b",")
            self._check_json(parsed + _BYTES_PER_CONTAINER * (text.count(b"[") + text.count(b"{")))
            document = from_json(text, allow_inf_nan=False)
        if not isinstance(document, dict) or nesting_depth(text) > _MOST_DEPTH:
            raise damaged(f"{DOCUMENT} does not describe a model")
        return document

    def _check_json(self, parsed_size: int) -> None:
        if parsed_size > self._room_for_json:
            raise past_the_limit("holds JSON that would fill more than", self._room_for_json)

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
                raise ValueError("its type or layout is not supported")
            if math.prod(shape) * dtype.itemsize != size - member.tell():
                raise ValueError("its size does not match its shape")
            # One read of it all would hold the packed bytes, and the unpacked ones twice.
            content = np.empty(size - member.tell(), np.uint8)
            for start in range(0, len(content), MEBIBYTE):
                piece = content[start : start + MEBIBYTE]
                if member.readinto(piece.data) < len(piece):  # type: ignore[attr-defined]
                    raise ValueError("it is cut short")
            content.flags.writeable = False
            return content.view(dtype).reshape(shape)

    @contextmanager
    def _opened(self, name: str) -> Iterator[tuple[IO[bytes], int]]:
        """Open a member and give its size, since only a read of a stated size is bounded.

        Each member is given out once, so that a small file cannot stand for a huge model.
        """
        if (member := self._unread.pop(name, None)) is None:
            raise ValueError("it is absent, or used twice")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed with a method other than deflate")
        with self._zip.open(member) as stream:
            yield stream, member.file_size


class _CappedReads:
    """zipfile takes in a zip's directory with one read, which is the only chance to refuse it."""

    def __init__(self, file: IO[bytes], cap: float) -> None:
        self._file, self.cap = file, cap
        self.seek, self.tell, self.seekable = file.seek, file.tell, lambda: True

    def read(self, size: int = -1) -> bytes:
        if size > self.cap:
            raise ValueError("it contains too many files")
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
