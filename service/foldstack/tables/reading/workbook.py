"""Excel workbooks: choosing the sheet that holds the table."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import ReadAs, ReadOptions
from foldstack.errors import InvalidInput, UnreadableFile, listed, quoted, suggest
from foldstack.settings import Limits
from foldstack.tables.reading.grid import Line, read_grid
from foldstack.tables.reading.source import Source, unpacks_too_large
from foldstack.tables.values import cell_text

_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Za-z]+)([0-9]{1,10})["'][^>]*(?<!/)>""")
_BYTES_PER_CELL = 32


def read(file: IO[bytes], options: ReadOptions, limits: Limits) -> Source:
    try:
        error_cells = _scan(file, limits) if zipfile.is_zipfile(file) else 0
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is not None and options.sheet not in names:
            raise InvalidInput.at(
                "/sheet",
                f"There is no sheet {quoted(options.sheet)}. {suggest(options.sheet, names)}",
            )
        sizes = {} if options.sheet else {n: _size(book.get_sheet_by_name(n)) for n in names}
        if not (options.sheet or any(sizes.values())):
            raise UnreadableFile("The workbook is empty.")
        sheet = book.get_sheet_by_name(options.sheet or max(sizes, key=sizes.__getitem__))
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UnreadableFile(
            f"The workbook is damaged or protected by a password ({error})."
        ) from None
    read_as = ReadAs(format="workbook", sheet=sheet.name)
    source = read_grid(_lines(sheet), options.header_row, read_as, limits)
    if others := [name for name, size in sizes.items() if size and name != sheet.name]:
        message = (
            f"Only the fullest sheet, {quoted(sheet.name)}, is read, and not {listed(others)}. "
            "Set `sheet` to choose another."
        )
        source.warnings.append(Notice(code="other_sheets", message=message, count=len(others)))
    if error_cells:
        message = f"{error_cells} of the workbook's cells hold an error, and count as empty."
        source.warnings.append(Notice(code="error_cells", message=message, count=error_cells))
    return source


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    if sheet.start is not None:
        for number, row in enumerate(sheet.iter_rows(), 1):
            yield number, [cell_text(cell) for cell in row]


def _size(sheet: CalamineSheet) -> int:
    """Filled cells, where a row with a single one, as in a page of notes, hardly counts."""
    if sheet.start is None:
        return 0
    counts = [len(row) - row.count("") for row in sheet.iter_rows()]
    return sum(count for count in counts if count > 1) or 1


def _scan(file: IO[bytes], limits: Limits) -> int:
    """Refuse a workbook that is too large, and count the error cells, which calamine blanks.

    calamine holds a sheet as a full rectangle, so one far-off cell costs as much as many.
    """
    error_cells = 0
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UnreadableFile(
                "The file is a ZIP archive but no .xlsx workbook. Send the table inside it, or "
                "save it as .xlsx or CSV."
            )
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
