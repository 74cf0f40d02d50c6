"""Joining related tables to the main one, and finding each row's windows in them."""

import copy
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Mask, Vector
from foldstack.cancellation import checkpoint
from foldstack.data.columns import kind_of
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime
from foldstack.data.parsing.dates import SECONDS_PER_DAY
from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.model.related import notes
from foldstack.model.related.rows import Labels, Rows, loosely, taken
from foldstack.model.related.specification import MAIN, Join, Relations, Source, Window
from foldstack.runtime.aggregates import first_from, sorted_rows
from foldstack.schemas.base import Notice
from foldstack.threads import unlocked_cached_property

_MICROSECONDS_PER_DAY = SECONDS_PER_DAY * 1e6
_COLUMNS_IN_MEMORY = 8
_ROWS_THAT_MUST_HAVE_A_TIME = 20


class Matched(NamedTuple):
    """A number for each key on the left, and the same for the right. It is -1 where none fits."""

    left: Integers
    right: Integers
    key_count: int

    def refined(self, other: "Matched") -> "Matched":
        """Match on a second key too."""
        left, right = (
            np.where((a < 0) | (b < 0), -1, a * other.key_count + b)
            for a, b in zip(self[:2], other[:2], strict=True)
        )
        keys = np.unique(left[left >= 0])

        def place(pairs: Integers) -> Integers:
            places = np.searchsorted(keys, pairs)
            return np.where(np.append(keys, -2)[places] == pairs, places, -1)

        return Matched(place(left), place(right), len(keys))

    @property
    def share(self) -> float:
        """The share of the keys on the left that the right has too."""
        left, right = (_marked(side, self.key_count) for side in (self.left, self.right))
        return float((left & right).sum() / max(left.sum(), 1))


def _marked(positions: Integers, count: int) -> Mask:
    marks = np.zeros(count + 1, bool)
    marks[positions] = True
    return marks[:-1]


def matched(*pairs: tuple[Labels, Labels], exactly: bool = False) -> Matched:
    """Match on one pair of key columns, or on several at once."""
    return reduce(Matched.refined, (_matched(*pair, exactly) for pair in pairs))


def _matched(left: Labels, right: Labels, exactly: bool) -> Matched:
    form = str if exactly else loosely
    places: dict[str, int] = {}
    ours = [places.setdefault(form(each), len(places)) for each in left.values]
    theirs = [places.get(form(each), -1) for each in right.values]
    return Matched(
        np.array([*ours, -1])[left.codes], np.array([*theirs, -1])[right.codes], len(places)
    )


def key_labels(rows: Rows, column: str, positions: Integers) -> Labels:
    return rows.labels(Category.plain(column), positions)


class History:
    """Related rows in the order of key and time, with the range that each main row may see.

    The ranges are in the order of `queries`, in which none begins or ends before an earlier one.
    """

    def __init__(self, keys: Matched, times: Vector, cutoffs: Vector) -> None:
        self.order, bounds = sorted_rows(keys.right, times, keys.key_count)
        own = np.repeat(np.arange(keys.key_count), np.diff(bounds[1:]))
        self.keys, self.times = keys._replace(right=own), times[self.order]
        self.queries = np.lexsort((cutoffs, keys.left))
        self.cutoffs, own = cutoffs[self.queries], keys.left[self.queries]
        self.firsts, self.stops = bounds[own + 1], bounds[own + 2]
        self.ends = first_from(self.times, self.firsts, self.stops, self.cutoffs)

    def only(self, rows: Integers) -> "History":
        """Return the history with only some of its rows, whose positions are in order."""
        some = copy.copy(self)
        some.order, some.times = rows, self.times[rows]
        some.firsts, some.stops, some.ends = (
            np.searchsorted(rows, each) for each in (self.firsts, self.stops, self.ends)
        )
        return some

    def since(self, window: Window, unit: float) -> Vector:
        """Return the earliest moment of each main row's window, in the main table's order."""
        if window.rows:  # A row of the same moment as one in the window is in it too.
            oldest = np.maximum(self.ends - window.rows, self.firsts)
            return self.in_order(self.times_at(oldest))
        return self.in_order(self.cutoffs - window.span * unit if window.span else -np.inf)

    def starts(self, since: Vector) -> Integers:
        return first_from(self.times, self.firsts, self.ends, since[self.queries])

    @property
    def recencies(self) -> Vector:
        return self.cutoffs - self.times_at(self.ends - 1)

    def times_at(self, rows: Integers) -> Vector:
        """Return a row's time for each range, or NaN if the range is empty."""
        times = self.times.take(rows, mode="clip") if len(self.times) else np.nan
        return np.where(self.ends > self.firsts, times, np.nan)

    def in_order(self, values: Vector | float) -> Vector:
        ordered = np.empty(len(self.queries))
        ordered[self.queries] = values
        return ordered


class _Placed(NamedTuple):
    base: str
    """The main table or the table with many rows, to whose rows this one adds columns."""
    rows: Integers
    """Its row for each of those, or -1."""


class Joined:
    """The tables in `sources`, joined to some rows of the main one."""

    def __init__(self, relations: Relations, sources: Mapping[str, Rows], rows: Integers) -> None:
        self.relations, self.sources = relations, sources
        self.placed, self.histories = {MAIN: _Placed(MAIN, rows)}, dict[str, History]()
        self.unit = _MICROSECONDS_PER_DAY if relations.has_dates else 1
        self.numbers = lru_cache(_COLUMNS_IN_MEMORY)(self._numbers)
        self.labels = lru_cache(_COLUMNS_IN_MEMORY)(self._labels)
        for join in relations.tables:
            if join.name in sources:
                self._add(join)

    def close(self) -> None:
        """Free the columns at once. The caches refer to this object, so it would stay a while."""
        vars(self).clear()

    def _numbers(self, source: Source) -> Vector:
        """Return a column for its base's rows. A date becomes the days from it to their time."""
        numbers = self._as_read(source)
        if self.relations.reading(source).kind != Datetime.name:
            return numbers
        base = self.placed[source.table].base
        times = self.histories[base].times if base else self.cutoffs
        return (times - self._moments(numbers)) / self.unit

    def _as_read(self, source: Source) -> Vector:
        rows, places = self._wanted(source.table)
        kind = kind_of(self.relations.reading(source))
        numbers = self.sources[source.table].numbers(kind, rows)
        return numbers if places is None else taken(numbers, places, np.nan)

    def _labels(self, source: Source) -> Labels:
        if self.relations.is_a_number(source):
            numbers, index = np.unique(self.numbers(source), return_inverse=True)
            return Labels.of(map(cell_text, numbers.tolist()), index)
        (rows, places), own = self._wanted(source.table), self.sources[source.table]
        column = self.relations.reading(source).model_copy(update={"kind": Category.name})
        labels = own.labels(Category(column), rows)
        own.warn(notes.of_new_values(column, labels))
        return labels if places is None else labels.take(places)

    def _wanted(self, table: str) -> tuple[Integers, Integers | None]:
        """Return the rows to read and, for a look-up, the place among them of each base row's."""
        checkpoint()
        base, rows = self.placed[table]
        if base == table:
            return rows, None
        is_used = _marked(rows, self.sources[table].count)
        places = (is_used.cumsum() - 1).astype(np.min_scalar_type(-len(is_used) - 1))
        return np.flatnonzero(is_used), taken(places, rows, -1)

    def _moments(self, times: Vector) -> Vector:
        """Turn days into whole microseconds, in place. With those a window's edge is exact."""
        return times if self.unit == 1 else np.rint(np.multiply(times, self.unit, times), times)

    @unlocked_cached_property
    def cutoffs(self) -> Vector:
        name, main = self.relations.cutoff or "", self.sources[MAIN]
        cutoffs = self._moments(self._as_read(Source(MAIN, name)))
        if len(missing := self.placed[MAIN].rows[np.isnan(cutoffs)]):
            raise InvalidInput(
                f"Row {missing[0] + 1} has no time in {quoted(name)} that can be read. Each row "
                "needs one, because it sees only the related rows from before that time."
            )
        main.warnings.clear()  # Whoever encodes the main table warns of its cells.
        return cutoffs

    def _add(self, join: Join) -> None:
        base, own = self.placed[join.parent or MAIN].base, self.sources[join.name]
        keys = self._keys(join)
        if join.is_lookup:
            self.placed[join.name] = _Placed(base, self._looked_up(join, keys))
            return
        times = np.zeros(own.count)
        if base:  # Such as the items of orders, which get their order's key and time.
            outer, parents = self.histories[base], self._parents(join, keys)
            keys = outer.keys._replace(right=taken(outer.keys.right, parents, -1))
            times = taken(outer.times, parents, 0)
        if join.time_column:
            own_times = self._times(join, own.every_row[keys.right >= 0])
            times = np.maximum(times, own_times) if self.relations.is_timed(base) else own_times
        cutoffs = self.cutoffs_for(join.name)
        latest = np.full(keys.key_count + 1, -np.inf)
        np.maximum.at(latest, keys.left, cutoffs)
        keys.right[~(times < latest[keys.right])] = -1
        history = self.histories[join.name] = History(keys, times, cutoffs)
        self.placed[join.name] = _Placed(join.name, history.order)
        if join.usual_recency is not None:
            own.warn(notes.of_staleness(join, history.cutoffs, history.recencies / self.unit))

    def has_dates(self, base: str) -> bool:
        """Tell whether the rows of the main table, or of one with many rows, each have a date."""
        return self.unit != 1 and (not base or self.relations.is_timed(base))

    def cutoffs_for(self, table: str) -> Vector:
        """A table without times has all its rows at 0, so that a cutoff of 1 sees them."""
        if not self.relations.is_timed(table):
            return np.ones(len(self.placed[MAIN].rows))
        if any(join.has_whole_days for join in self.relations.with_parents(table)):
            return self.cutoffs // self.unit * self.unit
        return self.cutoffs

    def _times(self, join: Join, rows: Integers) -> Vector:
        own, name = self.sources[join.name], join.time_column or ""
        if len(rows) and not own.spelling(name):
            raise own.lacks(name)
        found = own.numbers(kind_of(self.relations.reading(Source(join.name, name))), rows)
        if count := int(np.isnan(found).sum()):
            message = f"{count:,} of the rows have no time in {quoted(name)}, and are left out."
            if count == len(rows) >= _ROWS_THAT_MUST_HAVE_A_TIME:
                raise InvalidInput(f"Related table {quoted(join.name)}: {message} None is left.")
            own.warn([Notice(code="untimed_rows", message=message, column=name, count=count)])
        times = np.full(own.count, np.nan)
        times[rows] = self._moments(found)
        return times

    def _keys(self, join: Join) -> Matched:
        parent, own = self.sources[join.parent or MAIN], self.sources[join.name]
        (rows, places), pairs = self._wanted(parent.name), []
        for ours, theirs in join.on.items():
            if own.count and not own.spelling(theirs):
                raise own.lacks(theirs)
            left = key_labels(parent, ours, rows)
            right = key_labels(own, theirs, own.every_row)
            pairs.append((left if places is None else left.take(places), right))
        keys = matched(*pairs, exactly=join.exact_keys)
        if notes.hardly_match(join, keys.share, *pairs[0], are_nested=own.owners is not None):
            own.warn([notes.unmatched(join, keys.share, *pairs[0])])
        if parent.owners is None or own.owners is None:
            return keys
        owners = taken(parent.owners, self.placed[parent.name].rows, -1)
        return keys.refined(Matched(owners, own.owners, self.sources[MAIN].count))

    def _looked_up(self, join: Join, keys: Matched) -> Integers:
        """Return the row of each key. A key may come again only with the same values."""
        own, rows = self.sources[join.name], np.flatnonzero(keys.right >= 0)
        row_of = np.full(keys.key_count + 1, -1)
        row_of[keys.right[rows]] = rows
        twins = np.column_stack([rows, row_of[keys.right[rows]]])
        if len(twins := twins[twins[:, 0] != twins[:, 1]]):
            onward = [key for j in self.relations.tables if j.parent == join.name for key in j.on]
            involved, places = np.unique(twins, return_inverse=True)
            for name in (*onward, *(each.name for each in join.columns)):
                codes = key_labels(own, name, involved).codes[places.reshape(-1, 2)]
                if len(differing := twins[codes[:, 0] != codes[:, 1]]):
                    raise _repeated_key(
                        own, list(join.on.values()), differing[0], f"They differ in {quoted(name)}."
                    )
        return row_of[keys.left]

    def _parents(self, join: Join, keys: Matched) -> Integers:
        rows = np.flatnonzero(keys.left >= 0)
        row_of = np.full(keys.key_count + 1, -1)
        row_of[keys.left[rows]] = rows
        if len(again := rows[row_of[keys.left[rows]] != rows]):
            parent = join.parent or MAIN
            raise _repeated_key(
                self.sources[parent],
                list(join.on),
                self.placed[parent].rows[again],
                f"So the rows of {quoted(join.name)} cannot be given to one of them.",
            )
        return row_of[keys.right]


def _repeated_key(rows: Rows, key: Sequence[str], at: Integers, detail: str) -> InvalidInput:
    value = ", ".join(key_labels(rows, name, at[:1]).values[0] for name in key)
    return InvalidInput(
        f"The related table {quoted(rows.name)} needs one row for each {listed(key)}. It has "
        f"several for {quoted(value)}. {detail}"
    )
