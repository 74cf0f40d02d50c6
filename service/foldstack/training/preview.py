"""What training would make of a table, found by training's own first steps."""

from collections.abc import Mapping

from foldstack.data.columns import IGNORED, kind_of
from foldstack.data.columns.profiling import profile
from foldstack.data.table import Table
from foldstack.evaluation.dataset.roles import assign_roles
from foldstack.schemas.base import Notice, without_repeats
from foldstack.schemas.datasets import Column
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.models import ModelColumn
from foldstack.schemas.previews import Preview, SampledColumn
from foldstack.schemas.related import Link
from foldstack.schemas.warnings import most_serious_first
from foldstack.settings import Limits
from foldstack.training.forecasting.study import study
from foldstack.training.related.links import Linker
from foldstack.training.related.search import linked
from foldstack.training.rows import studied_rows

_SAMPLES, _LONGEST_SAMPLE = 3, 80


def preview(
    request: TrainRequest, table: Table, related: Mapping[str, Table], limits: Limits
) -> Preview:
    """Describe the table. With a target, also find the task, the time and the groups."""
    found = Preview(row_count=table.row_count, read_as=table.read_as, columns=[], warnings=[])
    if request.target is None:
        profiles = table.for_each(lambda own, name: profile(name, own.cells(name)), table.names)
        columns = [each.column for each in profiles]
        warnings = [*table.warnings, *(w for each in profiles for w in each.warnings)]
        joins = Linker(request, table, related).joins() if related else []
    else:
        joins, of_joins, relations = [], [], None
        if related:
            request, (linker, relations, *_) = linked(request, table, related)
            joins, of_joins = relations.tables, linker.warnings
        if request.horizon:
            series = study(table, request)
            roles, warnings, of_rows = series.roles, series.warnings, list[Notice]()
            found.forecasting = series.target.described()["forecasting"]
        else:
            roles, warnings = assign_roles(table, request, limits)
            roles.related = relations
            roles, _, of_rows = studied_rows(table, roles, request)
        columns = [
            *roles.columns,
            *(profile(name, table.cells(name)).column for name in roles.task.target.names),
        ]
        used = {column.name for column in roles.columns if column.kind != IGNORED}
        warnings = [w for w in warnings if w.code != "ignored_column" or w.column not in used]
        warnings += of_rows + of_joins
        target = roles.task.target
        found.task, found.validation = target.task, roles.validation
        found.tasks = {part.name: part.target.task for part in target.parts}
        found.classes = target.described().get("classes")
        found.positive_class = target.described().get("positive_class")
    found.related = [Link(**dict(join)) for join in joins]
    by_name = {column.name: column for column in columns}
    found.columns = table.for_each(lambda own, name: _sampled(own, by_name[name]), table.names)
    found.warnings = most_serious_first(without_repeats(warnings))
    return found


def _sampled(table: Table, column: ModelColumn) -> SampledColumn:
    cells = table.cells(column.name)
    texts = cells.distinct.take(cells.filled.nonzero()[0][:_SAMPLES]).to_pylist()
    if column.kind != IGNORED:
        kind = kind_of(column)
        texts = [kind.usual_spelling(kind.read(text)[0]) or text for text in texts]
    samples = [t if len(t) <= _LONGEST_SAMPLE else f"{t[:_LONGEST_SAMPLE]}…" for t in texts]
    return SampledColumn(**column.model_dump(include=set(Column.model_fields)), samples=samples)
