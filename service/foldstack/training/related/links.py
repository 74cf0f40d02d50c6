"""Settling how each related table is joined: its parent, its key and its time."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from foldstack.arrays import Mask
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.model.related.joining import Matched, key_labels, matched
from foldstack.model.related.notes import unmatched
from foldstack.model.related.rows import about, loosely
from foldstack.model.related.specification import MAIN, Join, Relations
from foldstack.model.related.tables import TableRows
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.related import RelatedSource
from foldstack.training.related.clocks import set_clocks, times_in
from foldstack.training.related.keys import Keys

_FEW_MATCHES, _LEAST_COVER_OF_A_LOOKUP = 0.1, 0.9

Pairs = dict[str, str]


class Linker:
    def __init__(self, request: LearningRequest, main: Table, related: Mapping[str, Table]) -> None:
        for name in match_names(related, main.names):
            raise _refusal(
                f"The main table has a column {quoted(name)}, and a JSON row could not tell it "
                "from the related table of that name. Rename one of them."
            )
        for name in (name for name, table in related.items() if not table.row_count):
            raise _refusal(f"The related table {quoted(name)} has no rows to learn from.")
        self.sources = {n: TableRows(n, own, True) for n, own in {MAIN: main, **related}.items()}
        self.warnings, self._request = list[Notice](), request
        self._keys, self._joined = Keys(request, self.sources), Relations(tables=[])
        self._times_in = cache(
            lambda name: times_in(self.sources[name], self.sources[MAIN], request.time_column)
        )

    def joins(self) -> list[Join]:
        """Join the tables one at a time, each to the main table or to one that is joined."""
        waiting = list(self._request.related)
        while waiting:
            named = ((each, self._as_named(each)) for each in waiting if each.on)
            found = next(((each, *place) for each, place in named if place), None)
            source, parent, on = found or self._as_guessed(waiting)
            self._joined.tables.append(self._join(source, parent, on))
            waiting.remove(source)
        return self._joined.tables

    def relations(self) -> Relations:
        relations = Relations(tables=self.joins())
        self.warnings += set_clocks(relations, self.sources, self._request.time_column)
        return relations

    def _as_named(self, source: RelatedSource) -> tuple[str, Pairs] | None:
        """Find the joined table that has the named keys. `orders.product_id` names it too."""
        for parent in (MAIN, *(join.name for join in self._joined.tables)):
            prefix = f"{parent}."
            on = {k.removeprefix(prefix): v.removeprefix(prefix) for k, v in source.on.items()}
            if len(ours := match_names(on, self.sources[parent].names, on)) == len(on):
                return parent, {ours[k]: self._column(source, v or k, "on") for k, v in on.items()}
        return None

    def _as_guessed(self, waiting: list[RelatedSource]) -> tuple[RelatedSource, str, Pairs]:
        guesses = [
            (guess, at)
            for at, each in enumerate(waiting)
            if not each.on
            for guess in self._keys.guesses(
                each.name, bool(each.time_column or self._times_in(each.name)), self._joined
            )
        ]
        if guesses:
            guess, at = max(guesses)
            return waiting[at], guess.parent, dict([guess.on])
        source, names = max(waiting, key=lambda each: bool(each.on)), self.sources[MAIN].names
        if not source.on:
            raise _refusal(
                f"No key was found that joins the related table {quoted(source.name)} to the "
                "others. Name it in `on`."
            )
        key = min(source.on.keys() - match_names(source.on, names).keys())
        raise _refusal(
            f"The related table {quoted(source.name)} is joined on {quoted(key)}, and neither the "
            f"main table nor one that is joined to it has that column. {suggest(key, names)} Check "
            "its `on`."
        )

    def _column(self, source: RelatedSource, name: str, field: str) -> str:
        if found := (rows := self.sources[source.name]).spelling(name):
            return found
        raise _refusal(
            f"The related table {quoted(source.name)} has no column {quoted(name)}. "
            f"{suggest(name, rows.names)} Check its `{field}`."
        )

    def _join(self, source: RelatedSource, parent: str, on: Pairs) -> Join:
        labels = self._keys.labels
        pairs = [(labels(parent, ours), labels(source.name, theirs)) for ours, theirs in on.items()]
        sides = (side.values for pair in pairs for side in pair)
        exactly = any(len(set(map(loosely, values))) < len(values) for values in sides)
        keys = matched(*pairs, exactly=exactly)
        if exactly and keys.share < (loose := matched(*pairs)).share / 2:
            keys, exactly = loose, False  # A few odd spellings must not cost most of the matches.
        ours, theirs = (matched(*((e[at], e[at]) for e in pairs), exactly=exactly) for at in (0, 1))
        is_under_many = any(not each.is_lookup for each in self._joined.with_parents(parent))
        # Where its parent's key recurs too, only a look-up makes sense. A row too many is refused.
        is_unique = self._is_unique(source.name, theirs) or bool(
            is_under_many and _recurring(ours).any()
        )
        # A row that only some keys have, such as a cancellation, tells of its date by being there.
        is_timeless = is_unique and (
            is_under_many or keys.share >= _LEAST_COVER_OF_A_LOOKUP or not self._request.time_column
        )
        time = source.time_column and self._column(source, source.time_column, "time_column")
        if time is None and not is_timeless:
            time = self._found_time(source.name, on, is_unique)
        join = Join(
            name=source.name,
            parent=parent or None,
            on=on,
            time_column=time or None,
            is_lookup=is_unique and not time,
            exact_keys=exactly,
            matched_share=float(f"{keys.share:.2g}"),
        )
        if keys.share < _FEW_MATCHES and (keys.right >= 0).mean() < 1 - _FEW_MATCHES:
            self.warnings.append(about(join.name, unmatched(join, keys.share, *pairs[0])))
            if not keys.share:
                raise _refusal(self.warnings[-1].message)
        if not source.on:
            self.warnings.append(about(join.name, self._keys.note_of_the_guess(join)))
        needs_a_time = self._request.time_column and not (
            is_unique or self._joined.is_timed(parent)
        )
        if time is None and needs_a_time:
            message = (
                "It has no dates, so each row sees all its rows, even any from after the cutoff. "
                "If a column tells when they became known, make that its `time_column`."
            )
            self.warnings.append(about(join.name, Notice(code="untimed_table", message=message)))
        return join

    def _is_unique(self, table: str, keys: Matched) -> bool:
        """Tell whether each key has one row, apart from a few rows that were copied."""
        rows, twins = self.sources[table], np.flatnonzero(_recurring(keys))
        if not len(twins) or len(twins) > rows.count / 2 or len(rows.names) < 2:
            return not len(twins)
        whole = np.column_stack([key_labels(rows, name, twins).codes for name in rows.names])
        return len(np.unique(whole, axis=0)) == len(np.unique(keys.left[twins]))

    def _found_time(self, table: str, on: Pairs, is_unique: bool) -> str | None:
        cutoff = self._request.time_column
        if cutoff and (same := self.sources[table].spelling(cutoff)) and same not in on.values():
            return same
        times = [name for name in self._times_in(table) if name not in on.values()]
        if len(times) > 1 and not is_unique:
            raise _refusal(
                f"The related table {quoted(table)} has several columns of times: {listed(times)}. "
                "Make the one at which a row became known its `time_column`."
            )
        return times[0] if len(times) == 1 else None


def _refusal(message: str) -> InvalidInput:
    return InvalidInput.at("/related", message)


def _recurring(keys: Matched) -> Mask:
    return (keys.left >= 0) & (np.bincount(keys.left + 1)[keys.left + 1] > 1)
