"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import IO

import numpy as np

from foldstack.data.readers.bulk import parse_regular
from foldstack.data.readers.grid import Line, Stretch, read_grid
from foldstack.data.readers.source import Source
from foldstack.errors import UnreadableFile
from foldstack.schemas.datasets import ReadAs, ReadOptions
from foldstack.settings import Limits

# The comma comes last, since it also stands inside numbers and a tie goes to the earlier one.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?\s*')
_LONGEST_LINE = 8 << 20
_STRETCH_CHARACTERS = 1 << 21
_LONGEST_WAIT_FOR_A_QUOTE = 1 << 16

csv.field_size_limit(_LONGEST_LINE)


def read(text: IO[str], options: ReadOptions, limits: Limits) -> Source:
    sample = list(islice(_bounded_lines(text), 100))
    sample[:1] = [line.removeprefix("\ufeff") for line in sample[:1]]
    delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        delimiter = delimiter or hint[1]
        sample[0] = "\n"
    delimiter = delimiter or _likeliest_delimiter(sample[max(0, (options.header_row or 0) - 1) :])
    read_as = ReadAs(format="csv", delimiter=delimiter)
    stretches = _stretches("".join(sample), text, delimiter)
    return read_grid(stretches, options.header_row, read_as, limits)


def _bounded_lines(text: IO[str], begun: int = 0) -> Iterator[str]:
    """Yield lines, and refuse one that is too long. `begun` characters of the first were read."""
    while line := text.readline(_LONGEST_LINE - begun):
        if begun + len(line) == _LONGEST_LINE:
            raise UnreadableFile("A line is longer than 8 MiB, so the file is not a table.")
        begun = 0
        yield line


def _stretches(piece: str, text: IO[str], delimiter: str) -> Iterator[Stretch]:
    """Yield `piece` as a stretch, and then the rest of the text."""
    lines_read = 0

    def further_lines() -> Iterator[str]:
        nonlocal lines_read
        for line in _bounded_lines(text):
            lines_read += 1
            yield line

    def lines(piece: str, before: int, last: int) -> Iterator[Line]:
        """Split the piece into rows. A row that is still in quotes at its end reads on."""
        source = chain(io.StringIO(piece, newline=""), further_lines())
        yield from _split(source, delimiter, before=before, last=last)

    while piece:
        before, lines_read = lines_read, lines_read + _line_count(piece)
        yield Stretch(lines(piece, before, lines_read), partial(parse_regular, piece, delimiter))
        piece = _next_piece(text)


def _next_piece(text: IO[str]) -> str:
    """Read whole lines, and go on a little further to end outside quotes."""
    parts = [start := text.read(_STRETCH_CHARACTERS)]
    quotes, added = start.count('"') if '"' in start else 0, 0
    for line in _bounded_lines(text, begun=len(start) - 1 - start.rfind("\n")):
        parts.append(line)
        quotes, added = quotes + line.count('"'), added + len(line)
        if quotes % 2 == 0 or added > _LONGEST_WAIT_FOR_A_QUOTE:
            break
    return "".join(parts)


def _line_count(piece: str) -> int:
    """Count lines with NumPy, since `str.count` takes a fifth as long as parsing does."""
    content = np.frombuffer(piece.encode(errors="replace"), np.uint8)
    ends = content == ord("\n")
    if "\r" in piece:
        ends[:-1] |= (content[:-1] == ord("\r")) & ~ends[1:]
    return 1 + int(np.count_nonzero(ends[:-1]))


def _split(
    lines: Iterable[str], delimiter: str, strict: bool = True, before: int = 0, last: int = 0
) -> Iterator[Line]:
    """Yield rows numbered from `before` + 1, and stop after the one that holds line `last`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = before + 1
    try:
        for cells in reader:
            if delimiter == "\t" and before + reader.line_num > number:
                yield from enumerate(_between_stray_quotes(cells) or [cells], number)
            else:
                yield number, cells
            number = before + reader.line_num + 1
            if 0 < last < number:
                return
    except csv.Error as error:
        raise UnreadableFile(
            f"The quotes in the row that begins on line {number} do not pair up ({error}). Close "
            "the quote, and double any quote inside a value. If the separator was guessed "
            "wrongly, set `delimiter`."
        ) from None


def _between_stray_quotes(cells: list[str]) -> list[list[str]] | None:
    """Recover rows that two quotes enclose by chance, since many programs quote nothing in TSV."""
    as_written = "\t".join(f'"{cell}"' if "\n" in cell else cell for cell in cells)
    rows = [line.split("\t") for line in re.split("\r?\n", as_written)]
    return rows if all(len(row) == len(cells) > 1 for row in rows) else None


def _likeliest_delimiter(sample: list[str]) -> str:
    """Return the delimiter that splits the most lines into the same number of fields."""

    def widths(delimiter: str) -> Counter[int]:
        counts: Counter[int] = Counter()
        with suppress(UnreadableFile):
            counts.update(len(cells) for _, cells in _split(sample, delimiter, False) if cells)
        return counts

    def agreement(delimiter: str) -> float:
        counts = widths(delimiter)
        commonest = max((count for width, count in counts.items() if width > 1), default=0)
        # The extra 1 tells against a wrong guess that runs all lines into one quoted field.
        return commonest / (counts.total() + 1)

    best = max(_DELIMITERS, key=agreement)
    if agreement(best):
        return best
    spaced = widths(" ")
    if len(spaced) == 2 and spaced[max(spaced) - 1] == 1 and sample[0].startswith('"'):
        return " "  # R's header is one name short.
    return " " if len(spaced) == 1 and min(spaced) > 2 else ","
