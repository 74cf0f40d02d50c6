"""Checking a request in full, and only then queueing it and keeping its table."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import TypeVar

import numpy as np

from foldstack.arrays import Encoded
from foldstack.data.table import Table
from foldstack.errors import Conflict, InvalidInput
from foldstack.evaluation.dataset.reading import check_weights, labelled_rows, new_rows
from foldstack.evaluation.dataset.roles import ColumnRoles, assign_roles
from foldstack.model.lineage import Lineage
from foldstack.model.related.specification import check_new_rows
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
from foldstack.server.operations.datasets import (
    describe,
    files_of,
    open_data,
    open_dataset,
    open_related,
    related_ids,
    sent_tables,
)
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.server.store.jobs import AlreadySubmitted, Idempotency, Submission
from foldstack.settings import MEBIBYTE
from foldstack.tasks.task import Task
from foldstack.training.forecasting.stack import checked_spec
from foldstack.training.forecasting.study import study
from foldstack.training.monotone import stack_spec_for
from foldstack.training.publishing import DEFAULT_NAME
from foldstack.training.related.retraining import with_the_parents_features
from foldstack.training.related.search import checked
from foldstack.training.restacking import inherit
from foldstack.training.stack import member_folds
from foldstack.training.stacking.presets import DEFAULTS
from foldstack.training.stacking.recipes import StackSpec, hard_limit, make_stack_spec, overlay
from foldstack.training.train import joined_tables, roles_for, sources_of

R = TypeVar("R", bound=LearningRequest)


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
        refit = bool(is_new) or _has_new_tables(parent, request)
        request = request.model_copy(update={"refit": refit})
    request = inherit(request, parent)
    spec = stack_spec_for(request, store.settings.max_members)
    earlier = datasets_of(store, parent, asks_for_a_refit) if parent else []

    relations, inherited = parent.related if parent else None, related_ids(store, parent, request)

    def check(sent: list[Table], related: dict[str, Table]) -> None:
        with reporting_disk_faults(), ExitStack() as opened:
            ids = dict.fromkeys((earlier if request.refit else []) + request.dataset_ids)
            tables = [opened.enter_context(open_dataset(store, id_)) for id_ in ids] + sent
            for id_, table in zip([*ids, request.dataset_id], tables, strict=False):
                if id_ not in earlier:
                    check_new_rows(relations, table.names, list(related))
            histories = {
                name: [opened.enter_context(open_dataset(store, id_)) for id_ in own]
                for name, own in (inherited.items() if parent else ())
            }
            for each in (each for each in request.related if parent and not each.dataset_id):
                histories[each.name].append(related[each.name])
            widened = with_the_parents_features(
                relations, Lineage(tables), histories, store.settings
            )
            tables = opened.enter_context(widened).own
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
                asked = request if parent else checked(request, table, related)
                roles, _ = roles_for(asked, table, store.settings, parent)
                own = stack_spec_for(request, store.settings.max_members, roles.task)
                _check_rows(table, roles, [own])

    others = earlier + request.dataset_ids
    return _enqueue(store, request, [spec], check, idempotency, upload, others, parent, by)


def _has_new_tables(parent: Specification, request: TrainRequest) -> bool:
    joins = parent.related.tables if parent.related else []
    latest = {(join.name, id_) for join in joins for id_ in join.dataset_ids[-1:]}
    return any((each.name, each.dataset_id) not in latest for each in request.related)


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

    def check(sent: list[Table], related: dict[str, Table]) -> None:
        roles, _ = assign_roles(sent[0], checked(request, sent[0], related), store.settings)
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
    # Without an empty `related`, a request has the digest that a stored job of it has.
    unused = None if request.related else {"related"}
    asked = [kind, *(shape.model_dump(exclude_none=True, exclude=unused) for shape in shapes)]
    digest = hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode())
    for each in (upload, *upload.related.values()) if upload else ():
        if isinstance(each, Upload):
            each.file.seek(0)
            while block := each.file.read(MEBIBYTE):
                digest.update(block)
            each.file.seek(0)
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
    check: Callable[[list[Table], dict[str, Table]], None],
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
            files = sent_tables(request, upload)
            sources = dataset_id, request.rows, upload and replace(upload, related={})
            sent = []
            if sources != (None, None, None) or not other_datasets:
                sent.append(stack.enter_context(open_data(store, *sources)))
            related = {n: stack.enter_context(t) for n, t in open_related(store, files).items()}
            check(sent, related)
            request = stack.enter_context(_with_stored_tables(store, request, files, related))
            if sent and dataset_id is None:
                dataset = describe(sent[0], upload.name if upload else None)
                transaction = store.datasets.adding(dataset, files_of(sent[0]))
                dataset_id = dataset.id

            request = request.model_copy(update={"rows": None, "dataset_id": dataset_id})
            datasets = [*filter(None, [dataset_id]), *other_datasets]
            stored = [store.datasets.get(id_)[0] for id_ in other_datasets]
            cells = sum(table.row_count * len(table.names) for table in (*sent, *related.values()))
            datasets += chain(*related_ids(store, parent, request).values())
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


@contextmanager
def _with_stored_tables(
    store: Store, request: R, files: Mapping[str, Upload | str], tables: Mapping[str, Table]
) -> Iterator[R]:
    """Store the related tables that came as files, and delete them again if the job is refused."""
    with ExitStack() as on_error:
        sources = []
        for source in request.related:
            table, file = tables[source.name], files[source.name]
            if isinstance(file, Upload) and table.row_count:
                dataset = describe(table, file.name)
                with store.datasets.adding(dataset, files_of(table)):
                    source = source.model_copy(update={"dataset_id": dataset.id})
                on_error.callback(store.datasets.delete, dataset.id)
            sources += [source] if source.dataset_id else []
        yield request.model_copy(update={"related": sources})
        on_error.pop_all()
