"""Finding the task, the metric and the columns on which models can be compared."""

from collections.abc import Sequence

from foldstack.data.names import find_column, match_names
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed, quoted, suggest
from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.figures import figure
from foldstack.evaluation.report import EvaluationResult
from foldstack.evaluation.summary import joined
from foldstack.model.specification import Specification
from foldstack.schemas.base import Notice
from foldstack.schemas.reports import Validation
from foldstack.tasks.metrics import MetricTable


def protected_columns(
    models: list[Specification], table: Table, asked: Sequence[str]
) -> tuple[list[str], list[Notice]]:
    """Return the table's names for the models' protected columns, and for those asked for."""
    own = list(dict.fromkeys(name for model in models for name in model.protected))
    present = match_names(own, table.names, own)
    names = [*present.values(), *(find_column(name, table.names, "protected") for name in asked)]
    message = "The table lacks the protected column {}, so its groups are not compared."
    return list(dict.fromkeys(names)), [
        Notice(code="no_groups", message=message.format(quoted(name)), column=name)
        for name in own
        if name not in present
    ]


def wanted_metric(models: list[Specification], metrics: MetricTable, asked: str | None) -> str:
    """Return the metric that is asked for, else that of all the models, else the task's default."""
    if asked is None:
        own = {model.built_in_metric for model in models}
        return own.pop() if len(own) == 1 else metrics.headlines[0]
    if asked not in metrics:
        hint = suggest(asked, metrics, 0.8)
        if any(asked == model.metric for model in models):
            hint = "A model holds only its name. Only Python can evaluate by the function itself."
        task = models[0].target.task
        message = f"Models for {task} cannot be compared on the metric {quoted(asked)}. {hint}"
        raise InvalidInput.at("/metric", message)
    return asked


def why_this_metric(
    models: list[Specification],
    metrics: MetricTable,
    asked: str | None,
    wanted: str,
    result: EvaluationResult,
) -> str:
    spoken = metrics[result.metric].spoken
    if result.metric != wanted:
        if (score := result.entries[0].metrics[wanted]) is not None:
            return (
                f" The {metrics[wanted].spoken} of {result.entries[0].id} is {figure(score)}, but "
                f"nothing else here has that score, so they are compared on {spoken}."
            )
        return f" These rows leave {metrics[wanted].spoken} undefined, so {spoken} is used instead."
    if not asked and (custom := sorted({m.metric for m in models if m.custom_metric})):
        return (
            f" A model holds no code, so it cannot compute {joined(custom, 'or')}, and {spoken} is "
            "used instead."
        )
    own = sorted({model.metrics[model.metric].spoken for model in models})
    if asked or len(own) == 1:
        return ""
    return (
        f" The models were trained for different metrics ({joined(own, 'and')}), so they are "
        f"compared on the default, {spoken}. Set `metric` to compare them on another."
    )


def shared_roles(models: list[Specification], table: Table) -> tuple[ColumnRoles, list[Notice]]:
    """Find the task that all share. Groups and weights count if the table has them."""
    roles = ColumnRoles.of(models[0])
    names = roles.task.target.names
    if any(
        len(own := model.target.names) != len(names) or len(match_names(names, own)) != len(names)
        for model in models
    ):
        targets = listed(dict.fromkeys(model.target.name for model in models))
        raise InvalidInput.at("/models", f"The models predict different columns: {targets}.")
    _require_the_same_tasks(models)
    groups = [name for model in models if (name := model.validation.group_column)]
    weights = [model.weight_column for model in models if model.weight_column]
    group, weight = (
        next((name for name in names if match_names([name], table.names)), None)
        for names in (groups, weights)
    )
    warnings = []
    if weights and not weight:
        message = (
            f"The table lacks the weight column {quoted(weights[0])}, so all rows count equally."
        )
        warnings.append(Notice(code="no_weights", message=message, column=weights[0]))
    task = roles.task.shared_with([model.task() for model in models[1:]])
    return ColumnRoles(task, roles.columns, Validation(group_column=group), weight), warnings


def _require_the_same_tasks(models: list[Specification]) -> None:
    for name in [None, *(part.name for part in models[0].target.parts)]:
        targets = (each.target if name is None else each.part_named(name).target for each in models)
        if (
            len(tasks := {own.task: model.id for own, model in zip(targets, models, strict=True)})
            > 1
        ):
            each = " and ".join(f"{id_} is for {task}" for task, id_ in tasks.items())
            where = "" if name is None else f" on {quoted(name)}"
            raise InvalidInput.at("/models", f"The models cannot be compared{where}: {each}.")
