"""From the lines of a text file or sheet to a table: the header, and which lines are data."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from foldstack.contracts.base import Notice
from foldstack.contracts.datasets import ReadAs
from foldstack.errors import UnreadableFile
from foldstack.settings import Limits
from foldstack.tables.reading.header import Head, is_figure
from foldstack.tables.reading.source import Source, check_width, to_batches

Line = tuple[int, list[str]]

_HEAD_ROWS = 100
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def read_grid(
    lines: Iterable[Line], header_row: int | None, read_as: ReadAs, limits: Limits
) -> Source:
    filled = (line for line in lines if "".join(line[1]).strip())
    skipped: dict[str, list[int]] = {}
    if header_row:
        filled = (line for line in filled if line[0] >= header_row)
    head = list(islice(filled, _HEAD_ROWS))
    if header_row and (not head or head[0][0] != header_row):
        raise UnreadableFile(f"`header_row` is {header_row}, but that line is empty or absent.")
    if not head:
        raise UnreadableFile("The file is empty.")
    check_width(max(len(cells) for _, cells in head), limits)

    if header_row == 0:
        header, body = [""] * len(head[0][1]), head
    else:
        at = start = 0
        if header_row is None:
            looks = Head(head)
            at = start = looks.find_header()
            if at:
                skipped["above the header"] = [number for number, _ in head[:at]]
            if looks.is_units_row(at + 1):
                start += 1
                skipped["units, or a second line of names"] = [head[start][0]]
        header, body = head[at][1], head[start + 1 :]
    read_as.header_row = 0 if header_row == 0 else head[at][0]

    warnings: list[Notice] = []

    def rows() -> Iterator[list[str]]:
        data = _without_repeated_headers(chain(body, filled), header, skipped)
        if header_row is None:
            data = _without_total(data, skipped)
        width = len(header)
        for number, cells in data:
            yield cells if len(cells) == width else _fitted(number, cells, header)
        warnings.extend(_skip_warning(reason, numbers) for reason, numbers in skipped.items())

    return Source(header, to_batches(rows(), len(header)), read_as, warnings)


def _without_repeated_headers(
    lines: Iterable[Line], header: list[str], skipped: dict[str, list[int]]
) -> Iterator[Line]:
    """Files that were pasted together repeat the header, often with a title above it."""
    names = [name.strip() for name in header]
    if len(names) < 2 or all(not name or is_figure(name) for name in names):
        yield from lines
        return
    previous: Line | None = None
    for line in lines:
        cells = line[1]
        if cells[0].strip() == names[0] and [cell.strip() for cell in cells] == names:
            numbers = skipped.setdefault("a repeated header or its title", [])
            if previous and len(names) > 2 and not "".join(previous[1][1:]).strip():
                numbers.append(previous[0])
                previous = None
            numbers.append(line[0])
            continue
        if previous:
            yield previous
        previous = line
    if previous:
        yield previous


def _without_total(lines: Iterator[Line], skipped: dict[str, list[int]]) -> Iterator[Line]:
    if (last := next(lines, None)) is None:
        return
    count = 0
    for line in lines:
        yield last
        last = line
        count += 1
    first, *rest = (cell.strip() for cell in last[1] if cell.strip())
    if count > 1 and _TOTAL.fullmatch(first) and rest and all(map(is_figure, rest)):
        skipped["totals"] = [last[0]]
    else:
        yield last


def _fitted(number: int, cells: list[str], header: list[str]) -> list[str]:
    """A line may differ from the header only by separators at the end of either."""
    shared = min(len(cells), len(header))
    if "".join(cells[shared:] + header[shared:]).strip() or not "".join(header):
        raise UnreadableFile(
            f"Line {number} has {len(cells)} fields where {len(header)} are expected. Mend the "
            "line (a value that holds the separator needs quotes), or set `delimiter` or "
            "`header_row` if they were guessed wrongly."
        )
    return cells[:shared] + [""] * (len(header) - shared)


def _skip_warning(reason: str, numbers: list[int]) -> Notice:
    shown = ", ".join(map(str, numbers[:10])) + (", …" if len(numbers) > 10 else "")
    subject = f"Line {shown} is" if len(numbers) == 1 else f"Lines {shown} are"
    message = f"{subject} not read as data: {reason}."
    return Notice(code="skipped_lines", message=message, count=len(numbers))
