"""The features that are worth trying, with windows and values that suit the data."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, product, zip_longest
from typing import Any, TypeVar

import numpy as np

from foldstack.anonymity import CROWD
from foldstack.data.columns.category import Category
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.number import Number
from foldstack.data.names import as_words, words_of
from foldstack.model.related.joining import Joined
from foldstack.model.related.rows import loosely
from foldstack.model.related.specification import (
    MAIN,
    QUANTITIES,
    Aggregate,
    Feature,
    Source,
    Statistic,
    Window,
)
from foldstack.training.related.names import name_of

T = TypeVar("T")

_DAYS = (1 / 1440, 1 / 144, 1 / 24, 1 / 4, 1, 3, 7, 14, 30, 90, 180, 365, 730, 1825)
_UNITS = tuple(step * 10.0**power for power in range(-2, 10) for step in (1, 3))
_ROWS = (3, 10, 30)
_MOST_SPANS, _LEAST_SHARE_IN_A_WINDOW, _MOST_SHARE_IN_A_WINDOW = 6, 0.03, 0.9
_MOST_VALUES, _LEAST_SHARE_OF_A_VALUE, _LONGEST_VALUE, _FEW_LEVELS = 16, 0.002, 40, 12
_MOST_AMOUNTS, _MOST_TEXTS = 3, 2
_ALL = Window()
_OF_PIECES = re.compile(r"(quantity|qty|\b(units|pieces|items))$")


def interleaved(lists: Sequence[Sequence[T]]) -> list[T]:
    """Take from the front of each list in turn."""
    return [each for turn in zip_longest(*lists) for each in turn if each is not None]


def columns_of(joined: Joined, base: str) -> list[Source]:
    """List the usable columns of a table and of the look-ups that add to it."""
    relations, tables = joined.relations, joined.placed
    columns = {join.name: join.columns for join in relations.tables} | {MAIN: relations.columns}
    clocks = {(j.name, j.time_column) for j in relations.tables} | {(MAIN, relations.cutoff)}
    found = (Source(n, c.name) for n in tables if tables[n].base == base for c in columns[n])
    return [each for each in found if each not in clocks]


def named(joined: Joined, table: str, aggregate: Aggregate, **fields: Any) -> Feature:
    feature = Feature(table=table, aggregate=aggregate, **fields)
    feature.name = name_of(feature, joined.relations)
    return feature


def looked_up(joined: Joined) -> list[Feature]:
    sources = (each for each in columns_of(joined, MAIN) if each.table)
    return [named(joined, each.table, "value", of=each) for each in sources]


class Candidates:
    """The features of one table that has many rows for a key."""

    def __init__(self, joined: Joined, table: str) -> None:
        self._joined, self._table, self._history = joined, table, joined.histories[table]
        self._is_timed = joined.relations.is_timed(table)
        self._readings = {e: joined.relations.reading(e) for e in columns_of(joined, table)}
        kinds = {source: column.kind for source, column in self._readings.items()}
        usable = QUANTITIES if joined.has_dates(table) else set(QUANTITIES) - {Datetime.name}
        self._numbers = [each for each, kind in kinds.items() if kind in usable]
        self._labels = [each for each, kind in kinds.items() if kind == Category.name]
        self._texts = [e for e, kind in kinds.items() if kind not in (*QUANTITIES, Category.name)]
        self._spans = self._suited_spans() if self._is_timed else []
        usual = np.quantile(self._history.ends - self._history.firsts, 0.75)
        rows = [Window(rows=count) for count in _ROWS if self._is_timed and count < usual]
        self._windows = [_ALL, *self._spans, *rows]
        self._some_windows = [_ALL, *self._spans[::-2], *rows[1:2]]
        self._amounts, self._values = (
            self._likeliest_amounts(),
            interleaved(list(self._common_values())),
        )

    def always(self) -> list[Feature]:
        """The count tells a row without history, and only the stack can judge a text."""
        texts = self._texts[:_MOST_TEXTS] if self._is_timed else []
        return [self._feature("count"), *(self._feature("latest", of=each) for each in texts)]

    def families(self) -> list[list[Feature]]:
        """Each family has its plainest first, since a short time limit may leave out the last."""
        families = [
            self._of_rows(),
            self._of_numbers("mean"),
            self._of_numbers("sum"),
            chain(self._of_numbers("max"), self._of_numbers("min")),
            chain(self._of_numbers("std"), self._of_numbers("trend") if self._is_timed else ()),
            self._of_single_rows(),
            self._of_values(),
            self._beside_the_row(),
            self._of_amounts(),
        ]
        return list(map(list, families))

    def _feature(self, aggregate: Any, **fields: Any) -> Feature:
        return named(self._joined, self._table, aggregate, **fields)

    def _suited_spans(self) -> list[Window]:
        """Return the spans that are not nearly always empty, and do not hold nearly every row."""
        history, unit, spans = self._history, self._joined.unit, []
        counts = history.ends - history.firsts
        for span in _UNITS if unit == 1 else _DAYS:
            inside = history.ends - history.starts(history.since(Window(span), unit))
            if inside.sum() > _MOST_SHARE_IN_A_WINDOW * counts.sum():
                break
            if (inside > 0).sum() > _LEAST_SHARE_IN_A_WINDOW * (counts > 0).sum():
                spans.append(Window(span))
        while len(spans) > _MOST_SPANS:  # The one goes whose neighbours lie closest together.
            lengths = np.log([each.span or 0 for each in spans])
            del spans[1 + int(np.argmin(lengths[2:] - lengths[:-2]))]
        return spans

    def _of_rows(self) -> Iterator[Feature]:
        if not self._is_timed:
            return
        yield from map(self._feature, ("recency", "age"))
        yield from (self._feature("count", window=each) for each in self._spans)
        yield from (self._feature("gap", window=each) for each in self._some_windows)
        for short, long in self._pairs_of_windows():
            yield self._feature("count", window=short, baseline=long)
        history = self._history
        if ((np.diff(history.times) == 0) & (np.diff(history.keys.right) == 0)).any():
            yield from (self._feature("distinct", window=each) for each in (_ALL, *self._spans))

    def _pairs_of_windows(self) -> Iterator[tuple[Window, Window]]:
        longer = [*self._spans, _ALL, _ALL][2:]
        return zip(self._spans, longer, strict=False)

    def _of_numbers(self, aggregate: Statistic) -> Iterator[Feature]:
        windows = self._some_windows if aggregate in ("std", "trend") else self._windows
        for window, source in product(dict.fromkeys(self._some_windows + windows), self._numbers):
            column = self._readings[source]
            if column.reading and column.reading.is_flag and aggregate in ("std", "min"):
                continue
            if aggregate != "sum" or not window.rows:
                yield self._feature(aggregate, of=source, window=window)
            if aggregate == "mean" and column.missing:
                yield self._feature("missing", of=source, window=window)

    def _of_single_rows(self) -> Iterator[Feature]:
        for source in self._numbers + self._labels:
            if self._is_timed:
                yield self._feature("latest", of=source)
            for size in (each for each in self._amounts if each != source):
                yield self._feature("largest", of=source, other=size)

    def _likeliest_amounts(self) -> list[Source]:
        """Return the numbers that are most like amounts, whose few largest values stand out."""

        def skewness(source: Source) -> float:
            values = self._joined.numbers(source)[:100_000]
            values = values[~np.isnan(values)]
            if len(np.unique(values)) < 3:
                return -np.inf
            return float((((values - values.mean()) / values.std()) ** 3).mean())

        skews = {source: skewness(source) for source in self._numbers}
        ranked = sorted(skews, key=skews.__getitem__, reverse=True)
        return [each for each in ranked if skews[each] > -np.inf][:_MOST_AMOUNTS]

    def _common_values(self) -> Iterator[list[tuple[Source, str]]]:
        """Yield each column's values, but only those of a crowd of keys, since names show them."""
        levels = [
            source
            for source, column in self._readings.items()
            if column.kind == Number.name and 2 < column.distinct <= _FEW_LEVELS
        ]
        for source in self._labels + levels:
            codes, values = self._joined.labels(source)
            pairs = np.unique(self._history.keys.right * (len(values) + 1) + codes + 1)
            keys = np.bincount(pairs % (len(values) + 1), minlength=len(values) + 1)[1:]
            rows = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
            is_common = (keys >= CROWD) & (rows >= _LEAST_SHARE_OF_A_VALUE * len(codes))
            common = [values[at] for at in np.argsort(-rows, kind="stable") if is_common[at]]
            shown = [e for e in common if len(e) <= _LONGEST_VALUE and e.isprintable()]
            once = list({loosely(each): each for each in reversed(shown)}.values())[::-1]
            if source in self._labels and len(shown) == len(values) <= _MOST_VALUES:
                self._readings[source].categories = sorted(shown)  # So that a new one is noticed.
            yield [(source, value) for value in once[:_MOST_VALUES]]

    def _of_values(self) -> Iterator[Feature]:
        for source, window in product(self._labels, self._some_windows):
            yield self._feature("distinct", of=source, window=window)
        for source, value in self._values:
            where = {"where": source, "equals": value}
            for window in self._some_windows:
                yield self._feature("share", window=window, **where)
                if not window.rows:
                    yield self._feature("count", window=window, **where)
            if self._is_timed:
                yield self._feature("recency", **where)

    def _beside_the_row(self) -> Iterator[Feature]:
        """Compare a row with its history in the columns that both have, as fraud shows in."""
        keys = {key for join in self._joined.relations.with_parents(self._table) for key in join.on}
        for own in columns_of(self._joined, MAIN):
            kind = self._joined.relations.reading(own).kind
            alike = self._labels if kind == Category.name else self._numbers
            for source in alike if kind in (Category.name, Number.name) else ():
                if as_words(source.column) != as_words(own.column) or own.column in keys:
                    continue
                if kind == Number.name:
                    for aggregate, window in product(("mean", "max"), self._some_windows):
                        yield self._feature(aggregate, of=source, own=own, window=window)
                    continue
                same = {"where": source, "own": own}
                for aggregate, window in product(("count", "share"), (_ALL, *self._spans)):
                    yield self._feature(aggregate, window=window, **same)
                yield from (self._feature("sum", of=each, **same) for each in self._amounts)
                if self._is_timed:
                    yield self._feature("recency", **same)

    def _of_amounts(self) -> Iterator[Feature]:
        amounts, windows = self._amounts, [_ALL, *self._spans[::-2]]
        pieces = [each for each in self._numbers if _OF_PIECES.search(words_of(each.column))]
        for first, second, window in product(pieces, amounts, (_ALL, *self._spans)):
            if second not in pieces:
                yield self._feature("sum", of=first, other=second, window=window)
        for source, (short, long) in product(amounts, self._pairs_of_windows()):
            for aggregate in ("sum", "mean"):
                yield self._feature(aggregate, of=source, window=short, baseline=long)
        for source, (where, value), window in product(amounts, self._values, windows[::2]):
            yield self._feature("sum", of=source, where=where, equals=value, window=window)
