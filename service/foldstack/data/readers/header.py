"""Finding the column names among the first rows of a text file or sheet."""

from collections import Counter
from itertools import pairwise

from foldstack.data.parsing.values import CURRENCY_SIGNS, is_missing_marker, parse_number
from foldstack.errors import UnreadableFile, listed

_NUMBER_CHARACTERS = str.maketrans("", "", f"+-.,/:'() eET\u00a0\u202f%{CURRENCY_SIGNS}")
_MOST_TITLE_ROWS, _MOST_HEADER_ROWS = 30, 4
_ROWS_PER_VALUE = 5


class Head:
    """The first rows that are not empty, with the line on which each begins."""

    def __init__(self, lines: list[tuple[int, list[str]]]) -> None:
        self.line_numbers = [number for number, _ in lines]
        self.rows = [
            {at: text for at, cell in enumerate(row) if (text := cell.strip())} for _, row in lines
        ]
        body = self.rows[len(self.rows) // 2 :]
        filled = Counter(at for row in body for at, c in row.items() if not is_missing_marker(c))
        figures = Counter(at for row in body for at, c in row.items() if is_figure(c))
        self.columns = {at for row in body for at in row}
        self.width = len(self.columns)
        self.numeric = {at for at in figures if figures[at] > 0.6 * filled[at]}
        distinct = Counter(at for at, _ in {pair for row in body for pair in row.items()})
        self._closed = {
            at for at in self.columns - self.numeric if filled[at] >= _ROWS_PER_VALUE * distinct[at]
        }

    def find_header(self) -> int:
        """Return the position of the header among the rows."""
        wide = [
            at
            for at, row in enumerate(self.rows[:_MOST_TITLE_ROWS])
            if len(row) + (0 not in row) > self.width / 2
        ] or [0]
        above_data = []
        for at in wide:
            if self._is_data(at):
                break
            above_data.append(at)
        if not above_data:
            raise self._no_header(wide[0])
        if self.numeric:
            return max(above_data, key=lambda at: len(self._words(at)))
        header = next((at for at in wide if len(self.rows[at]) >= self.width - 1), wide[0])
        if self._recurring(header) > len(self.rows[header]) / 2:
            raise self._no_header(header)
        return header

    def span(self, header: int) -> tuple[int, int]:
        """Return the first and the last row of the header around the row with the most names."""
        first = last = header
        if header and self._groups(header - 1):
            first -= 1
        while last - first < _MOST_HEADER_ROWS - 1 and self._is_more_header(last + 1):
            last += 1
        return first, last

    def names(self, first: int, last: int, width: int) -> list[str] | None:
        """Combine two header rows, if the first names groups of columns and the second members."""
        if first == last or not self._groups(first, any_second_row=True):
            return None
        upper, lower = self.rows[first], self.rows[first + 1]
        groups = [upper.get(0, "")]
        for at in range(1, width):
            groups.append(upper.get(at, groups[-1] if at in lower else ""))
        sizes = Counter(groups)
        return [
            group if group and sizes[group] == 1 else f"{group} {lower.get(at, '')}".strip()
            for at, group in enumerate(groups)
        ]

    def _groups(self, at: int, any_second_row: bool = False) -> bool:
        """Tell whether a row is the upper of two, neither of which names every column alone."""
        upper, lower = self.rows[at], self.rows[at + 1]
        is_title = len(set(upper.values())) == 1 and min(upper) <= min(lower)
        if is_title or self._is_data(at) or self._names_all(upper):
            return False
        covered = upper.keys() | lower.keys() >= self.columns - {0}
        merged_down = any(lower.get(column) == name for column, name in upper.items())
        return covered and (any_second_row or merged_down or not self._names_all(lower))

    def _names_all(self, row: dict[int, str]) -> bool:
        """Tell whether a row names every column. Frames and sheets often leave out the first."""
        return len(set(row.values())) == len(row) and row.keys() >= self.columns - {0}

    def _is_more_header(self, at: int) -> bool:
        """Tell whether a row has text wherever the rest have numbers or a few recurring values."""
        if at + 2 >= len(self.rows) or self._recurring(at):
            return False
        row = self.rows[at]
        cells = [cell for column, cell in row.items() if column in self.numeric]
        if any(map(is_figure, cells)):
            return False
        words = sum(not is_missing_marker(cell) for cell in cells)
        signs = len(cells) + len(self._closed & row.keys())
        if words and len(cells) == len(row) < self.width / 2:  # It has units and nothing else.
            return True
        return signs >= 2 if words else not self.numeric and signs >= 3

    def _words(self, at: int) -> set[str]:
        return {cell for cell in self.rows[at].values() if not is_figure(cell)}

    def _is_data(self, at: int) -> bool:
        cells = [cell for column, cell in self.rows[at].items() if column in self.numeric]
        if not cells or not all(is_figure(cell) or is_missing_marker(cell) for cell in cells):
            return False
        if len(cells) < len(self.numeric) / 2:
            return False
        # Columns are sometimes named 0, 1, 2 or 2019, 2020, 2021.
        numbers = [parse_number(cell) or 0 for cell in cells]
        counts_up = len(numbers) > 2 and all(b - a == 1 for a, b in pairwise(numbers))
        words = {c for column, c in self.rows[at].items() if column not in self.numeric}
        return not counts_up or any(not words.isdisjoint(r.values()) for r in self.rows[at + 1 :])

    def _recurring(self, at: int) -> int:
        """Count the cells of a row that occur again further down their own column."""
        row = self.rows[at]
        below = [other for other in self.rows[at + 1 :] if other != row]
        return sum(any(other.get(column) == row[column] for other in below) for column in row)

    def _no_header(self, at: int) -> UnreadableFile:
        line = self.line_numbers[at]
        return UnreadableFile(
            f"The file seems to have no header row: line {line} looks like data "
            f"({listed(self.rows[at].values(), 4)}). Set `header_row` to 0 to have the columns "
            "named 'column_1', 'column_2' and so on. If these are the column names, set "
            f"`header_row` to {line}."
        )


def is_figure(cell: str) -> bool:
    """Tell whether a cell looks like a number or a numeric date, in any notation."""
    return cell[0] not in "eET" and cell.translate(_NUMBER_CHARACTERS).isdecimal()
