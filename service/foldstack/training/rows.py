"""Reading the training rows, with the checks on columns that need the labels."""

from dataclasses import replace

import numpy as np

from foldstack.arrays import Matrix
from foldstack.data.columns import profiling
from foldstack.data.columns.base import ROW_NUMBER
from foldstack.data.columns.category import MOST_CATEGORIES, Category
from foldstack.data.columns.datetime import Datetime
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.known_values import common_values
from foldstack.data.columns.number import Number
from foldstack.data.columns.table_encoding import encode_named
from foldstack.data.names import match_names
from foldstack.data.parsing.stamps import stamp_of
from foldstack.data.parsing.values import LARGEST_NUMBER, cell_text, parse_number
from foldstack.data.table import Table
from foldstack.errors import listed, quoted
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.reading import check_weights, labelled_rows
from foldstack.evaluation.dataset.repeats import with_copies_grouped
from foldstack.evaluation.dataset.roles import ColumnRoles, asked_kinds
from foldstack.model.related.specification import Relations
from foldstack.schemas.base import Document, Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.reports import Validation
from foldstack.training.identifiers import telling_identifiers
from foldstack.training.preprocessing.text_scores import telling_texts
from foldstack.training.preprocessing.trends import has_seasons
from foldstack.training.rare_values import mark_personal_values, without_rare_values
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT, has_a_protocol
from foldstack.training.stacking.spread import MARGIN_OF_A_RANGE
from foldstack.training.validation.codes import integer_codes
from foldstack.training.validation.leaks import leak_warnings
from foldstack.training.validation.structure import find_structure, with_reason

_MOST_KNOWN_GROUPS, _MOST_LEVELS_OF_A_PLAIN_KEY = 100_000, 30


def training_rows(table: Table, roles: ColumnRoles) -> tuple[TrainingData, list[Notice]]:
    """Encode the table that the roles were assigned on, and group its duplicate rows."""
    encoder = Encoder(roles.columns)
    rows, warnings = labelled_rows(table, roles, encode_named(encoder, table, encoder.names)[0])
    warnings += check_weights(rows, roles)
    rows, of_copies = with_copies_grouped(rows)
    # Words that tell nothing must not hide a copy, any more than an identifier does.
    idle = set(rows.columns_of("text_length")) - {
        text.length_column for text in telling_texts(rows, 0)
    }
    if idle:
        rows, of_more_copies = with_copies_grouped(rows, idle)
        of_copies = of_more_copies or of_copies
        rows = replace(rows, has_copies=bool(of_copies))
    return replace(rows, is_seasonal=has_seasons(rows)), warnings + of_copies


def studied_rows(
    table: Table,
    roles: ColumnRoles,
    request: LearningRequest,
    earlier: list[ModelColumn] | None = None,
) -> tuple[ColumnRoles, TrainingData, list[Notice]]:
    """Return the training rows, and the roles as the labels correct them.

    This finds the time and group columns, numbers that are codes, and predictive identifiers.
    A refit keeps the kinds of its `earlier` columns.
    """
    rows, warnings = training_rows(table, roles)
    kinds = asked_kinds(table, request)
    validation = _validation(table, roles, rows, request, kinds)
    asked = {*kinds, roles.validation.group_column}
    settled = {*asked, validation.time_column, validation.group_column}
    settled |= {name for name in table.names if table.metadata[name].is_computed}
    joined_on = set(roles.related.main_keys if roles.related else ())
    is_whole = len(rows) == table.row_count
    if earlier:
        codes = {c.name: False for c in earlier if c.kind == Number.name and c.categories}
    else:
        codes = {
            k: v
            for k, v in integer_codes(roles.columns, rows).items()
            if k not in settled | joined_on
        }
    columns = [
        _as_a_key(table, column, roles.related)
        if column.name in joined_on - settled
        else _corrected(table, column, validation, codes.get(column.name), column.name in asked)
        for column in (roles.columns if is_whole else without_rare_values(roles.columns, rows))
    ]
    if columns != roles.columns or validation.inferred:
        del rows
        rows, warnings = training_rows(
            table, replace(roles, columns=columns, validation=validation)
        )
    if telling := telling_identifiers(
        table, [c for c in columns if c.name not in settled | joined_on], rows
    ):
        columns = [
            profiling.as_what_it_holds(c.name, table.cells(c.name)).column
            if c.name in telling
            else c
            for c in columns
        ]
    roles = replace(roles, columns=columns, validation=validation)
    if telling:
        del rows
        rows, warnings = training_rows(table, roles)
    encoder = Encoder(columns)
    remember_ranges(encoder, rows.matrix, rows.clock)
    mark_personal_values(encoder, rows, rows.groups)
    for related in roles.related.described() if roles.related else ():
        # What a key's related rows hold comes again in each of that key's own rows.
        for key in match_names([] if related.parent else related.on, table.names).values():
            keys = table.cells(key).index[rows.positions]
            mark_personal_values(encoder, rows, keys, related.features)
    for name in (name for name, is_a_code in codes.items() if is_a_code):
        message = (
            f"The column {quoted(name)} is treated as categories, because its whole numbers "
            "predict the target better as codes than as quantities. To use it as a quantity, make "
            "it a `number` in `column_kinds`."
        )
        warnings.append(Notice(code="integer_codes", message=message, column=name))
    leaks = leak_warnings(encoder.input_names, rows)
    return roles, rows, warnings + [_with_its_source(each, roles.related) for each in leaks]


def _with_its_source(leak: Notice, relations: Relations | None) -> Notice:
    """Name the column behind a feature, since ignoring the feature would only bring its like."""
    for feature in (f for f in (relations.features if relations else ()) if f.name == leak.column):
        if feature.aggregate == "value":
            break
        leak.message += (
            f" It is computed from {listed(map(str, feature.sources))}, which `ignore` takes too."
            if feature.sources
            else f" Check that the times of {quoted(feature.table)} say when its rows became known."
        )
    return leak


def _validation(
    table: Table,
    roles: ColumnRoles,
    rows: TrainingData,
    request: LearningRequest,
    kinds: dict[str, str],
) -> Validation:
    if request.validation == "random":
        return with_reason(roles.validation, why="as requested")
    if all(map(has_a_protocol, request.recipes)):
        return with_reason(roles.validation, why="as in the paper that this preset reproduces")
    quantities = [name for name, kind in kinds.items() if kind == Number.name]
    return find_structure(table, roles, rows, request.time_limit or DEFAULT_TIME_LIMIT, quantities)


def _corrected(
    table: Table, column: ModelColumn, validation: Validation, is_code: bool | None, is_asked: bool
) -> ModelColumn:
    """Give a column the kind that its role calls for, unless the request has settled that.

    `is_code` is False for a quantity whose values have effects of their own.
    """
    is_key = column.name == validation.group_column
    kind = Category.name if is_code or (is_key and column.distinct <= _MOST_KNOWN_GROUPS) else None
    if column.name == validation.time_column:
        if column.reason == ROW_NUMBER:
            kind = Number.name
        elif column.kind == Number.name and stamp_of(table.cells(column.name).numbers):
            kind = Datetime.name
    if (
        kind
        and kind != column.kind
        and not (is_asked or table.metadata[column.name].why_no_feature)
    ):
        column = profiling.profile(column.name, table.cells(column.name), kind).column
    if is_key and column.kind == Category.name and column.reading:
        # Even the smallest group keeps its own effect.
        reading = {"is_key": True, "optional": True, "fewest_rows": None}
        return _with(column, sorted(table.cells(column.name).tally()), reading)
    if is_code is False:
        cells = table.cells(column.name)
        common = common_values(cells.tally(), table.row_count, MOST_CATEGORIES)
        numbers = {parse_number(each) for each in common["categories"]} - {None}
        return _with(
            column, sorted(map(cell_text, numbers)), {"fewest_rows": common["fewest_rows"]}
        )
    return column


def _as_a_key(table: Table, column: ModelColumn, relations: Relations | None) -> ModelColumn:
    """A key is no quantity. One with a history is no feature, unless it has been found a group."""
    assert relations
    if column.kind not in (Number.name, Category.name):
        return column
    cells, has_a_history = table.cells(column.name), relations.main_keys[column.name]
    if has_a_history and column.distinct > _MOST_LEVELS_OF_A_PLAIN_KEY:
        return profiling.ignored(column.name, cells, "it is the key of a related table").column
    return profiling.profile(column.name, cells, Category.name).column


def _with(column: ModelColumn, categories: list[str], of_reading: Document) -> ModelColumn:
    reading = column.reading and column.reading.model_copy(update=of_reading)
    return column.model_copy(update={"categories": categories, "reading": reading})


def remember_ranges(encoder: Encoder, matrix: Matrix, clock: int | None = None) -> None:
    """Store each number's range for warnings. The ends are rounded so as to reveal no row."""
    lows, highs = np.fmin.reduce(matrix), np.fmax.reduce(matrix)
    for kind, at in zip(encoder.kinds, encoder.first_inputs, strict=True):
        if isinstance(kind, Number) and at != clock and (span := highs[at] - lows[at]) > 0:
            step = 10 ** np.floor(np.log10(span) - 1)
            low, high = lows[at] - MARGIN_OF_A_RANGE * span, highs[at] + MARGIN_OF_A_RANGE * span
            kind.reading.lowest = max(float(np.floor(low / step) * step), -LARGEST_NUMBER)
            kind.reading.highest = min(float(np.ceil(high / step) * step), LARGEST_NUMBER)
