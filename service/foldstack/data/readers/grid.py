"""Finding the header and the data rows among the lines of a text file or sheet."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice, pairwise
from typing import TypeAlias, cast

import pyarrow as pa
import pyarrow.compute as pc

from foldstack.data.metadata import ColumnMetadata
from foldstack.data.readers import orange
from foldstack.data.readers.header import Head, is_figure
from foldstack.data.readers.source import Source, check_width, to_batches
from foldstack.errors import UnreadableFile
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import ReadAs
from foldstack.settings import Limits

Line = tuple[int, list[str]]
_Data: TypeAlias = Line | pa.RecordBatch
"""A batch is known to hold only data, so it skips the checks on single lines."""

_HEAD_ROWS = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


@dataclass
class Stretch:
    """A run of lines, which must be consumed or skipped before the next one is asked for."""

    lines: Iterator[Line]
    in_bulk: Callable[[int], pa.RecordBatch | None] = lambda width: None
    """Returns the same cells much faster, if all the lines are regular and of the given width."""


def read_grid(
    stretches: Iterator[Stretch], header_row: int | None, read_as: ReadAs, limits: Limits
) -> Source:
    skipped: dict[str, list[int]] = {}
    head: list[Line] = []
    empty_lines: deque[int] = deque()

    def filled(stretch: Stretch) -> Iterator[Line]:
        for number, cells in stretch.lines:
            if "".join(cells).strip():
                yield number, cells
            elif len(cells) < 2:
                empty_lines.append(number)

    while len(head) < _HEAD_ROWS and (stretch := next(stretches, None)):
        after_head = (line for line in filled(stretch) if line[0] >= (header_row or 0))
        head += islice(after_head, _HEAD_ROWS - len(head))
    if header_row and (not head or head[0][0] != header_row):
        raise UnreadableFile(
            f"Line {header_row} should hold the column names, but it is empty or past the end of "
            "the file. Set `header_row` to the line that holds them."
        )
    if not head:
        raise UnreadableFile("The file is empty.")
    check_width(max(len(cells) for _, cells in head), limits)

    metadata: dict[int, ColumnMetadata] = {}
    if header_row != 0 and _has_row_names([cells for _, cells in head]):
        head[0] = head[0][0], ["", *head[0][1]]
        metadata[0] = ColumnMetadata(why_no_feature="it holds the names of the rows")

    first = last = 0
    header = head[0][1]
    if header_row == 0:
        header, last = [""] * len(header), -1
    elif header_row is None and (declared := orange.declarations([cells for _, cells in head[:3]])):
        last, metadata = declared
    elif header_row is None:
        looks = Head(head)
        first, last = looks.span(looks.find_header())
        header = looks.names(first, last, len(head[first][1])) or head[first][1]
        for reason, part in (
            ("above the header", head[:first]),
            ("units, or a second line of column names", head[first + 1 : last + 1]),
        ):
            if part:
                skipped[reason] = [number for number, _ in part]
    body = head[last + 1 :]
    read_as.header_row = 0 if header_row == 0 else head[first][0]

    warnings: list[Notice] = []

    def lines() -> Iterator[_Data]:
        yield from body
        yield from after_head
        for stretch in stretches:
            batch = stretch.in_bulk(len(header)) if len(header) > 1 else None
            yield from [batch] if batch and _is_all_data(batch, header) else filled(stretch)

    def batches() -> Iterator[list[pa.Array]]:
        data = _without_repeated_headers(lines(), header, skipped)
        if header_row is None:
            data = _without_total(data, skipped)
        if len(header) == 1 and not _is_double_spaced(head):
            data = _with_empty_rows(data, empty_lines, head[last][0] if last >= 0 else 0)
        for are_lines, run in groupby(data, lambda each: isinstance(each, tuple)):
            if are_lines:
                rows = (_fitted(*cast(Line, line), header) for line in run)
                yield from to_batches(rows, len(header))
            else:
                yield from (cast(pa.RecordBatch, batch).columns for batch in run)
        warnings.extend(_skip_warning(reason, numbers) for reason, numbers in skipped.items())

    return Source(header, batches(), read_as, warnings, metadata)


def _is_double_spaced(head: list[Line]) -> bool:
    return len(head) > 3 and all(after[0] - before[0] == 2 for before, after in pairwise(head))


def _with_empty_rows(lines: Iterable[_Data], empty: deque[int], header: int) -> Iterator[_Data]:
    """Put back the empty lines between the rows of one column, where they are missing values."""
    for line in lines:
        while empty and empty[0] < cast(Line, line)[0]:
            if (number := empty.popleft()) > header:
                yield number, [""]
        yield line


def _is_all_data(batch: pa.RecordBatch, header: list[str]) -> bool:
    """Tell whether no line is empty or the header, and the last is neither a total nor a title."""
    last = [column[-1].as_py() for column in batch.columns]
    return not (
        _has_row(batch, [""] * len(header))
        or _has_row(batch, [name.strip() for name in header])
        or _is_total(last)
        or _may_be_title(last, len(header))
    )


def _has_row(batch: pa.RecordBatch, cells: list[str]) -> bool:
    alike = True
    for column, cell in zip(batch.columns, cells, strict=True):
        alike = pc.and_(alike, pc.equal(pc.utf8_trim_whitespace(column), cell))
        if not pc.any(alike).as_py():
            return False
    return True


def _has_row_names(rows: list[list[str]]) -> bool:
    """Tell whether each row starts with a name that has no header cell, as R writes them."""
    header, *body = rows
    return (
        len(header) > 1
        and all(len(cells) == len(header) + 1 for cells in body)
        and any(cells[-1].strip() for cells in body)
        and len({cells[0] for cells in body}) == len(body)
        and (len(body) > 2 or all(cells[0] == str(at) for at, cells in enumerate(body, 1)))
    )


def _without_repeated_headers(
    lines: Iterable[_Data], header: list[str], skipped: dict[str, list[int]]
) -> Iterator[_Data]:
    """Drop the headers, and titles above them, that repeat where files were pasted together."""
    names = [name.strip() for name in header]
    if len(names) < 2 or all(not name or is_figure(name) for name in names):
        yield from lines
        return
    previous: _Data | None = None
    for line in lines:
        cells = line[1] if isinstance(line, tuple) else None
        if cells and cells[0].strip() == names[0] and [cell.strip() for cell in cells] == names:
            numbers = skipped.setdefault("a repeated header or its title", [])
            if isinstance(previous, tuple) and _may_be_title(previous[1], len(names)):
                numbers.append(previous[0])
                previous = None
            numbers.append(line[0])
            continue
        if previous:
            yield previous
        previous = line
    if previous:
        yield previous


def _may_be_title(cells: list[str], width: int) -> bool:
    return width > 2 and not "".join(cells[1:]).strip()


def _without_total(lines: Iterator[_Data], skipped: dict[str, list[int]]) -> Iterator[_Data]:
    if (last := next(lines, None)) is None:
        return
    count = 0
    for line in lines:
        yield last
        last = line
        count += 1
    if count > 1 and isinstance(last, tuple) and _is_total(last[1]):
        skipped["totals"] = [last[0]]
    else:
        yield last


def _is_total(cells: list[str]) -> bool:
    first, *rest = (cell.strip() for cell in cells if cell.strip())
    rest = [cell for cell in rest if cell != first]  # The word may be merged across cells.
    return bool(_TOTAL.fullmatch(first) and rest and all(map(is_figure, rest)))


def _fitted(number: int, cells: list[str], header: list[str]) -> list[str]:
    """Fit a line to the header's width. They may differ only by trailing separators."""
    if len(cells) == len(header):
        return cells
    shared = min(len(cells), len(header))
    if "".join(cells[shared:] + header[shared:]).strip() or not "".join(header):
        raise UnreadableFile(
            f"Line {number} has {len(cells)} fields where {len(header)} are expected. Correct the "
            "line: a value that contains the separator needs quotes. If the separator was guessed "
            "wrongly, set `delimiter`. If the column names are on another line, set `header_row`."
        )
    return cells[:shared] + [""] * (len(header) - shared)


def _skip_warning(reason: str, numbers: list[int]) -> Notice:
    shown = ", ".join(map(str, numbers[:10])) + (", …" if len(numbers) > 10 else "")
    subject = f"Line {shown} is" if len(numbers) == 1 else f"Lines {shown} are"
    message = f"{subject} not read as data: {reason}."
    return Notice(code="skipped_lines", message=message, count=len(numbers))
