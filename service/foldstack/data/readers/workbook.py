"""Excel workbooks: choosing the sheet that holds the table, and reading it as it shows."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import IO, Any, NamedTuple

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from foldstack.data.parsing.values import cell_text
from foldstack.data.readers import xlsx_parts
from foldstack.data.readers.grid import Line, Stretch, read_grid
from foldstack.data.readers.packed import ZIP_MAGIC, magic_of
from foldstack.data.readers.source import Source
from foldstack.errors import FoldstackError, InvalidInput, UnreadableFile, listed, quoted, suggest
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadAs, ReadOptions
from foldstack.settings import Limits

MAGICS = ZIP_MAGIC, b"\xd0\xcf\x11\xe0"
_DAMAGE = CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError


class _Survey(NamedTuple):
    size: int
    """The number of filled cells. A row with only one, as in a page of notes, hardly counts."""
    unreadable_rows: list[int]


def read(file: IO[bytes], options: ReadOptions, limits: Limits) -> Source:
    is_xlsx = magic_of(file).startswith(ZIP_MAGIC)
    try:
        error_cells = xlsx_parts.scan(file, limits) if is_xlsx else 0
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        surveys = {name: _survey(book.get_sheet_by_name(name)) for name in _choices(book, options)}
        if not (options.sheet or any(survey.size for survey in surveys.values())):
            raise UnreadableFile("The workbook is empty, apart from any hidden sheets.")
        chosen = max(surveys, key=lambda name: surveys[name].size)
        if (absurd := surveys[chosen].unreadable_rows) and is_xlsx:
            book = CalamineWorkbook.from_filelike(
                xlsx_parts.without_absurd_dates(file, set(absurd))
            )
        sheet = book.get_sheet_by_name(chosen)
    except _DAMAGE as error:
        raise UnreadableFile(
            f"The workbook is damaged or protected by a password ({error})."
        ) from None
    read_as = ReadAs(format="workbook", sheet=sheet.name)
    source = read_grid(iter([Stretch(_lines(sheet))]), options.header_row, read_as, limits)
    if others := [name for name, survey in surveys.items() if survey.size and name != chosen]:
        message = (
            f"Only the sheet with the most data, {quoted(sheet.name)}, is read, and not "
            f"{listed(others)}. Set `sheet` to choose another."
        )
        source.warnings.append(Notice(code="other_sheets", message=message, count=len(others)))
    if error_cells := error_cells + len(absurd):
        message = (
            f"{error_cells} of the workbook's cells hold an error or an impossible date, and count "
            "as empty."
        )
        source.warnings.append(Notice(code="error_cells", message=message, count=error_cells))
    return source


def sheet_names(file: IO[bytes], limits: Limits) -> list[str]:
    """List a workbook's visible sheets. Any other file has none, and reading it says why."""
    magic = magic_of(file)
    if not magic.startswith(MAGICS):
        return []
    try:
        if magic.startswith(ZIP_MAGIC):
            xlsx_parts.scan(file, limits)
        file.seek(0)
        return _choices(CalamineWorkbook.from_filelike(file), ReadOptions())
    except (FoldstackError, *_DAMAGE):
        return []


def _choices(book: CalamineWorkbook, options: ReadOptions) -> list[str]:
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is None:
        return [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    if options.sheet not in (names := [each.name for each in sheets]):
        message = f"There is no sheet {quoted(options.sheet)}. {suggest(options.sheet, names)}"
        raise InvalidInput.at("/sheet", message)
    return [options.sheet]


def _rows(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any] | None]]:
    """Yield numbered rows, with None for one that has a date that Python cannot hold."""
    if sheet.start is None:
        return
    rows = sheet.iter_rows()
    for number in count(1):
        try:
            row = next(rows)
        except StopIteration:
            return
        except BaseException as error:
            # A panic in Rust is no Exception, and its class cannot be imported.
            if type(error).__name__ not in ("PanicException", "OverflowError"):
                raise
            row = None
        yield number, row


def _survey(sheet: CalamineSheet) -> _Survey:
    size, unreadable = 0, []
    for number, row in _rows(sheet):
        if row is None:
            unreadable.append(number)
        elif (filled := len(row) - row.count("")) > 1:
            size += filled
    return _Survey(size or int(sheet.start is not None), unreadable)


def _lines(sheet: CalamineSheet) -> Iterator[Line]:
    """Yield rows as text. A merged cell fills its range, unless it is a title alone in its row."""
    margin = sheet.start[1] if sheet.start else 0
    merges = defaultdict(list)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        merges[top + 1].append((left - margin, right - margin, bottom + 1))
    spanning: dict[int, tuple[str, int]] = {}
    for number, row in _rows(sheet):
        if row is None:
            raise UnreadableFile(f"Row {number} has an impossible date. Clear that cell.")
        cells = [cell_text(cell) for cell in row]
        for left, right, bottom in merges.get(number, ()):
            if 0 <= left < len(cells) and (left == right or len(cells) - cells.count("") > 1):
                columns = range(left, min(right + 1, len(cells)))
                spanning |= dict.fromkeys(columns, (cells[left], bottom))
        for column, (text, bottom) in spanning.items():
            if number <= bottom:
                cells[column] = text
        yield number, cells
