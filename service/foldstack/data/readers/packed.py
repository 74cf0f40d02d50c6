"""A table inside a gzip file or a ZIP archive."""

import gzip
import re
import zipfile
import zlib
from pathlib import PurePosixPath
from typing import IO

from foldstack.data.readers.source import unpacks_too_large
from foldstack.errors import UnreadableFile, listed
from foldstack.settings import Limits

GZIP_MAGIC, ZIP_MAGIC = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK_PART = "xl/workbook.xml"
_EXTRA = re.compile(r"(?i)\..*|__macosx|thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.(?!csv)\w+)?")


def magic_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    magic = file.read(8)
    file.seek(0)
    return magic


def unpack(file: IO[bytes], unpacked: IO[bytes], limits: Limits) -> str | None:
    """Decompress a file and return the compression's name. If it has none, write nothing."""
    magic = magic_of(file)
    try:
        if magic.startswith(GZIP_MAGIC):
            _copy(gzip.GzipFile(fileobj=file, mode="rb"), unpacked, limits)  # type: ignore[arg-type]
            return "gzip"
        if magic.startswith(ZIP_MAGIC):
            with zipfile.ZipFile(file) as archive:
                if WORKBOOK_PART not in archive.namelist():
                    _copy(archive.open(_only_file(archive)), unpacked, limits)
                    return "zip"
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        what = "gzip file" if magic.startswith(GZIP_MAGIC) else "workbook or ZIP archive"
        raise UnreadableFile(
            f"The {what} is damaged, cut short or protected by a password: {error}."
        ) from None
    return None


def _only_file(archive: zipfile.ZipFile) -> str:
    names = [
        each.filename
        for each in archive.infolist()
        if not each.is_dir() and not any(map(_EXTRA.fullmatch, PurePosixPath(each.filename).parts))
    ]
    if len(names) != 1:
        raise UnreadableFile(
            f"The file is a ZIP archive of {len(names)} files ({listed(names, 4)}), and not an "
            ".xlsx workbook. Send only the file that holds the table, or save the table as .xlsx "
            "or CSV."
        )
    return names[0]


def _copy(stream: IO[bytes], unpacked: IO[bytes], limits: Limits) -> None:
    with stream:
        while block := stream.read(1 << 20):
            if unpacked.tell() + len(block) > limits.max_upload_bytes:
                raise unpacks_too_large(limits)
            unpacked.write(block)
