"""CSV and its relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

from foldstack.contracts.datasets import ReadAs, ReadOptions
from foldstack.errors import UnreadableFile
from foldstack.settings import Limits
from foldstack.tables.reading.grid import Line, read_grid
from foldstack.tables.reading.source import Source

# The comma comes last, since it also stands inside numbers and a tie goes to the earlier one.
_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?\s*')
_LONGEST_LINE = 8 << 20

csv.field_size_limit(_LONGEST_LINE)


def read(text: IO[str], options: ReadOptions, limits: Limits) -> Source:
    lines = _bounded_lines(text)
    sample = list(islice(lines, 100))
    sample[:1] = [line.removeprefix("\ufeff") for line in sample[:1]]
    delimiter = "\t" if options.delimiter in ("tab", r"\t") else options.delimiter
    if sample and (hint := _EXCEL_HINT.fullmatch(sample[0])):
        delimiter = delimiter or hint[1]
        sample[0] = "\n"
    delimiter = delimiter or _likeliest_delimiter(sample[max(0, (options.header_row or 0) - 1) :])
    read_as = ReadAs(format="csv", delimiter=delimiter)
    return read_grid(_split(chain(sample, lines), delimiter), options.header_row, read_as, limits)


def _bounded_lines(text: IO[str]) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise UnreadableFile("A line is longer than 8 MiB, so the file is not a table.")
        yield line


def _split(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableFile(
            f"The quotes in the row that begins on line {number} do not pair up ({error}). Close "
            "the quote, double any quote inside it, or set `delimiter`."
        ) from None


def _likeliest_delimiter(sample: list[str]) -> str:
    """The one that cuts the most lines into the same number of fields."""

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
    return " " if len(spaced) == 1 and min(spaced) > 2 else ","
