"""A training job: from its data set to a published version."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from foldstack.contracts.base import Notice
from foldstack.contracts.jobs import TrainRequest
from foldstack.contracts.models import Model
from foldstack.contracts.reports import Entry, Report
from foldstack.evaluation.metrics import merit
from foldstack.evaluation.report import StackAnswers, best_member, judge
from foldstack.labelled.data import TrainingData, sample
from foldstack.operations import model_files, restack
from foldstack.operations.datasets import open_dataset
from foldstack.operations.reports import as_report, without_repeats
from foldstack.operations.study import (
    ColumnRoles,
    assign_roles,
    example_row,
    new_rows,
    training_rows,
)
from foldstack.stacking.pool import Pool
from foldstack.stacking.presets import DEFAULT_TIME_LIMIT
from foldstack.stacking.recipes import make_stack_spec
from foldstack.store import Store
from foldstack.store.leases import Lease
from foldstack.training.stack import Assignment, Progress, TrainedStack, train_stack
from foldstack.training.thresholds import Goal

# More rows than this would only narrow intervals that are already narrow.
_MOST_REPORTED_CELLS = 200_000


@dataclass
class _Material:
    roles: ColumnRoles
    rows: TrainingData
    dataset_id: str
    warnings: list[Notice]
    parent: Model | None = None
    added_rows: TrainingData | None = None
    added_dataset_ids: tuple[str, ...] = ()


def run_training(
    store: Store, lease: Lease, pool: Pool, progress: Progress, started: float
) -> None:
    request = TrainRequest.model_validate_json(lease.request)
    progress(0.01, "reading the data")
    material = _inherited(store, request) if request.from_model else _fresh(store, request, lease)
    stack_spec = make_stack_spec(request.recipe, store.settings.max_members)
    seed, goal = request.seed or 0, Goal(request.metric or "log_loss", material.roles.positive)
    parent = material.parent
    assignment = Assignment(
        material.rows,
        stack_spec,
        seed,
        goal,
        deadline=started + (request.time_limit or DEFAULT_TIME_LIMIT),
        ready=restack.reusable_members(store, parent, stack_spec, seed) if parent else (),
        added_rows=material.added_rows,
    )
    trained = train_stack(
        assignment, pool, lambda share, stage: progress(0.03 + 0.9 * share, stage)
    )

    progress(0.94, "writing the report")
    name = request.name or "model"
    version = store.registry.reserve_version(name, lease)
    warnings = without_repeats(material.warnings + trained.warnings)
    report = _report(f"{name}:{version}", material.roles, trained, goal.metric, warnings)
    all_rows = (
        material.rows.followed_by(material.added_rows) if material.added_rows else material.rows
    )
    model = Model(
        **vars(material.roles),
        id=f"{name}:{version}",
        name=name,
        version=version,
        created_at=datetime.now(UTC),
        threshold=(trained.stored["decision"] or {}).get("threshold"),
        example_row=example_row(material.roles, material.rows),
        recipe=trained.recipe,
        metric=goal.metric,
        seed=seed,
        dataset_id=material.dataset_id,
        added_dataset_ids=list(material.added_dataset_ids),
        from_model=request.from_model,
        row_count=len(all_rows),
        leaderboard=_leaderboard(report, goal.metric),
        report_id=report.id,
        warnings=warnings,
    )

    progress(0.96, "saving the model")
    hashes = np.sort(model_files.fingerprints(all_rows.matrix, all_rows.labels))
    extras = {
        model_files.OUT_OF_FOLD_FILE: trained.out_of_fold,
        model_files.FINGERPRINTS_FILE: hashes,
    }
    # The lease is in the folder's name, so a worker that lost it cannot overwrite its successor.
    with store.files.draft(f"models/{name}/{version}-{lease.token}", lease.token) as folder:
        model_files.write_model(folder, model, trained.stored, trained.canary, extras)
        progress(0.99, "publishing")
        with store.reports.adding(report, lease.token) as connection:
            store.leases.succeed(connection, lease, report.id, model.id, warnings)
            store.registry.publish(connection, model, folder)


def _fresh(store: Store, request: TrainRequest, lease: Lease) -> _Material:
    with open_dataset(store, lease.dataset_id) as table:
        roles, of_columns = assign_roles(table, request, store.settings)
        rows, of_rows = training_rows(table, roles)
    return _Material(roles, rows, lease.dataset_id, of_columns + of_rows)


def _inherited(store: Store, request: TrainRequest) -> _Material:
    parent = store.registry.get(request.from_model or "")
    roles = ColumnRoles.of(parent)
    with open_dataset(store, parent.dataset_id) as table:
        rows, _ = training_rows(table, roles)
    material = _Material(roles, rows, parent.dataset_id, list(parent.warnings), parent)
    material.added_dataset_ids = tuple(
        filter(None, [*parent.added_dataset_ids, request.dataset_id])
    )
    for dataset_id in material.added_dataset_ids:
        with open_dataset(store, dataset_id) as table:
            added, warnings = new_rows(table, roles)
        material.added_rows = (
            material.added_rows.followed_by(added) if material.added_rows else added
        )
        material.warnings += warnings
        if dataset_id == request.dataset_id:
            known = np.sort(model_files.fingerprints(rows.matrix, rows.labels))
            material.warnings += model_files.overlap_warnings(parent.id, known, added)
    return material


def _report(
    model_id: str, roles: ColumnRoles, trained: TrainedStack, metric: str, warnings: list[Notice]
) -> Report:
    most = max(5000, _MOST_REPORTED_CELLS // len(roles.classes))
    shown = sample(trained.scored.labels, most, 0)
    truth = roles.truth(trained.scored.take(shown))
    members = {
        name: probabilities[shown]
        for name, probabilities in zip(trained.weights, trained.member_probabilities, strict=True)
    }
    answers = StackAnswers(
        model_id,
        trained.probabilities[shown],
        trained.choices[shown],
        members,
        dict(trained.weights),
        best_member(truth, members, metric),
    )
    return as_report("training", roles, len(shown), judge(truth, [answers], metric), warnings)


def _leaderboard(report: Report, metric: str) -> list[Entry]:
    """The report's entries, best first, without the tables and curves."""
    ranked = sorted(report.entries, key=lambda entry: -merit(metric, entry.metrics[metric]))
    bulky = {"confusion_matrix", "per_class", "curves", "error_correlation"}
    return [Entry(**entry.model_dump(exclude=bulky)) for entry in ranked]
