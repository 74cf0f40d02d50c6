"""Lists such as `bus;bike` or `["bus", "bike"]`, encoded as their length and a flag per item."""

import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from foldstack.arrays import Vector
from foldstack.data.columns.base import CellIssue, ColumnKind, Line, Noted, Profile
from foldstack.data.columns.category import folded
from foldstack.data.columns.known_values import KnownValues, common_values
from foldstack.data.columns.markup import has_markup
from foldstack.data.columns.number import Number
from foldstack.data.parsing.values import canonical
from foldstack.errors import listed
from foldstack.schemas.models import LONGEST_VECTOR, ModelColumn

if TYPE_CHECKING:
    from foldstack.data.cells import Cells

MOST_ITEMS = 100
SEPARATORS = (";", "|", ",", "\n", "、", "/", "+")
# As JSON, Python and PostgreSQL write one. An interval such as [1, 5) is none.
BRACKETED = r"(?s)^(?:\[.*\]|\{[^:]*\})$"
_IN_BRACKETS = re.compile(r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,\s][^,]*)""")
_SAMPLE = 2000
_LEAST_SHARE_OF_SEVERAL, _LEAST_COVERAGE = 0.25, 0.9
_UNSEEN_ITEM = CellIssue(
    "unseen_item", "has an item never seen in training", "that item is ignored"
)


class ItemList(ColumnKind):
    name = "list"

    def __init__(self, column: ModelColumn) -> None:
        super().__init__(column)
        self._items = column.categories or []
        self.known = KnownValues(column, folded)
        self._separator = self.reading.separator or SEPARATORS[0]
        self.inputs = Number.inputs * (1 + len(self._items))
        self.hint = (
            f"Items such as {listed(self.known.shown, 8)}, with {self._separator!r} between."
        )

    @classmethod
    def recognises(cls, cells: "Cells") -> bool:
        """Look for a few items that recur in different combinations and positions."""
        if not (separator := _separator_of(cells)) or has_markup(cells):
            return False
        lists = [items_in(text.casefold(), separator) for text in cells.sample(_SAMPLE)]
        counts, places = Counter[str](), defaultdict(set)
        for items in lists:
            counts.update(items)
            for place, item in enumerate(items):
                places[item].add(place)
        covered = sum(count for _, count in counts.most_common(MOST_ITEMS))
        return (
            sum(len(items) > 1 for items in lists) >= _LEAST_SHARE_OF_SEVERAL * len(lists)
            and len(counts) < len(lists)
            and covered >= _LEAST_COVERAGE * counts.total()
            # In `Lyon, France` each part keeps its place.
            and sum(len(each) > 1 for each in places.values()) >= len(counts) / 3
            # In `[0, 1, 0]` or `3/4` a part's place is its meaning.
            and not (len(set(map(len, lists))) == 1 and not re.search(r"[^\W\d]", "".join(counts)))
        )

    @classmethod
    def profile(cls, name: str, cells: "Cells") -> Profile:
        separator, tally = _separator_of(cells) or SEPARATORS[0], cells.tally()
        counts, spelling = Counter[str](), dict[str, str]()
        for text, count in tally.items():
            for item in items_in(text, separator):
                counts[spelling.setdefault(folded(item), item)] += count
        common = common_values(counts, len(cells.index), MOST_ITEMS)
        missing = len(cells.index) - tally.total()
        return Profile(
            cls.described(
                name,
                missing,
                len(tally),
                separator=separator,
                size=min(len(counts), LONGEST_VECTOR) or None,
                **common,
            )
        )

    def encode_cell(self, text: str) -> Line | Noted:
        items = set(map(folded, items_in(text, self._separator)))
        line = [float(len(items))] + [0.0] * len(self._items)
        places = {self.known.find(item, folded) for item in items}
        for place in places:
            if place is not None:
                line[1 + place] = 1.0
        knows_all_of_training = (
            self.reading.size in (None, len(self._items)) and len(self._items) < MOST_ITEMS
        )
        is_new = knows_all_of_training and None in places
        return Noted(line, _UNSEEN_ITEM) if is_new else line

    def typical_cell(self, values: Vector) -> str:
        return self._separator.join(self.known.shown[: int(values[len(values) // 2]) or 1])


def _separator_of(cells: "Cells") -> str | None:
    """Return the first separator that enough values hold, since items may hold later ones."""
    enough = _LEAST_SHARE_OF_SEVERAL * cells.filled.sum()
    if cells.matching(BRACKETED).sum() > enough:
        return ","
    return next((s for s in SEPARATORS if cells.matching(re.escape(s)).sum() > enough), None)


def items_in(text: str, separator: str) -> list[str]:
    if re.match(BRACKETED, text):
        parts = ["".join(groups) for groups in _IN_BRACKETS.findall(text[1:-1])]
    else:
        parts = text.split(separator)
    return list(filter(None, map(canonical, parts)))
