"""Guessing the key that joins a related table, from the names and the values of the columns."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from foldstack.data.names import as_words, match_names, words_of
from foldstack.errors import listed, quoted
from foldstack.model.related.joining import key_labels, matched
from foldstack.model.related.rows import Labels
from foldstack.model.related.specification import MAIN, Join, Relations
from foldstack.model.related.tables import TableRows
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.training.related.clocks import ROWS_TO_TELL_A_KIND, are_dates
from foldstack.training.validation.codes import is_named_a_code
from foldstack.training.validation.keys import is_named_a_key

_MOST_GUESSES = 8


class Guess(NamedTuple):
    """The best guess sorts last."""

    is_named_a_key: bool
    has_times: bool
    """Such tables are joined first, so that the others can get their times from them."""
    gives_a_time: bool
    """Items may name their customer, but only their order tells when they were bought."""
    is_on_the_main_table: bool
    is_named_an_id: bool
    overlap: float
    parent: str
    on: tuple[str, str]


class Keys:
    def __init__(self, request: LearningRequest, sources: Mapping[str, TableRows]) -> None:
        self._request, self._sources = request, sources
        self.labels = cache(self._read)

    def guesses(self, table: str, has_times: bool, joined: Relations) -> Iterator[Guess]:
        """Yield the pairs of columns whose names go together and whose values overlap."""
        targets = match_names(self._request.target_names, self._sources[MAIN].names).values()
        has_the_cutoff = self._sources[table].spelling(self._request.time_column or "")
        for parent in (MAIN, *(join.name for join in joined.tables)):
            pairs = [pair for pair in self._alike(parent, table) if pair[0] not in targets]
            pairs.sort(key=lambda pair: not is_named_a_key(pair[0]))
            for ours, theirs in pairs[:_MOST_GUESSES]:
                is_named = is_named_a_key(ours) and {ours.lower(), theirs.lower()} != {"id"}
                cells = self._sources[parent].sample(ours, ROWS_TO_TELL_A_KIND)
                if not is_named and (are_dates(ours, cells) or np.nansum(cells.numbers % 1)):
                    continue
                left, right = self.labels(parent, ours), self.labels(table, theirs)
                if has_the_cutoff and not parent and _never_recurs(left) and _never_recurs(right):
                    continue  # The table is its own history, and each row would find itself.
                shared = matched((left, right)).share * len(left.values)
                overlap = shared / max(len(left.values) + len(right.values) - shared, 1)
                names_a_timed_row = (
                    joined.is_timed(parent)
                    and _never_recurs(left)
                    and ours not in joined.join(parent).on.values()
                )
                if shared or is_named:
                    yield Guess(
                        is_named,
                        has_times,
                        is_named and names_a_timed_row and not has_times,
                        is_named and not parent,
                        is_named and is_named_a_code(ours),
                        overlap * np.log1p(shared),
                        parent,
                        (ours, theirs),
                    )

    def note_of_the_guess(self, join: Join) -> Notice:
        (ours, theirs), *_ = join.on.items()
        pairs = self._alike(join.parent or MAIN, join.name)
        more = [a for a, b in pairs if a != ours and b != theirs and is_named_a_key(a)]
        whose = quoted(join.parent) if join.parent else "the main table"
        unused = f" Both have {listed(more)} too." if more else ""
        message = (
            f"Its {quoted(theirs)} is joined to {quoted(ours)} of {whose}.{unused} To join it on "
            "other columns, set `on`."
        )
        return Notice(code="guessed_key", message=message)

    def _read(self, table: str, column: str) -> Labels:
        rows = self._sources[table]
        return key_labels(rows, column, rows.every_row)

    def _alike(self, parent: str, child: str) -> Iterator[tuple[str, str]]:
        """Pair the columns that have the same name, and `id` with such as `customer_id`."""
        ours, theirs = ({as_words(n): n for n in self._sources[t].names} for t in (parent, child))
        yield from ((name, theirs[words]) for words, name in ours.items() if words in theirs)
        if "id" in ours:
            yield from ((ours["id"], key) for key in theirs.values() if self._refers(key, parent))
        if "id" in theirs:
            yield from ((key, theirs["id"]) for key in ours.values() if self._refers(key, child))

    def _refers(self, key: str, table: str) -> bool:
        """The main table has no name, so a key refers to it by naming no other table."""
        stem = re.escape(words_of(key).removesuffix(" id").replace(" ", ""))
        plural = f"{re.sub('y$', '(y|ie)', stem)}(e?s)?$"
        named = [each for each in self._sources if re.search(plural, as_words(each))]
        return is_named_a_key(key) and (table in named if table else not named)


def _never_recurs(labels: Labels) -> bool:
    return len(labels.values) == len(labels.codes)
