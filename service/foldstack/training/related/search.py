"""From a request with related tables to a table that has the features which help."""

import time
from collections.abc import Mapping
from contextlib import closing
from itertools import takewhile
from typing import NamedTuple, TypeVar

import numpy as np

from foldstack.arrays import Integers
from foldstack.data.columns import IGNORED
from foldstack.data.columns.category import Category
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.table_encoding import encode_named
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, quoted, suggest
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.reading import labelled_rows
from foldstack.evaluation.dataset.roles import ColumnRoles, asked_kinds, assign_roles
from foldstack.model.related.features import computed
from foldstack.model.related.joining import Joined, key_labels
from foldstack.model.related.notes import usual_recency
from foldstack.model.related.specification import MAIN, Feature, Relations, Source
from foldstack.model.related.tables import table_with_features
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits
from foldstack.training.related.candidates import Candidates, interleaved, looked_up
from foldstack.training.related.columns import describe_columns
from foldstack.training.related.links import Linker
from foldstack.training.related.selection import in_balance, selected
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT

R = TypeVar("R", bound=LearningRequest)

# For each second of the time limit. The search then takes about a tenth of it on two cores.
_CELLS_PER_SECOND, _RELATED_ROWS_PER_SECOND = 500_000, 15_000
_FEWEST_ROWS, _MOST_ROWS, _LONGEST_PLAN = 1500, 50_000, 600
_MOST_CANDIDATES, _FEWEST_CANDIDATES = 4000, 600
_MOST_LOOKED_UP = 30
_AGAINST_TRAINING = ("unseen_category", "stale_table")
_MOST_SHARE_OF_THE_TIME, _LEAST_PATIENCE = 0.3, 10


class Linked(NamedTuple):
    linker: Linker
    relations: Relations
    asked: dict[Source, str]
    """The kinds that the request gives columns of any table."""
    unwanted: set[str]
    """The names in `ignore` that are no table's column, and so must be features."""


def linked(request: R, table: Table, related: Mapping[str, Table]) -> tuple[R, Linked]:
    """Check the joins, and return the request with only the main table's columns in it."""
    linker = Linker(request, table, related)
    relations = linker.relations()
    sources = {str(Source(t, c)): Source(t, c) for t, own in related.items() for c in own.names}
    kinds = request.column_kinds | dict.fromkeys(request.ignore, IGNORED)
    others = kinds.keys() - match_names(kinds, table.names).keys()
    found = match_names(others, sources)
    asked = {sources[name]: kinds[key] for key, name in found.items()}
    unwanted = {
        n for n in others - found.keys() if n in request.ignore and any(t in n for t in related)
    }
    gone = {*found, *unwanted}
    own = request.model_copy(
        update={
            "ignore": [name for name in request.ignore if name not in gone],
            "column_kinds": {k: v for k, v in request.column_kinds.items() if k not in gone},
        }
    )
    return own, Linked(linker, relations, asked, unwanted)


def checked(request: R, table: Table, related: Mapping[str, Table]) -> R:
    """Do only the checks, which need not wait for a job."""
    return linked(request, table, related)[0] if request.related else request


def searched(
    request: R, table: Table, related: Mapping[str, Table], limits: Limits
) -> tuple[R, Table, Relations | None]:
    """Return the table with its features, and the request and the relations that go with it."""
    if not request.related:
        return request, table, None
    request, (linker, relations, asked, unwanted) = linked(request, table, related)
    roles, _ = assign_roles(table, request, limits)
    encoder = Encoder(roles.columns)
    rows, _ = labelled_rows(table, roles, encode_named(encoder, table, encoder.names)[0])
    keys = (at for at, name in enumerate(encoder.input_names) if name in relations.main_keys)
    rows = rows.with_kinds(dict.fromkeys(keys, "unused"))
    seconds = min(request.time_limit or DEFAULT_TIME_LIMIT, _LONGEST_PLAN)
    rows, cases = _affordable(rows, linker, relations, seconds)
    assert rows.positions is not None
    with closing(Joined(relations, linker.sources, rows.positions)) as joined:
        asked |= _of_the_main_table(table, request, roles, relations)
        warnings = [w for name in joined.placed for w in describe_columns(joined, name, asked)]
        relations.features = _features(joined, rows, cases, seconds, unwanted)
        warnings += _of_unseen_tables(joined) + _of_earlier_outcomes(joined, roles)
        for name, history in joined.histories.items():
            if (join := relations.join(name)).time_column:
                recencies = history.recencies / joined.unit
                join.usual_recency = usual_recency(history.cutoffs, recencies) or None
    if not (relations.features or encoder.names):
        raise InvalidInput("No table has a column to learn from besides the target and the keys.")
    relations = relations.keeping([each.name for each in relations.features])
    table = table.with_formats({})
    table.related, table.warnings = dict(related), table.warnings + linker.warnings + warnings
    table = table_with_features(relations, table, is_training=True)
    table.warnings = [each for each in table.warnings if each.code not in _AGAINST_TRAINING]
    table.related = {}  # They stay their owner's to close.
    return request, table, relations


def _features(
    joined: Joined, rows: TrainingData, cases: Integers, seconds: float, unwanted: set[str]
) -> list[Feature]:
    deadline = time.monotonic() + max(_MOST_SHARE_OF_THE_TIME * seconds, _LEAST_PATIENCE)
    tables, of_lookups = [Candidates(joined, name) for name in joined.histories], looked_up(joined)
    always = [feature for each in tables for feature in each.always()]
    families = [family for each in tables for family in each.families()]
    # A look-up's columns are as good as the table's own, unless there are too many of them.
    if len(of_lookups) <= _MOST_LOOKED_UP:
        always += of_lookups
    else:
        families.append(of_lookups)
    candidates = interleaved(families)
    for name in sorted(unwanted - {each.name for each in always + candidates}):
        offered = [str(Source(t, c)) for t, own in joined.sources.items() for c in own.names]
        message = f"No table has the column {quoted(name)}. {suggest(name, offered)}"
        raise InvalidInput.at("/ignore", f"{message} Check `ignore`.")
    taken = {*unwanted, *joined.sources[MAIN].names}
    always, candidates = ([f for f in own if f.name not in taken] for own in (always, candidates))
    most = np.clip(_CELLS_PER_SECOND * seconds // len(rows), _FEWEST_CANDIDATES, _MOST_CANDIDATES)
    columns = computed(joined, candidates[: int(most)])
    found = selected(rows, cases, takewhile(lambda _: time.monotonic() < deadline, columns))
    return list({each.name: each for each in always + found}.values())


def _of_the_main_table(
    table: Table,
    request: LearningRequest,
    roles: ColumnRoles,
    relations: Relations,
) -> dict[Source, str]:
    """Settle which of its columns a feature may compare with the related rows.

    A monotone one may not, since the answer could then move with it either way.
    """
    keys = {relations.cutoff, *relations.main_keys}
    for name in keys & roles.monotone.keys():
        message = f"The column {quoted(name or '')} cannot be monotone, because it decides which "
        raise InvalidInput.at("/monotone", f"{message}related rows are seen.")
    kinds = dict.fromkeys(table.names, IGNORED) | {c.name: c.kind for c in roles.columns}
    kinds |= dict.fromkeys(relations.main_keys, Category.name) | dict.fromkeys(
        roles.monotone, IGNORED
    )
    given = {*asked_kinds(table, request), *relations.main_keys}
    found = {Source(MAIN, n): k for n, k in kinds.items() if k == IGNORED or n in given}
    # A protected column must not come back in under the same name from another table.
    return found | {
        Source(join.name, n): IGNORED for join in relations.tables for n in roles.protected
    }


def _affordable(
    rows: TrainingData, linker: Linker, relations: Relations, seconds: float
) -> tuple[TrainingData, Integers]:
    """Sample rows whose histories are not too long for the time, and number their keys."""
    assert rows.positions is not None
    join = min((j for j in relations.tables if not j.parent), key=lambda each: each.is_lookup)
    cases = key_labels(linker.sources[MAIN], next(iter(join.on)), rows.positions).codes
    order, size = in_balance(rows.strata), _CELLS_PER_SECOND * seconds / _FEWEST_ROWS
    is_new = np.bincount(np.unique(cases[order], return_index=True)[1], minlength=len(order))
    related_rows = is_new.cumsum() / is_new.sum() * max(e.count for e in linker.sources.values())
    # If even the fewest rows reach most of the keys, more rows cost little.
    least = related_rows[:_FEWEST_ROWS][-1]
    size = min(size, (related_rows <= max(_RELATED_ROWS_PER_SECOND * seconds, 1.5 * least)).sum())
    chosen = np.sort(order[: int(np.clip(size, _FEWEST_ROWS, _MOST_ROWS))])
    return rows.take(chosen), np.unique(cases[chosen], return_inverse=True)[1]


def _of_earlier_outcomes(joined: Joined, roles: ColumnRoles) -> list[Notice]:
    """Warn if a history is made of the main table's own rows, and their targets are features."""
    warnings = []
    for name, history in joined.histories.items():
        used = {s.column for f in joined.relations.features for s in f.sources if s.table == name}
        has_later = history.ends < history.stops
        is_own = history.times[history.ends[has_later]] == history.cutoffs[has_later]
        if len(is_own) and is_own.mean() > 0.5:
            for column in match_names(roles.task.target.names, used).values():
                message = (
                    f"The features use {quoted(source := f'{name}.{column}')}, which is the "
                    "outcome of earlier rows. If an outcome becomes known only some time after its "
                    "row, the scores are too good. In that case, add that column to `ignore`."
                )
                warnings.append(Notice(code="possible_leak", message=message, column=source))
    return warnings


def _of_unseen_tables(joined: Joined) -> list[Notice]:
    message = (
        "The related table {} has no row from before the cutoff of any row that it belongs to, so "
        "nothing is learnt from it. Check both time columns."
    )
    return [
        Notice(code="unseen_table", message=message.format(quoted(name)))
        for name, history in joined.histories.items()
        if not len(history.times)
    ]
