"""Computing features from joined tables. Training and every way of predicting come here."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import get_args

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.cancellation import checkpoint
from foldstack.data.parsing.values import LARGEST_NUMBER
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.model.related.joining import History, Joined, matched
from foldstack.model.related.rows import Labels, Rows, loosely, refuse_faults
from foldstack.model.related.specification import (
    MAIN,
    Feature,
    Relations,
    Source,
    Statistic,
    Window,
)
from foldstack.runtime import aggregates
from foldstack.schemas.base import Notice, without_repeats

Column = Vector | Labels
_OF_NUMBERS = (*get_args(Statistic), "missing")


def wanted_tables(
    relations: Relations, given: Sequence[str], has: Sequence[str], remedy: str
) -> set[str]:
    """Name the tables to compute features from. A row that `has` a feature needs none for it."""
    wanted: set[str] = set()
    for feature in relations.features:
        if not (absent := (tables := relations.tables_of(feature)) - {*given}):
            wanted |= tables
        elif feature.name not in has:
            name = next(each.name for each in relations.tables if each.name in absent)
            unknown = sorted({*given} - {each.name for each in relations.tables})
            hint = f" It was not trained with {listed(unknown)}." if unknown else ""
            raise InvalidInput(f"The model needs the related table {quoted(name)}.{hint} {remedy}")
    return wanted


def features_of(
    relations: Relations, sources: Mapping[str, Rows], strict: bool = False
) -> tuple[dict[str, Column], list[Notice]]:
    """Compute, for all the main rows, each feature whose tables are among the `sources`."""
    features = [each for each in relations.features if relations.tables_of(each) <= sources.keys()]
    joined = Joined(relations, sources, np.arange(sources[MAIN].count))
    found = {feature.name: column for feature, column in computed(joined, features)}
    joined.close()
    warnings = without_repeats([w for name in sources if name for w in sources[name].warnings])
    if strict:
        refuse_faults(warnings)
    return {each.name: found[each.name] for each in features}, warnings


def computed(joined: Joined, features: Sequence[Feature]) -> Iterator[tuple[Feature, Column]]:
    """Yield the features in an order that reads a column, and sorts a table, seldom."""

    def rows_of(feature: Feature) -> str:
        return repr((feature.table, feature.where, feature.equals, feature.where and feature.own))

    def values_of(feature: Feature) -> str:
        return repr((feature.of, feature.other))

    ordered = sorted(features, key=lambda each: (rows_of(each), values_of(each)))
    for _, alike in groupby(ordered, rows_of):
        first, *_ = together = list(alike)
        if first.aggregate == "value":
            yield from ((each, _value(joined, each)) for each in together)
            continue
        aggregator = _Aggregator(joined, first)
        for _, of_a_column in groupby(together, values_of):
            checkpoint()
            yield from aggregator.of_a_column(list(of_a_column))


def _value(joined: Joined, feature: Feature) -> Column:
    assert feature.of
    return (joined.numbers if joined.relations.is_a_number(feature.of) else joined.labels)(
        feature.of
    )


class _Aggregator:
    """An aggregator over one table's rows, or those of them that meet one feature's condition."""

    def __init__(self, joined: Joined, feature: Feature) -> None:
        self._joined, self._whole = joined, joined.histories[feature.table]
        self._history, self._rows = self._whole, slice(None)
        self._starts: dict[Window, Integers] = {}
        if feature.where:
            keys, (codes, values) = self._whole.keys, joined.labels(feature.where)
            if feature.own:
                keys = keys.refined(matched((joined.labels(feature.own), Labels(codes, values))))
                self._history = History(keys, self._whole.times, joined.cutoffs_for(feature.table))
            else:
                wanted = loosely(feature.equals or "")
                fits = np.array([*(loosely(each) == wanted for each in values), False])
                self._history = self._whole.only(np.flatnonzero(fits[codes]))
            self._rows = self._history.order

    def of_a_column(self, features: list[Feature]) -> Iterator[tuple[Feature, Column]]:
        statistics = self._statistics([each for each in features if each.aggregate in _OF_NUMBERS])
        for feature in features:
            if feature.aggregate in ("latest", "largest"):
                yield feature, self._of_one_row(feature)
                continue
            with np.errstate(all="ignore"):
                found = self._over(feature, feature.window, statistics)
                if feature.baseline:
                    found = found / self._over(feature, feature.baseline, statistics)
                if feature.own and not feature.where:
                    found = self._joined.numbers(feature.own) / found
            yield feature, np.where(np.abs(found) <= LARGEST_NUMBER, found, np.nan)

    def _starts_of(self, window: Window) -> Integers:
        if window not in self._starts:
            since = self._whole.since(window, self._joined.unit)
            self._starts[window] = self._history.starts(since)
        return self._starts[window]

    def _numbers(self, source: Source | None) -> Vector:
        assert source
        return self._joined.numbers(source)[self._rows]

    def _statistics(self, features: list[Feature]) -> dict[Window, Matrix]:
        if not features:
            return {}
        windows = list({w: None for each in features for w in (each.window, each.baseline) if w})
        history, values = self._history, self._numbers(features[0].of)
        if features[0].other:
            values = values * self._numbers(features[0].other)
        starts = np.array([self._starts_of(each) for each in windows])
        found = aggregates.statistics(
            values, history.times, history.firsts, history.stops, starts, history.ends
        )
        return dict(zip(windows, found, strict=True))

    def _over(self, feature: Feature, window: Window, statistics: dict[Window, Matrix]) -> Vector:
        history, unit, starts = self._history, self._joined.unit, self._starts_of(window)
        ends, whole = history.ends, self._whole
        match feature.aggregate:
            case "count":
                found = ends - starts
            case "share":
                of_all = whole.ends - whole.starts(whole.since(window, unit))
                return history.in_order(ends - starts) / whole.in_order(of_all)
            case "recency":
                found = history.recencies / unit
            case "age":
                found = (history.cutoffs - history.times_at(history.firsts)) / unit
            case "gap":
                span = history.times_at(ends - 1) - history.times_at(starts)
                found = np.where(ends - starts > 1, span / unit / (ends - starts - 1), np.nan)
            case "distinct":
                found = aggregates.distinct_counts(self._codes(feature.of), starts, ends)
            case "missing":
                found = 1 - statistics[window][0] / (ends - starts)
            case name:
                found = statistics[window][aggregates.STATISTICS.index(name)]
                found = found * unit if name == "trend" else found
        return history.in_order(found)

    def _codes(self, source: Source | None) -> Integers:
        """Number a column's values, or else the times."""
        if source is None:
            return np.cumsum(np.diff(self._history.times, prepend=self._history.times[:1]) != 0)
        return self._joined.labels(source).codes[self._rows].astype(np.int64)

    def _of_one_row(self, feature: Feature) -> Column:
        assert feature.of
        history = self._history
        sizes = self._numbers(feature.other) if feature.other else history.times

        def pick(values: Vector) -> Vector:
            ranges = history.firsts, history.ends
            return history.in_order(
                aggregates.at_the_largest(values, sizes, history.times, *ranges)
            )

        if self._joined.relations.is_a_number(feature.of):
            return pick(self._numbers(feature.of))
        codes, values = self._joined.labels(feature.of)
        order = sorted(range(len(values)), key=values.__getitem__)
        ranks = pick(np.append(np.argsort(order), np.nan)[codes[self._rows]])
        return Labels(np.nan_to_num(ranks, nan=-1).astype(np.int64), [values[at] for at in order])
