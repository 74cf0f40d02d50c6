"""Checking and repairing the XML of an .xlsx file before calamine reads it."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import IO

from foldstack.data.readers.packed import WORKBOOK_PART
from foldstack.data.readers.source import unpacks_too_large
from foldstack.errors import UnreadableFile
from foldstack.settings import Limits

_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Za-z]+)([0-9]{1,10})["'][^>]*(?<!/)>""")
_STYLED_NUMBER = re.compile(
    rb'<c r="[A-Z]+([0-9]+)"[^<>]* s="[1-9][^<>]*>(?:<f[^<>]*>(?:[^<]*</f>)?)?'
    rb"<v>(-?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)</v></c>"
)
_BYTES_PER_CELL = 32
_MOST_DAYS = 999_999_999


def scan(file: IO[bytes], limits: Limits) -> int:
    """Refuse a workbook that is too large, and count the error cells, which calamine blanks.

    calamine holds a sheet as a full rectangle, so one far-off cell costs as much as many.
    """
    error_cells = 0
    with zipfile.ZipFile(file) as archive:
        if WORKBOOK_PART not in archive.namelist():
            raise UnreadableFile("The file is an archive within an archive. Send the table itself.")
        if sum(part.file_size for part in archive.infolist()) > limits.max_upload_bytes:
            raise unpacks_too_large(limits)
        for part in archive.infolist():
            height = width = 0
            # Reading to the end also proves the stated size, through the part's checksum.
            with archive.open(part) as stream:
                tail = b""
                while block := stream.read(1 << 20):
                    if cells := _FILLED_CELL.findall(tail + block):
                        height = max(height, *map(int, {row for _, row in cells}))
                        width = max(width, *map(_column_number, {name for name, _ in cells}))
                    error_cells += (tail[-5:] + block).count(b' t="e"')
                    tail = block[-256:]
            if height * width * _BYTES_PER_CELL > limits.max_upload_bytes:
                raise unpacks_too_large(limits)
    return error_cells


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))


def without_absurd_dates(file: IO[bytes], rows: Collection[int]) -> IO[bytes]:
    """Return a copy in which these rows lack the formatted numbers too large to be dates."""

    def mended(cell: re.Match[bytes]) -> bytes:
        return b"" if int(cell[1]) in rows and abs(float(cell[2])) > _MOST_DAYS else cell[0]

    with zipfile.ZipFile(file) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in dict.fromkeys(archive.namelist()):
            target.writestr(name, _STYLED_NUMBER.sub(mended, archive.read(name)))
    copy.seek(0)
    return copy
