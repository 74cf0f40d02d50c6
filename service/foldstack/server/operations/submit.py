"""Checking a request in full, and only then queueing it and keeping its table."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from foldstack.arrays import Encoded
from foldstack.data.table import Table
from foldstack.errors import Conflict, InvalidInput
from foldstack.evaluation.dataset.reading import check_weights, labelled_rows, new_rows
from foldstack.evaluation.dataset.roles import ColumnRoles, assign_roles
from foldstack.model.specification import Specification
from foldstack.schemas.datasets import Upload
from foldstack.schemas.jobs import (
    CompareRequest,
    Job,
    JobKind,
    LearningRequest,
    RetrainRequest,
    TrainRequest,
)
from foldstack.server.operations.datasets import describe, files_of, open_data, open_dataset
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.server.store.jobs import AlreadySubmitted, Idempotency, Submission
from foldstack.settings import MEBIBYTE
from foldstack.tasks.task import Task
from foldstack.training.forecasting.stack import checked_spec
from foldstack.training.forecasting.study import study
from foldstack.training.monotone import stack_spec_for
from foldstack.training.publishing import DEFAULT_NAME
from foldstack.training.restacking import inherit
from foldstack.training.stack import member_folds
from foldstack.training.stacking.presets import DEFAULTS
from foldstack.training.stacking.recipes import StackSpec, hard_limit, make_stack_spec, overlay
from foldstack.training.train import joined_tables, roles_for, sources_of


def submit_training(
    store: Store,
    request: TrainRequest,
    upload: Upload | None,
    idempotency_key: str | None,
    by: str | None = None,
) -> Job:
    # First, since what the request refers to may have moved on or gone since it was accepted.
    idempotency = _idempotency(idempotency_key, "train", request, upload)
    if job := store.jobs.submitted_with(idempotency):
        return job
    parent = (
        None if request.from_model is None else store.registry.specification(request.from_model)
    )
    asks_for_a_refit = bool(request.refit)
    if parent and request.refit is None:
        asked = {*request.dataset_ids, *filter(None, [request.dataset_id])}
        is_new = upload or request.rows or asked - {*parent.dataset_ids, *parent.added_dataset_ids}
        request = request.model_copy(update={"refit": bool(is_new)})
    request = inherit(request, parent)
    spec = stack_spec_for(request, store.settings.max_members)
    earlier = datasets_of(store, parent, asks_for_a_refit) if parent else []

    def check(sent: list[Table]) -> None:
        with reporting_disk_faults(), ExitStack() as opened:
            ids = dict.fromkeys((earlier if request.refit else []) + request.dataset_ids)
            tables = [opened.enter_context(open_dataset(store, id_)) for id_ in ids] + sent
            if parent and not request.refit:
                roles = ColumnRoles.of(parent, request)
                stack_spec_for(request, store.settings.max_members, roles.task)
                for table in tables:
                    new_rows(table, roles)
            else:
                joined = joined_tables(request, tables, store.settings, parent)
                table = opened.enter_context(joined)
                if request.horizon:
                    found = study(table, request, sources_of(tables, parent))
                    checked_spec(request.recipe, store.settings.max_members, found.roles.task)
                    return
                roles, _ = roles_for(request, table, store.settings, parent)
                own = stack_spec_for(request, store.settings.max_members, roles.task)
                _check_rows(table, roles, [own])

    others = earlier + request.dataset_ids
    return _enqueue(store, request, [spec], check, idempotency, upload, others, parent, by)


def submit_comparison(store: Store, request: CompareRequest, idempotency_key: str | None) -> Job:
    idempotency = _idempotency(idempotency_key, "compare", request, None)
    if job := store.jobs.submitted_with(idempotency):
        return job
    names = [candidate.name for candidate in request.candidates] + list(set(request.baselines))
    if len(set(names)) < len(names):
        raise InvalidInput.at(
            "/candidates",
            "Two candidates have the same name, or one has a baseline's. Give each its own name.",
        )

    def specs(task: Task | None) -> list[StackSpec]:
        return [
            make_stack_spec(
                each.recipe, store.settings.max_members, task, f"/candidates/{at}/recipe"
            )
            for at, each in enumerate(request.candidates)
        ]

    def check(sent: list[Table]) -> None:
        roles, _ = assign_roles(sent[0], request, store.settings)
        _check_rows(sent[0], roles, specs(roles.task))

    return _enqueue(store, request, specs(None), check, idempotency)


def submit_again(store: Store, job_id: str, idempotency_key: str | None, by: str | None) -> Job:
    kind, request = store.jobs.request_of(job_id)
    if kind == "compare":
        return submit_comparison(
            store, CompareRequest.model_validate_json(request), idempotency_key
        )
    return submit_training(
        store, RetrainRequest.model_validate_json(request), None, idempotency_key, by
    )


def _idempotency(
    key: str | None, kind: JobKind, request: LearningRequest, upload: Upload | None
) -> Idempotency | None:
    """Digest the parsed request, so that spacing, field order and a form's boundary don't count."""
    if not key:
        return None
    shapes = [request, upload.options] if upload else [request]
    asked = [kind, *(shape.model_dump(exclude_none=True) for shape in shapes)]
    digest = hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode())
    if upload:
        upload.file.seek(0)
        while block := upload.file.read(MEBIBYTE):
            digest.update(block)
        upload.file.seek(0)
    return Idempotency(key, digest.hexdigest())


def _check_rows(table: Table, roles: ColumnRoles, specs: Sequence[StackSpec]) -> None:
    rows, _ = labelled_rows(table, roles, Encoded(np.empty((table.row_count, 0))))
    check_weights(rows, roles)
    for spec in specs:
        member_folds(overlay(DEFAULTS, spec.recipe), rows, 0)


def datasets_of(store: Store, parent: Specification, may_lack_some: bool) -> list[str]:
    if not parent.dataset_ids:
        raise Conflict(
            f"{parent.id} cannot be retrained, because it was imported without its training data. "
            "Train a new model on that table. To get the same base models, give it this model's "
            "`recipe`. Repeat its other settings too, such as `metric` and `decision`."
        )
    ids = parent.dataset_ids + parent.added_dataset_ids
    left = store.datasets.existing(ids)
    if len(left) < len(ids) and not (left and may_lack_some):
        remedy = " Turn on `refit` to train on its other data sets." if left else ""
        raise Conflict(
            f"{parent.id} cannot be retrained as it is, because its data set "
            f"{min(set(ids) - set(left))} was deleted.{remedy}"
        )
    return left


def _enqueue(
    store: Store,
    request: LearningRequest,
    specs: list[StackSpec],
    check: Callable[[list[Table]], None],
    idempotency: Idempotency | None,
    upload: Upload | None = None,
    other_datasets: Sequence[str] = (),
    parent: Specification | None = None,
    by: str | None = None,
) -> Job:
    """Check the request's table and store it with the job. With `other_datasets` it needs none."""
    try:
        with store.database.reading() as connection:
            store.jobs.check_admission(connection, idempotency)
        with ExitStack() as stack:
            transaction, dataset_id = store.database.writing(), request.dataset_id
            sources = dataset_id, request.rows, upload
            sent = []
            if sources != (None, None, None) or not other_datasets:
                sent.append(stack.enter_context(open_data(store, *sources)))
            check(sent)
            if sent and dataset_id is None:
                dataset = describe(sent[0], upload.name if upload else None)
                transaction = store.datasets.adding(dataset, files_of(sent[0]))
                dataset_id = dataset.id

            request = request.model_copy(update={"rows": None, "dataset_id": dataset_id})
            datasets = [*filter(None, [dataset_id]), *other_datasets]
            stored = [store.datasets.get(id_)[0] for id_ in other_datasets]
            cells = sum(table.row_count * len(table.names) for table in sent)
            cells += sum(each.row_count * len(each.columns) for each in stored)
            submission = Submission(
                "train" if isinstance(request, TrainRequest) else "compare",
                request.model_dump_json(),
                datasets[0],
                datasets + ([parent.id] if parent else []),
                hard_limit(request, specs, cells),
                idempotency,
                by,
                (request.name or DEFAULT_NAME) if isinstance(request, TrainRequest) else None,
            )
            return store.jobs.submit(stack.enter_context(transaction), submission)
    except AlreadySubmitted as earlier:
        return earlier.job
