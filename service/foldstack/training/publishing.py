"""The last steps of any training: the specification, the predictor's self-test, and the summary."""

from datetime import UTC, datetime
from typing import Any

from foldstack.evaluation.dataset.roles import ColumnRoles
from foldstack.evaluation.outlook import summarise_training
from foldstack.model.predictor import Predictor
from foldstack.model.specification import Specification, Standing, TargetScores
from foldstack.schemas.base import Notice, without_repeats
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.recipes import Recipe
from foldstack.schemas.reports import Report
from foldstack.schemas.warnings import QUIET, lacking, most_serious_first
from foldstack.tasks.metrics import MetricTable
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT, was_searched

DEFAULT_NAME = "model"


def specification(
    request: TrainRequest,
    roles: ColumnRoles,
    recipe: Recipe,
    report: Report,
    warnings: list[Notice],
    **fields: Any,
) -> Specification:
    """Describe version 1 of a model. `fields` are those that depend on how it was fitted."""
    metric, metrics, found = roles.task.metric_of(request), roles.task.metrics, roles.validation
    usual_limit = DEFAULT_TIME_LIMIT if was_searched(recipe) else None
    reports, targets = report.targets or {}, {}
    for task, part in roles.task.parts:
        own, name = reports[part.name], task.metric_of(roles.task.asked_of(task, request))
        lines = _leaderboard(own, task.metrics, name)
        targets[part.name] = TargetScores(metric=name, leaderboard=lines, expected=own.expected)
    return Specification(
        **{role: value for role, value in vars(roles).items() if role != "task"},
        **fields,
        time_column=request.time_column
        and (found.time_column or (roles.related and roles.related.cutoff)),
        group_column=request.group_column and found.group_column,
        validation_mode=request.validation or "auto",
        expected=report.expected,
        name=request.name or DEFAULT_NAME,
        version=1,
        description=request.description,
        created_at=datetime.now(UTC),
        recipe=recipe,
        metric=metric,
        custom_metric=report.custom_metric,
        seed=request.seed or 0,
        time_limit=request.time_limit or (None if request.from_model else usual_limit),
        from_model=request.from_model,
        leaderboard=_leaderboard(report, metrics, metric),
        targets=targets,
        report_id=report.id,
        warnings=most_serious_first(without_repeats(lacking(QUIET, warnings))),
    )


def _leaderboard(report: Report, metrics: MetricTable, metric: str) -> list[Standing]:
    best_first = sorted(
        report.entries, key=lambda each: metrics.standing(metric, each.metrics.get), reverse=True
    )
    return list(map(Standing.of, best_first))


def finished(predictor: Predictor, report: Report) -> Predictor:
    """Check the stack against the fitted models, hide the rows of that check, and summarise."""
    predictor.check()
    predictor.canary = predictor.invented_canary()
    summarise_training(report, predictor.spec)
    return predictor
