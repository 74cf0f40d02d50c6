"""Reading the training rows, with the checks on columns that need the labels."""

from dataclasses import replace

from foldstack.data.columns import profiling
from foldstack.data.columns.category import Category
from foldstack.data.columns.encoder import Encoder
from foldstack.data.columns.table_encoding import encode_named
from foldstack.data.names import find_column
from foldstack.data.table import Table
from foldstack.errors import quoted
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.reading import check_weights, labelled_rows
from foldstack.evaluation.dataset.repeats import with_copies_grouped
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.schemas.base import Notice
from foldstack.schemas.jobs import LearningRequest
from foldstack.training.preprocessing.text_scores import telling_texts
from foldstack.training.validation.codes import integer_codes
from foldstack.training.validation.leaks import leak_warnings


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
    return rows, warnings + of_copies + leak_warnings(encoder.input_names, rows)


def rows_with_codes_as_categories(
    table: Table, roles: ColumnRoles, request: LearningRequest
) -> tuple[ColumnRoles, TrainingData, list[Notice]]:
    """Return the training rows, reading a number as a category where that predicts better."""
    rows, warnings = training_rows(table, roles)
    asked = {find_column(name, table.names, "column_kinds") for name in request.column_kinds}
    codes = {
        name: profiling.profile(name, table.cells(name), Category.name).column
        for name in integer_codes(roles.columns, rows)
        if name not in asked
    }
    if not codes:
        return roles, rows, warnings
    del rows
    roles = replace(roles, columns=[codes.get(column.name, column) for column in roles.columns])
    rows, warnings = training_rows(table, roles)
    for name in codes:
        message = (
            f"The whole numbers in {quoted(name)} predict better as categories than by their "
            "order, so they are taken for codes. `column_kinds` can make the column a number."
        )
        warnings.append(Notice(code="integer_codes", message=message, column=name))
    return roles, rows, warnings
