"""Prose, and short names that are spelt in many ways.

A cell is encoded as its length and its bytes, since only a fit may learn which terms count. Where
whole values recur, it is a category as well.
"""

import re
import unicodedata
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from foldstack.anonymity import CROWD
from foldstack.arrays import Matrix, Texts
from foldstack.data.columns.base import CellIssue, ColumnKind, Line, Noted, Profile
from foldstack.data.columns.category import MOST_CATEGORIES, UNSEEN_CATEGORY, Category
from foldstack.data.columns.known_values import KnownValues, common_values
from foldstack.data.columns.language import Language, language_of
from foldstack.data.columns.markup import has_markup, without_markup
from foldstack.errors import quoted
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.models import LONGEST_TEXT, ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

# Scripts that are written without spaces: Thai to Myanmar, Khmer, kana and Chinese characters.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s_,;|/{_UNSPACED}]+")
_TOKEN = re.compile(rf"(?:[{_UNSPACED}]{{1,2}}|(?:[^\W{_UNSPACED}]|')+|\S) ?")
_SAMPLE, _MANY_TEXTS, _CHARACTERS_TO_JUDGE = 500, 2000, 300
_FEWEST_VALUES, _MOST_CLEAN_CATEGORIES = 15, 100
_WORDS_OF_A_NAME, _WORDS_OF_PROSE = 1.5, 4
_LEAST_SHARE_OF_ONE_OFFS = 0.05
_MOST_DISTINCT_SHARE = 0.9
_LEAST_RECURRING_SHARE = 0.3
_LONGEST_CATEGORY = 100
# Time and memory grow with the bytes that are read, so a large table gets no more than it needs.
_FEWEST_BYTES = 6
_ROOMY_BYTES, _ROOMY_TABLE_BYTES = 1200, 12_000_000
_MOST_BYTES_PER_MEAN_BYTE = 8
_EXAMPLE_ROWS, _EXAMPLE_WORDS = 300, 3
_FOREIGN = CellIssue(
    "unseen_words",
    "seems to be in a different language or alphabet from the training data",
    "the model can make little use of it",
)


class Text(ColumnKind):
    name = "text"
    hint = "Any text."

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self.known = KnownValues(column, str)
        self.max_bytes = self.reading.max_bytes or LONGEST_TEXT

        self.inputs = ("text_length", *Category.inputs * bool(column.categories), "text")
        self._language = Language(self.reading)
        self._too_long = CellIssue(
            "long_text", f"is longer than {self.max_bytes} bytes", "only its beginning is read"
        )

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        """Look for values that are made of words, and too varied to be categories."""
        counts = cells.counts[cells.filled]
        if len(counts) < _FEWEST_VALUES:
            return False
        cut = [_WORD.findall(text[:_CHARACTERS_TO_JUDGE]) for text in _visible(cells, _SAMPLE)]
        words = np.mean([sum(map(_is_a_word, each)) for each in cut])
        is_open = (counts == 1).sum() >= _LEAST_SHARE_OF_ONE_OFFS * counts.sum()
        is_large = len(counts) > _MOST_CLEAN_CATEGORIES
        if words >= _WORDS_OF_PROSE:
            return bool(is_open or is_large or len(counts) > 3 * _FEWEST_VALUES)
        if words >= _WORDS_OF_A_NAME:
            return bool(is_large or (is_open and len(counts) > 2 * _FEWEST_VALUES))
        # Single words that never recur are identifiers.
        recur = len(counts) < _MOST_DISTINCT_SHARE * counts.sum()
        return bool(words >= 0.9 * np.mean(list(map(len, cut))) and is_open and is_large and recur)

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        counts = cells.counts[cells.filled]
        sizes, is_html = cells.sizes[cells.filled], has_markup(cells)
        if is_html:
            sizes = np.array([len(text.encode()) for text in _visible(cells, len(counts) + 1)])
        sizes = np.repeat(sizes, counts) if len(counts) else np.zeros(1, np.int64)
        sample = [_plain(text[:_CHARACTERS_TO_JUDGE]) for text in _visible(cells, _MANY_TEXTS)]
        needed = min(1.5 * np.quantile(sizes, 0.99), _MOST_BYTES_PER_MEAN_BYTE * sizes.mean())
        roomy = min(_ROOMY_BYTES, _ROOMY_TABLE_BYTES / len(cells.index))
        max_bytes = int(np.clip(max(needed, roomy), _FEWEST_BYTES, LONGEST_TEXT))
        column = cls.described(
            name,
            len(cells.index) - int(counts.sum()),
            len(counts),
            max_bytes=max_bytes,
            has_markup=is_html,
            **language_of(sample),
            **_recurring(cells, is_html),
        )
        if not (count := int((sizes > max_bytes).sum())):
            return Profile(column)
        message = (
            f"In the column {quoted(name)}, only the first {max_bytes} bytes of each cell are "
            f"read, and {count} of the cells are longer."
        )
        return Profile(
            column, [Notice(code="long_text", message=message, column=name, count=count)]
        )

    def encode_cell(self, text: str) -> Line | Noted:
        text = without_markup(text) if self.reading.has_markup else text
        key = _plain(text[: 2 * self.max_bytes])
        content = key.encode(errors="replace")
        line = [np.log1p(min(len(content), self.max_bytes)), content[: self.max_bytes]]
        if self.column.categories:
            line.insert(1, UNSEEN_CATEGORY if (code := self.known.find(key, str)) is None else code)
        if self._language.is_foreign(key):
            return Noted(line, _FOREIGN)
        return Noted(line, self._too_long) if len(content) > self.max_bytes else line

    def example(self, lines: Matrix, texts: Texts) -> str:
        """Join the commonest words, since a model's description must reveal no training cell."""
        places = lines[:_EXAMPLE_ROWS, -1]
        cells = (texts[int(at)].decode(errors="ignore") for at in places[~np.isnan(places)])
        counts = Counter(word for text in cells for word in dict.fromkeys(_WORD.findall(text)))
        common = counts.most_common(_EXAMPLE_WORDS)
        return " ".join(word for word, count in common if count >= CROWD) or "text"


def _visible(cells: "Cells", most: int) -> list[str]:
    return (
        list(map(without_markup, cells.sample(most))) if has_markup(cells) else cells.sample(most)
    )


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\0", " ").split())


def _is_a_word(token: str) -> bool:
    """Tell words from codes, addresses and hashes, which have digits or an @ among letters."""
    letters = sum(unicodedata.category(character)[0] in "LM" for character in token)
    return (
        letters > len(token) / 2 and "@" not in token[1:] and not re.search("[0-9].*[0-9]", token)
    )


def _recurring(cells: "Cells", is_html: bool) -> Document:
    """Return the whole values that are common, if they fill enough rows to be categories."""
    again = cells.filled & (cells.counts > 1) & (cells.sizes <= _LONGEST_CATEGORY)
    counts = Counter[str]()
    for text, count in zip(cells.texts(again), cells.counts[again].tolist(), strict=True):
        counts[_plain(without_markup(text) if is_html else text)] += count
    common = common_values(counts, len(cells.index), MOST_CATEGORIES)
    covered = sum(counts[each] for each in common["categories"])
    return (
        common if covered >= _LEAST_RECURRING_SHARE * cells.counts[cells.filled].sum() > 0 else {}
    )


def words_in(text: str) -> list[str]:
    """Cut a text into words and marks, each with any space after it."""
    return _TOKEN.findall(text)
