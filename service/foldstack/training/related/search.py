"""From a request with related tables to a table that has the features which help."""

from collections.abc import Mapping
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
from foldstack.model.related.specification import MAIN, Feature, Relations, Source
from foldstack.model.related.tables import table_with_features
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.settings import Limits
from foldstack.training.related.candidates import Candidates, looked_up
from foldstack.training.related.columns import describe_columns
from foldstack.training.related.links import Linker
from foldstack.training.related.selection import balanced, interleaved, selected
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT

R = TypeVar("R", bound=LearningRequest)

# For each second of the time limit. The search then takes about a tenth of it on two cores.
_CELLS_PER_SECOND, _RELATED_ROWS_PER_SECOND = 500_000, 15_000
_FEWEST_ROWS, _MOST_ROWS, _LONGEST_PLAN = 1500, 50_000, 600
_MOST_CANDIDATES, _FEWEST_CANDIDATES = 4000, 600
_MOST_LOOKED_UP = 30


class Linked(NamedTuple):
    linker: Linker
    relations: Relations
    asked: dict[Source, str]
    """The kinds that the request gives columns of any table."""
    unwanted: set[str]
    """The names in `ignore` that are no table's column, and so must be features."""


def linked(request: R, table: Table, related: Mapping[str, Table]) -> tuple[R, Linked]:
    """Check the joins, and return the request with only the main table's columns in it."""
    linker = Linker.of(request, table, related)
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
    asked |= _of_the_main_table(table, request, roles, relations)
    seconds = min(request.time_limit or DEFAULT_TIME_LIMIT, _LONGEST_PLAN)
    cases = _cases(linker, relations)
    rows = _affordable(rows, cases, linker, seconds)
    assert rows.positions is not None
    joined, warnings = Joined(relations, linker.sources, rows.positions), linker.warnings
    for name in joined.placed:
        warnings += describe_columns(joined, name, asked)
    warnings += _of_unseen_tables(joined)

    tables = [Candidates(joined, name) for name in joined.histories]
    of_lookups, of_each = looked_up(joined), [list(each.all()) for each in tables]
    always = [feature for each in tables for feature in each.always()]
    names = {each.name for own in (always, of_lookups, *of_each) for each in own}
    for name in sorted(unwanted - names):
        offered = [*table.names, *(f"{t}.{c}" for t, own in related.items() for c in own.names)]
        message = (
            f"No table has the column {quoted(name)}. {suggest(name, offered)} Check `ignore`."
        )
        raise InvalidInput.at("/ignore", message)

    def usable(features: list[Feature]) -> list[Feature]:
        return [each for each in features if each.name not in {*unwanted, *table.types}]

    # A look-up's columns are as good as the table's own, unless there are too many of them.
    if len(of_lookups) <= _MOST_LOOKED_UP:
        always += of_lookups
    else:
        of_each.append(of_lookups)
    most = np.clip(_CELLS_PER_SECOND * seconds // len(rows), _FEWEST_CANDIDATES, _MOST_CANDIDATES)
    candidates = interleaved(list(map(usable, of_each)), int(most))
    own_cases = np.unique(cases[rows.positions], return_inverse=True)[1]
    found = selected(rows, own_cases, computed(joined, candidates))
    joined.close()
    relations.features = list({each.name: each for each in usable(always) + found}.values())
    relations = relations.keeping([each.name for each in relations.features])
    table = table.with_formats({})
    table.related, table.warnings = dict(related), table.warnings + warnings
    table = table_with_features(relations, table, is_training=True)
    table.related = {}  # They stay their owner's to close.
    return request, table, relations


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


def _cases(linker: Linker, relations: Relations) -> Integers:
    """Number the main rows by the key of the first table with many rows."""
    main = linker.sources[MAIN]
    join = min((j for j in relations.tables if not j.parent), key=lambda each: each.is_lookup)
    return key_labels(main, next(iter(join.on)), np.arange(main.count)).codes.astype(np.int64) + 1


def _affordable(
    rows: TrainingData, cases: Integers, linker: Linker, seconds: float
) -> TrainingData:
    """Sample the rows, so that neither they nor their related rows are too many for the time."""
    largest = max(each.count for each in linker.sources.values())
    keys = _RELATED_ROWS_PER_SECOND * seconds / largest * cases.max()
    most = min(_CELLS_PER_SECOND * seconds / _FEWEST_ROWS, _MOST_ROWS)
    most = most if keys >= cases.max() else min(most, keys)
    return rows.take(balanced(rows.strata, int(max(most, _FEWEST_ROWS))))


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
