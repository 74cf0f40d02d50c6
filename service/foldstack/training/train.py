"""The entry point of all training, from tables to a predictor."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace

import joblib
import numpy as np

from foldstack.arrays import Encoded, Integers, Mask, Matrix
from foldstack.data.columns.adding import joined_for
from foldstack.data.columns.encoder import Encoder
from foldstack.data.table import Table
from foldstack.evaluation.dataset.data import TrainingData
from foldstack.evaluation.dataset.fingerprints import fingerprints
from foldstack.evaluation.dataset.reading import new_rows
from foldstack.evaluation.dataset.roles import ColumnRoles, assign_roles
from foldstack.evaluation.fairness.groups import values_in
from foldstack.model.explanations import Explainer
from foldstack.model.lineage import Lineage
from foldstack.model.predictor import Predictor
from foldstack.model.specification import Specification
from foldstack.model.trained import OutOfFold, Trained
from foldstack.model.training_sample import TrainingSample
from foldstack.schemas.base import Notice, without_repeats
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.reports import MonotoneCost, Report
from foldstack.schemas.warnings import RESTATED, lacking
from foldstack.settings import Limits
from foldstack.tasks.functions import MetricFunction, probed, refuse_for_forecasts
from foldstack.training import monotone, restacking, scoring
from foldstack.training.context import Context
from foldstack.training.forecasting.train import train_forecaster
from foldstack.training.known_rows import fit_stacks, share_of_known_groups
from foldstack.training.publishing import finished, specification
from foldstack.training.related.retraining import with_the_parents_features
from foldstack.training.related.search import searched
from foldstack.training.rows import studied_rows, training_rows
from foldstack.training.stack import FittedStack
from foldstack.training.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.training.stacking.recipes import resampling_warnings


def train(
    request: TrainRequest,
    tables: Lineage[Table],
    context: Context,
    parent: Trained | None = None,
    function: MetricFunction | None = None,
    related: Mapping[str, Sequence[Table]] = {},
) -> Trained:
    """Train a model. The result is version 1 of its name, and belongs to no store.

    With a parent, the request has inherited from it. A function takes the place of its metric.
    Each of the `related` names has its tables in the order in which trainings brought them.
    """
    context.progress(0.01, "reading the data")
    earlier = parent.predictor.spec if parent else None
    relations, limits = earlier.related if earlier else None, context.limits
    with (
        with_the_parents_features(relations, tables, related, limits) as tables,
        joined_tables(request, tables.own, limits, earlier) as table,
    ):
        if request.horizon:
            refuse_for_forecasts(function)
            return train_forecaster(request, table, sources_of(tables.own, earlier), context)
        if request.related and not earlier:
            context.progress(0.02, "finding features in the related tables")
            first = {name: own[0] for name, own in related.items()}
            request, table, relations = searched(request, table, first, limits)
        roles, warnings = roles_for(request, table, limits, earlier)
        roles.related = relations and relations.keeping(Encoder(roles.columns).names)
        if earlier and not request.refit:
            rows, of_rows = training_rows(table, roles)
        else:
            roles, rows, of_rows = studied_rows(
                table, roles, request, earlier.columns if earlier else None
            )
        protected = {
            name: np.concatenate([values_in(each, name) for each in (table, *tables.added)])
            for name in roles.protected
        }
    if function:
        roles.task = roles.task.judged_by(probed(function, roles.task.target, rows.truth))
        rows = replace(rows, task=roles.task)
    used = Encoder(roles.columns).names
    warnings = [w for w in warnings if w.code != "ignored_column" or w.column not in used]
    all_rows, of_added = _with_added(rows, tables, roles)
    warnings += of_rows + of_added + roles.task.metric_warnings(request)
    if earlier:
        warnings += restacking.new_rows_notes(earlier, len(all_rows), bool(request.refit))
    if earlier and (request.refit or _needs_new_members(earlier, rows)):
        parent = None
        if rows.times is not None and not earlier.validation.time_column:
            request.recipe.final_fit = "refit"  # No fold in time order has seen the latest rows.
    fitted, cost = _fitted(request, rows, all_rows, context.part(0.03, 0.97), parent)

    context.progress(0.98, "writing the report")
    target, of_decision = scoring.fit_decision(request, fitted)
    if rows.weights is not None:
        warnings += resampling_warnings(fitted.recipe, rows.task)
    warnings = without_repeats(warnings + fitted.warnings + of_decision)
    with ThreadPoolExecutor(joblib.cpu_count()) as threads:
        report = scoring.training_report(request, roles, fitted, target, warnings, threads)
        if function and report.entries[0].metrics[roles.task.metric_of(request)] is None:
            raise function.failure("the model's cross-validated predictions")
        report.monotone_cost = cost
        spec = specification(
            request,
            roles,
            fitted.recipe,
            report,
            report.warnings,
            target=target,
            no_skill=scoring.without_skill(all_rows.without_columns()),
            example_row=Encoder(roles.columns).example_row(Encoded(rows.matrix, rows.texts)),
            row_count=len(all_rows),
        )
        predictor = Predictor(spec, fitted.graphs, fitted.canary)
        _add_sample(predictor, fitted, report, threads)
    report.fairness = scoring.compared_groups(spec, fitted, protected)
    for task, part in roles.task.parts if protected and report.targets else ():
        own = spec.of_target(part.name), fitted.of_part(task, part)
        (report.targets or {})[part.name].fairness = scoring.compared_groups(*own, protected)
    predictor = finished(predictor, report)
    kept = OutOfFold(
        fitted.member_outputs,
        fitted.outputs,
        all_rows.targets,
        all_rows.positions,
        fitted.known_outputs,
    )
    return Trained(predictor, report, kept, np.sort(fingerprints(all_rows, roles.columns)))


def _add_sample(
    predictor: Predictor, fitted: FittedStack, report: Report, threads: Executor
) -> None:
    """Add what explanations and monitoring start from, and the importance that follows from it."""
    rows, spec = fitted.rows, predictor.spec
    outputs, is_known = _as_in_traffic(fitted)
    encoded = Encoded(rows.matrix, rows.texts)
    background = predictor.background_for(encoded, outputs, rows.groups, threads)
    predictor.sample = TrainingSample.of(
        predictor.monitored, rows.matrix, outputs, rows.targets, background, is_known
    )
    overall, *of_each = Explainer(predictor, threads).importance()
    spec.importance = report.importance = overall
    for (name, own), importance in zip((report.targets or {}).items(), of_each, strict=False):
        spec.targets[name].importance = own.importance = importance


def sources_of(parts: list[Table], parent: Specification | None) -> Integers | None:
    """Number each row's table if the later ones are newer, and so may correct the earlier."""
    return np.repeat(np.arange(len(parts)), [each.row_count for each in parts]) if parent else None


def joined_tables(
    request: TrainRequest, tables: list[Table], limits: Limits, parent: Specification | None
) -> AbstractContextManager[Table]:
    if parent:
        return joined_for(parent.all_columns, tables, limits, parent.target.names)
    return joined_for([], tables, limits, request.target_names)


def roles_for(
    request: TrainRequest, table: Table, limits: Limits, parent: Specification | None
) -> tuple[ColumnRoles, list[Notice]]:
    if parent is None:
        return assign_roles(table, request, limits)
    if not request.refit:
        return ColumnRoles.of(parent, request), lacking(RESTATED, parent.warnings)
    asked = restacking.with_the_parents_columns(request, parent, table)
    roles, warnings = assign_roles(table, asked, limits)
    reasons = {column.name: column.reason for column in parent.columns}
    for column in roles.columns:
        column.reason = reasons.get(column.name, f"{parent.id} did not have it")
    roles.protected = parent.protected
    roles.task = restacking.with_the_parents_positives(roles.task, parent)
    return roles, restacking.refit_warnings(parent, roles, warnings)


def _with_added(
    rows: TrainingData, tables: Lineage[Table], roles: ColumnRoles
) -> tuple[TrainingData, list[Notice]]:
    parts, warnings = [], []
    first = sum(table.row_count for table in tables.own)
    for table in tables.added:
        part, of_part = new_rows(table, roles)
        assert part.positions is not None
        parts.append(replace(part, positions=part.positions + first))
        first += table.row_count
        warnings += of_part
    if not parts:
        return rows, []
    all_rows, of_seen = restacking.with_unseen_rows(rows, parts[0].followed_by(*parts[1:]))
    return all_rows, warnings + of_seen


def _needs_new_members(parent: Specification, rows: TrainingData) -> bool:
    """Return whether the parent's members used another loss, or folds that split duplicate rows."""
    return rows.task != parent.task() or (rows.has_copies and not parent.groups_copies)


def _fitted(
    request: TrainRequest,
    rows: TrainingData,
    all_rows: TrainingData,
    context: Context,
    parent: Trained | None,
) -> tuple[FittedStack, MonotoneCost | None]:
    spec = monotone.stack_spec_for(request, context.limits.max_members, rows.task)
    seed = request.seed or 0
    if parent and (unchanged := restacking.unchanged_stack(parent, spec, seed, all_rows)):
        return unchanged, parent.report.monotone_cost
    ready = restacking.reusable_members(parent, spec, seed, len(rows)) if parent else []
    seconds = request.time_limit or DEFAULT_TIME_LIMIT
    share = monotone.SHARE_OF_THE_TIME if rows.monotone else 1
    own, deadline = context.part(0, share), context.started + share * seconds
    # Whoever names the time column has said that the rows to come are later ones.
    fitted = fit_stacks(rows, spec, seed, own, deadline, ready, all_rows, not request.time_column)
    if parent:
        fitted.warnings += restacking.selection_warnings(parent.predictor.spec, ready)
    if not rows.monotone:
        return fitted, None
    deadline = min(deadline, time.monotonic()) + (1 - share) * seconds
    return fitted, monotone.cost_of(request, fitted, rows, spec, context.part(share, 1), deadline)


def _as_in_traffic(fitted: FittedStack) -> tuple[Matrix, Mask | None]:
    """Return out-of-fold outputs with as many known groups as the table leads one to expect.

    The mask marks those that are as for a known group.
    """
    if not fitted.serves_known_groups:
        return fitted.outputs, None
    assert fitted.known_outputs is not None
    share = 0.5 if fitted.rows.times is None else share_of_known_groups(fitted.rows)
    is_known = np.random.default_rng(0).random(len(fitted.outputs)) < share
    return np.where(is_known[:, None], fitted.known_outputs, fitted.outputs), is_known
