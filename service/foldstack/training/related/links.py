"""Settling how each related table is joined: its parent, its key and its time."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from foldstack.data.cells import Cells
from foldstack.data.columns import profiling
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime, is_zoned
from foldstack.data.columns.number import Number
from foldstack.data.names import as_words, find_column, match_names, words_of
from foldstack.data.parsing.stamps import stamp_of
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.model.related.joining import key_labels, matched, unmatched
from foldstack.model.related.rows import Labels, about, loosely
from foldstack.model.related.specification import MAIN, Join, Relations
from foldstack.model.related.tables import TableRows
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.related import RelatedSource
from foldstack.training.validation.keys import is_named_a_key

_ROWS_TO_TELL_A_DATE, _ROWS_TO_PROFILE = 2000, 50_000
_FEW_MATCHES = 0.1
_LEAST_COVER_OF_A_LOOKUP = 0.9

Pairs = dict[str, str]


class _Guess(NamedTuple):
    """The best guess sorts last."""

    is_named_a_key: bool
    is_on_the_main_table: bool
    overlap: float
    parent: str
    on: tuple[str, str]


def sampled(rows: TableRows, column: str, most: int = _ROWS_TO_PROFILE) -> Cells:
    spread = np.arange(0, rows.count, 1 + rows.count // most)
    return rows.cells(Category.plain(column), spread)


@dataclass
class Linker:
    request: LearningRequest
    sources: dict[str, TableRows]

    @classmethod
    def of(cls, request: LearningRequest, main: Table, related: Mapping[str, Table]) -> "Linker":
        for name in match_names(related, main.names):
            message = (
                f"The main table has a column {quoted(name)}, and a JSON row could not tell it "
                "from the related table of that name. Rename one of them."
            )
            raise _refusal(message)
        for name in (name for name, table in related.items() if not table.row_count):
            raise _refusal(f"The related table {quoted(name)} has no rows to learn from.")
        tables = {MAIN: main, **related}
        return cls(request, {name: TableRows(name, own, True) for name, own in tables.items()})

    def __post_init__(self) -> None:
        self.warnings: list[Notice] = []
        self._keys, self._joins = cache(self._read_keys), dict[str, Join]()

    def joins(self) -> list[Join]:
        """Join the tables one at a time, each to the main table or to one that is joined."""
        waiting = list(self.request.related)
        while waiting:
            named = ((each, self._as_named(each)) for each in waiting if each.on)
            source, place = next((pair for pair in named if pair[1]), (waiting[0], None))
            if not place:
                guesses = [(g, at) for at, e in enumerate(waiting) for g in self._guesses(e)]
                if not guesses:
                    raise self._no_key(waiting)
                guess, at = max(guesses)
                source, place = waiting[at], (guess.parent, dict([guess.on]))
            self._joins[source.name] = self._join(source, *place)
            waiting.remove(source)
        return list(self._joins.values())

    def relations(self) -> Relations:
        """Return the joins with their clocks, or ask for the cutoff that one of them needs."""
        relations, main = Relations(tables=self.joins()), self.sources[MAIN]
        timed = [join for join in relations.tables if join.time_column]
        if not self.request.time_column:
            if timed:
                raise self._no_cutoff(timed[0])
            return relations
        relations.cutoff = find_column(self.request.time_column, main.names, "time_column")
        clock, is_in_a_zone = _clock(main, relations.cutoff)
        relations.columns = [clock]
        for join in timed:
            own, has_a_zone = _clock(self.sources[join.name], join.time_column or "")
            join.columns, both = [own], f"{quoted(own.name)} and the cutoff {quoted(clock.name)}"
            if own.kind != clock.kind:
                message = (
                    f"The related table {quoted(join.name)} cannot be put in order with the main "
                    f"one, because only one of {both} holds dates. Write both in the same way."
                )
                raise _refusal(message)
            if has_a_zone != is_in_a_zone:
                message = f"Only one of {both} has time zones, so the other is taken to be in UTC."
                self._warn(join, Notice(code="mixed_zones", message=message, column=own.name))
        return relations

    def _read_keys(self, table: str, column: str) -> Labels:
        rows = self.sources[table]
        return key_labels(rows, column, np.arange(rows.count))

    def _as_named(self, source: RelatedSource) -> tuple[str, Pairs] | None:
        """Find the joined table that has the named keys. `orders.product_id` names it too."""
        for parent in (MAIN, *self._joins):
            prefix = f"{parent}."
            on = {k.removeprefix(prefix): v.removeprefix(prefix) for k, v in source.on.items()}
            if len(ours := match_names(on, self.sources[parent].names, on)) == len(on):
                return parent, {ours[k]: self._column(source, v or k, "on") for k, v in on.items()}
        return None

    def _column(self, source: RelatedSource, name: str, field: str) -> str:
        if found := (rows := self.sources[source.name]).spelling(name):
            return found
        raise _refusal(
            f"The related table {quoted(source.name)} has no column {quoted(name)}. "
            f"{suggest(name, rows.names)} Check its `{field}`."
        )

    def _guesses(self, source: RelatedSource) -> Iterator[_Guess]:
        """Yield the pairs of columns whose names go together and whose values overlap."""
        no_keys = match_names(self.request.target_names, self.sources[MAIN].names).values()
        for parent in () if source.on else (MAIN, *self._joins):
            for ours in set(self.sources[parent].names) - set(no_keys):
                for theirs in self.sources[source.name].names:
                    if not _go_together(ours, theirs, parent, source.name, self.sources):
                        continue
                    is_named = is_named_a_key(ours) and {ours.lower(), theirs.lower()} != {"id"}
                    cells = sampled(self.sources[parent], ours, _ROWS_TO_TELL_A_DATE)
                    if not is_named and (_are_dates(ours, cells) or np.nansum(cells.numbers % 1)):
                        continue
                    left, right = self._keys(parent, ours), self._keys(source.name, theirs)
                    shared = matched((left, right)).share * len(left.values)
                    overlap = shared / max(len(left.values) + len(right.values) - shared, 1)
                    if shared or is_named:
                        weight = overlap * np.log1p(shared)
                        yield _Guess(
                            is_named, is_named and not parent, weight, parent, (ours, theirs)
                        )

    def _no_key(self, waiting: list[RelatedSource]) -> InvalidInput:
        source = next((each for each in waiting if each.on), waiting[0])
        if not source.on:
            return _refusal(
                f"No key was found that joins the related table {quoted(source.name)} to the "
                "others. Name it in `on`."
            )
        key = next(iter(match_names(source.on, self.sources[MAIN].names).keys() ^ source.on.keys()))
        return _refusal(
            f"The related table {quoted(source.name)} is joined on {quoted(key)}, and neither the "
            "main table nor one that is joined to it has that column. "
            f"{suggest(key, self.sources[MAIN].names)} Check its `on`."
        )

    def _join(self, source: RelatedSource, parent: str, on: Pairs) -> Join:
        pairs = [(self._keys(parent, k), self._keys(source.name, v)) for k, v in on.items()]
        sides = (side.values for pair in pairs for side in pair)
        exactly = any(len(set(map(loosely, values))) < len(values) for values in sides)
        keys = matched(*pairs, exactly=exactly)
        if exactly and keys.share < (loose := matched(*pairs)).share / 2:
            keys, exactly = loose, False  # A few odd spellings must not cost most of the matches.
        own = matched(*((right, right) for _, right in pairs), exactly=exactly)
        is_unique = bool((np.bincount(own.left + 1)[1:] <= 1).all())
        time = self._time_column(source, parent, on, is_unique, keys.share)
        join = Join(
            name=source.name,
            parent=parent or None,
            on=on,
            time_column=time,
            is_lookup=is_unique and not time,
            exact_keys=exactly,
            matched_share=float(f"{keys.share:.2g}"),
        )
        if not keys.share:
            raise _refusal(about(join.name, unmatched(join, keys, *pairs[0])).message)
        if keys.share < _FEW_MATCHES and (keys.right >= 0).mean() < 1 - _FEW_MATCHES:
            self._warn(join, unmatched(join, keys, *pairs[0]))
        if not source.on:
            (ours, theirs), *_ = on.items()
            whose = f"{quoted(parent)}" if parent else "the main table"
            message = f"Its {quoted(theirs)} is joined to {quoted(ours)} of {whose}. To join it on "
            self._warn(join, Notice(code="guessed_key", message=f"{message}another key, set `on`."))
        is_timed = time or any(each.time_column for each in self._ancestors(parent))
        if self.request.time_column and source.time_column is None and not (is_timed or is_unique):
            message = (
                "It has no dates, so each row sees all its rows, even any from after the cutoff. "
                "If a column tells when they became known, make that its `time_column`."
            )
            self._warn(join, Notice(code="untimed_table", message=message))
        return join

    def _ancestors(self, name: str | None) -> Iterator[Join]:
        return Relations(tables=list(self._joins.values())).with_parents(name or MAIN)

    def _time_column(
        self, source: RelatedSource, parent: str, on: Pairs, is_unique: bool, share: float
    ) -> str | None:
        if source.time_column is not None:
            return (
                self._column(source, source.time_column, "time_column")
                if source.time_column
                else None
            )
        rows, cutoff = self.sources[source.name], self.request.time_column
        is_under_many = any(not each.is_lookup for each in self._ancestors(parent))
        if is_unique and (is_under_many or not cutoff or share >= _LEAST_COVER_OF_A_LOOKUP):
            return None
        if cutoff and (same := rows.spelling(cutoff)) and same not in on.values():
            return same
        # A row that only some keys have, such as a cancellation, tells of its date by being there.
        dates = [name for name in _dates_in(rows) if name not in on.values()]
        if len(dates) > 1 and not is_unique:
            raise _refusal(
                f"The related table {quoted(source.name)} has several columns of dates: "
                f"{listed(dates)}. Make the one at which a row became known its `time_column`."
            )
        return dates[0] if len(dates) == 1 else None

    def _no_cutoff(self, join: Join) -> InvalidInput:
        dates = _dates_in(self.sources[MAIN])
        remedy = (
            f"If it is in {' or '.join(map(quoted, dates[:5]))}, set `time_column` to that column."
            if dates
            else "Add a column with that time, which may be the same in all rows, and set "
            "`time_column` to it."
        )
        message = (
            f"The related table {quoted(join.name)} has times in {quoted(join.time_column or '')}, "
            "so each row of the main table needs a cutoff: the time at which its prediction would "
            f"have been made. Otherwise the model would learn from what happened later. {remedy}"
        )
        return InvalidInput.at("/time_column", message)

    def _warn(self, join: Join, warning: Notice) -> None:
        self.warnings.append(about(join.name, warning))


def _refusal(message: str) -> InvalidInput:
    return InvalidInput.at("/related", message)


def _go_together(ours: str, theirs: str, parent: str, child: str, tables: Iterable[str]) -> bool:
    """Tell whether two names are the same, or are `id` and such as `customer_id`."""
    if as_words(ours) == as_words(theirs):
        return True
    for bare, table, other in ((ours, parent, theirs), (theirs, child, ours)):
        stem = re.escape(words_of(other).removesuffix(" id").replace(" ", ""))
        stem = re.sub("y$", "(y|ie)", stem)
        if as_words(bare) == "id" and is_named_a_key(other):
            # The main table has no name, so its key is one that names no other table.
            named = [each for each in tables if re.search(f"{stem}(e?s)?$", as_words(each))]
            return table in named if table else not named
    return False


def _are_dates(name: str, cells: Cells) -> bool:
    return profiling.kind_for(name, cells) is Datetime


def _dates_in(rows: TableRows) -> list[str]:
    return [
        name for name in rows.names if _are_dates(name, sampled(rows, name, _ROWS_TO_TELL_A_DATE))
    ]


def _clock(rows: TableRows, name: str) -> tuple[ModelColumn, bool]:
    """Describe a time column so that it is read in UTC, and tell whether it has zones."""
    cells = sampled(rows, name)
    are_dates = _are_dates(name, cells) or stamp_of(cells.numbers)
    if not (are_dates or Number.recognises(cells)):
        whose = f"of the related table {quoted(rows.name)}" if rows.name else "of the main table"
        raise InvalidInput.at(
            "/related" if rows.name else "/time_column",
            f"The time column {quoted(name)} {whose} needs dates or numbers, and it has "
            f"{listed(cells.texts(cells.filled, 3)) or 'no values'}.",
        )
    column = profiling.profile(name, cells, Datetime.name if are_dates else Number.name).column
    return in_utc(column), bool(are_dates and is_zoned(cells))


def in_utc(column: ModelColumn) -> ModelColumn:
    """Times of different zones can be put in order only by a common clock."""
    assert column.reading
    column.reading.local_time = column.reading.has_zones = False
    return column
