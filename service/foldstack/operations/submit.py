"""Checking a request in full, and only then queueing it and keeping its table."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from foldstack.contracts.datasets import Upload
from foldstack.contracts.jobs import CompareRequest, Job, JobKind, LearningRequest, TrainRequest
from foldstack.contracts.models import Model
from foldstack.errors import Conflict, InvalidInput, NotFound
from foldstack.labelled.reading import labelled_rows, new_rows
from foldstack.labelled.roles import ColumnRoles, assign_roles
from foldstack.operations.datasets import describe, open_data
from foldstack.stacking.presets import DEFAULTS
from foldstack.stacking.recipes import StackSpec, make_stack_spec, overlay
from foldstack.store import Store
from foldstack.store.jobs import AlreadySubmitted, Submission
from foldstack.tables.table import Table
from foldstack.training.restacking import inherit
from foldstack.training.stack import member_folds


def submit_training(
    store: Store, request: TrainRequest, upload: Upload | None, idempotency_key: str | None
) -> Job:
    if request.from_model is None:
        stack_spec = make_stack_spec(request.recipe, store.settings.max_members)
        queue = _Queue(store, "train", request, [stack_spec], idempotency_key)
        return queue.add(upload, lambda table: _check(store, table, request, [stack_spec]))

    parent = store.registry.get(request.from_model)
    request = inherit(request, parent)
    stack_spec = make_stack_spec(request.recipe, store.settings.max_members)
    ColumnRoles.of(parent).task.check_request(request)
    queue = _Queue(store, "train", request, [stack_spec], idempotency_key)
    queue.uses = [parent.id, *_datasets_of(store, parent)]
    if request.dataset_id is None and request.rows is None and upload is None:
        return queue.add(None, None)
    return queue.add(upload, lambda table: new_rows(table, ColumnRoles.of(parent)))


def submit_comparison(store: Store, request: CompareRequest, idempotency_key: str | None) -> Job:
    names = [candidate.name for candidate in request.candidates] + list(set(request.baselines))
    if len(set(names)) < len(names):
        raise InvalidInput.at("/candidates", "Give each candidate a name that nothing else has.")
    stack_specs = [
        make_stack_spec(candidate.recipe, store.settings.max_members, f"/candidates/{at}/recipe")
        for at, candidate in enumerate(request.candidates)
    ]
    queue = _Queue(store, "compare", request, stack_specs, idempotency_key)
    return queue.add(None, lambda table: _check(store, table, request, stack_specs))


def _check(
    store: Store, table: Table, request: LearningRequest, stack_specs: list[StackSpec]
) -> None:
    roles, _ = assign_roles(table, request, store.settings)
    roles.task.check_request(request)
    rows, _ = labelled_rows(table, roles, np.empty((table.row_count, 0)))
    for stack_spec in stack_specs:
        member_folds(overlay(DEFAULTS, stack_spec.recipe), rows, 0)


def _datasets_of(store: Store, parent: Model) -> list[str]:
    if not parent.dataset_id:
        raise Conflict(
            f"{parent.id} cannot be restacked, because it was imported without its table. Train on "
            "the table with the model's `recipe` instead."
        )
    ids = [parent.dataset_id, *parent.added_dataset_ids]
    for id_ in ids:
        try:
            store.datasets.get(id_)
        except NotFound:
            message = f"{parent.id} cannot be restacked, because its data set {id_} was deleted."
            raise Conflict(message) from None
    return ids


class _Queue:
    def __init__(
        self,
        store: Store,
        kind: JobKind,
        request: LearningRequest,
        stack_specs: list[StackSpec],
        idempotency_key: str | None,
    ) -> None:
        self._store, self._kind, self._request, self._key = store, kind, request, idempotency_key
        self._adapts = any(stack_spec.members is None for stack_spec in stack_specs)
        self.uses: list[str] = []

    def add(self, upload: Upload | None, check: Callable[[Table], object] | None) -> Job:
        """Without a `check` the request brings no table of its own."""
        store, request = self._store, self._request
        try:
            with store.database.reading() as connection:
                store.jobs.check_admission(connection, self._key)
            with ExitStack() as stack:
                transaction, dataset_id = store.database.writing(), request.dataset_id
                if check:
                    table = stack.enter_context(open_data(store, dataset_id, request.rows, upload))
                    check(table)
                    if dataset_id is None:
                        dataset = describe(table)
                        transaction = store.datasets.adding(dataset, table.write)
                        dataset_id = dataset.id
                return store.jobs.submit(stack.enter_context(transaction), self._entry(dataset_id))
        except AlreadySubmitted as earlier:
            return earlier.job

    def _entry(self, dataset_id: str | None) -> Submission:
        request = self._request.model_copy(update={"rows": None, "dataset_id": dataset_id})
        return Submission(
            self._kind,
            request.model_dump_json(),
            dataset_id or self.uses[1],
            self.uses + ([dataset_id] if dataset_id else []),
            None if self._adapts else request.time_limit,
            self._key,
        )
