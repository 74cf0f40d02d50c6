"""Giving labels to logged predictions, and keeping those whose rows have not come yet."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import compress
from typing import Any

import numpy as np
import sqlalchemy as sa

from foldstack.errors import InvalidInput, quoted
from foldstack.server.store import erasures, health, log_sizes
from foldstack.server.store.database import Database, in_parts
from foldstack.server.store.matching import Case, Label, cases_meant, span_of
from foldstack.server.store.schema import prediction_log, waiting_labels

Merging = Callable[[str, str], str]
_FEWEST_CHANGES = 10
_REMEDY = (
    "No label was stored. Set `at` to the time of the prediction that is meant, or to its date if "
    "it was the only one that day. In a file, `at_column` can name a column with each row's time."
)
_row, _waiting = prediction_log.c, waiting_labels.c
_MATCHED_BY = "position id at case_at arrived version challenger checksum label size"
_LABEL = prediction_log.update().where(_row.position == sa.bindparam("place"))


@dataclass
class Labelling:
    matched: int = 0
    replaced: int = 0
    waiting: list[str] = field(default_factory=list)
    versions: set[int] = field(default_factory=set)
    """The versions that had scored the matched rows."""
    evicted: int = 0
    """How many older labelled rows had to make room."""


class Labels:
    def __init__(self, database: Database, most_bytes: float) -> None:
        self._database, self._most_bytes = database, int(most_bytes)

    def add(
        self,
        name: str,
        labels: Sequence[Label],
        arrived: float,
        unused_dates: str | None = None,
        merged: Merging = lambda old, new: new,
    ) -> Labelling:
        """Store all the labels, or none if one is ambiguous.

        `unused_dates` is a column of dates that came with labels that were given no time.
        `merged` gives the label of a row that had one already.
        """
        with self._database.reading() as connection:
            _refuse_if_ambiguous(connection, name, labels, unused_dates, merged)
        result = Labelling()
        for part in in_parts(labels):
            with self._database.writing() as connection:
                _store(connection, name, part, arrived, result, merged)
                result.evicted += log_sizes.evict_labelled(connection, name, self._most_bytes)
        return result

    def logged_at(self, name: str, ids: Sequence[str]) -> float | None:
        """Return the time of the latest prediction that one of the first IDs has."""
        own = _row.name == name, _row.id.in_(next(iter(in_parts(ids))))
        return self._database.values(sa.select(sa.func.max(_row.at)).where(*own))[0]


def _with_predictions(
    connection: sa.Connection, name: str, labels: Sequence[Label]
) -> Iterator[tuple[Label, list[Any]]]:
    query = sa.select(*(_row[column] for column in _MATCHED_BY.split())).where(_row.name == name)
    for part in in_parts(labels):
        own = query.where(_row.id.in_({label.id for label in part}))
        if len(spans := [span_of(each.at) for each in part if each.at is not None]) == len(part):
            own = own.where(_row.at.between(np.min(spans).item(), np.max(spans).item()))
        by_id = defaultdict(list)
        for row in connection.execute(own):
            by_id[row.id].append(row)
        yield from ((label, by_id[label.id]) for label in part)


def _refuse_if_ambiguous(
    connection: sa.Connection,
    name: str,
    labels: Sequence[Label],
    unused_dates: str | None,
    merged: Merging,
) -> None:
    count, example, earlier, changed = 0, "", [], 0
    for label, predictions in _with_predictions(connection, name, labels):
        if len(cases := cases_meant(label.at, predictions)) > 1:
            count, example = count + 1, example or _described(label, cases)
        elif label.at is None and cases and (new := cases[0][0]).label is None:
            labelled = (each for each in predictions if each.label is not None)
            old = max(labelled, key=lambda each: each.at, default=new)
            earlier += [(old.label, label.text)] * (old.checksum != new.checksum)
        elif label.at is None and cases:
            changed += _disagree(cases[0][0].label, label.text, merged)
    if unused_dates and changed >= _FEWEST_CHANGES:
        raise InvalidInput.at(
            "/at_column",
            f"These labels would change {changed:,} earlier ones, though the dates in "
            f"{quoted(unused_dates)} may be of another period. {_REMEDY}",
        )
    if count:
        raise InvalidInput.at(
            "/at",
            f"{count:,} of the labels are ambiguous, because their IDs were predicted more than "
            f"once. {example} {_REMEDY}",
        )
    if _seem_resent(earlier):
        raise InvalidInput.at(
            "/at",
            f"The labels are ambiguous. {len(earlier):,} of these IDs have been predicted again, "
            "and nearly all of them get the label that their earlier prediction already has, so "
            f"these may be the earlier labels again. {_REMEDY}",
        )


def _disagree(old: str, new: str, merged: Merging) -> bool:
    return merged(old, new) != merged(new, old)


def _seem_resent(pairs: list[tuple[str, str]]) -> bool:
    """Tell whether new labels differ from the old ones far less often than by chance."""
    olds = Counter(old for old, _ in pairs)
    by_chance = len(pairs) - sum(olds[new] for _, new in pairs) / max(len(pairs), 1)
    changed = sum(old != new for old, new in pairs)
    return by_chance >= _FEWEST_CHANGES and changed <= by_chance / _FEWEST_CHANGES


def _described(label: Label, cases: list[Case]) -> str:
    first, last = (
        datetime.fromtimestamp(case[0].at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        for case in (cases[0], cases[-1])
    )
    return f"{quoted(label.id)} was predicted {len(cases)} times, from {first} to {last}."


def _store(
    connection: sa.Connection,
    name: str,
    labels: Sequence[Label],
    arrived: float,
    result: Labelling,
    merged: Merging,
) -> None:
    changes, repeats, early = dict[int, tuple[Any, str, float]](), list[int](), []
    for label, predictions in _with_predictions(connection, name, labels):
        if not (cases := cases_meant(label.at, predictions)):
            early.append(label)
            continue
        # If there are several, the others were logged since the check, and so after the request.
        case = min(cases, key=lambda each: each[0].position)
        result.matched += 1
        old, text = next((each.label for each in case if each.label is not None), None), label.text
        if old is not None:
            text = merged(old, text)
            result.replaced += text in (old, label.text) or _disagree(old, label.text, merged)
        by_version = {each.version: each for each in case}
        repeats += [each.position for each in case if by_version[each.version] is not each]
        for each in by_version.values():
            changes[each.position] = each, text, case[0].case_at
    if repeats:
        log_sizes.delete(connection, name, _row.position.in_(repeats))
    if changes:
        values = [
            {"place": place, "label": text, "case_at": case_at}
            for place, (_, text, case_at) in changes.items()
        ]
        connection.execute(_LABEL, values)
        rows = [row for row, *_ in changes.values()]
        moved = sum(row.size for row in rows if row.label is None)
        log_sizes.add(connection, name, moved, -moved)
        versions = {version for row in rows for version in (row.version, row.challenger) if version}
        health.mark_changed(connection, (f"{name}:{version}" for version in versions))
        result.versions |= versions
    if early:
        _keep_waiting(connection, name, early, arrived, merged)
        result.waiting += [label.id for label in early]


def _keep_waiting(
    connection: sa.Connection, name: str, early: list[Label], arrived: float, merged: Merging
) -> None:
    ids, keys = [label.id for label in early], {label[:2] for label in early}
    own = _waiting.name == name, _waiting.id.in_(ids)
    older = connection.execute(waiting_labels.select().where(*own))
    if replaced := {(each.id, each.at): each for each in older if (each.id, each.at) in keys}:
        places = [each.position for each in replaced.values()]
        connection.execute(waiting_labels.delete().where(_waiting.position.in_(places)))
        early = [
            new._replace(text=merged(old.label, new.text))
            if (old := replaced.get(new[:2]))
            else new
            for new in early
        ]
    erased = erasures.are_erased(connection, name, ids, np.full(len(ids), arrived))
    values = [
        {"name": name, "id": id_, "at": at, "label": text, "arrived": arrived}
        for id_, at, text in compress(early, ~erased)
    ]
    if values:
        connection.execute(waiting_labels.insert(), values)
