"""Checking a request in full, and only then queueing it and keeping its table."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from foldstack.contracts.datasets import Upload
from foldstack.contracts.jobs import CompareRequest, Job, JobKind, LearningRequest, TrainRequest
from foldstack.errors import InvalidInput
from foldstack.operations import restack
from foldstack.operations.datasets import describe, open_data
from foldstack.operations.study import Layout, decide_layout, labelled_rows, new_rows
from foldstack.stacking.engine import member_folds
from foldstack.stacking.presets import DEFAULTS
from foldstack.stacking.recipes import Blueprint, make_blueprint, overlay
from foldstack.store import Store
from foldstack.store.jobs import AlreadySubmitted, Submission
from foldstack.tables.table import Table


def submit_training(
    store: Store, request: TrainRequest, upload: Upload | None, idempotency_key: str | None
) -> Job:
    if request.from_model is None:
        blueprint = make_blueprint(request.recipe, store.settings.max_members)
        queue = _Queue(store, "train", request, [blueprint], idempotency_key)
        return queue.add(upload, lambda table: _check(store, table, request, [blueprint]))

    parent = store.registry.get(request.from_model)
    request = restack.inherit(request, parent)
    blueprint = make_blueprint(request.recipe, store.settings.max_members)
    _check_metric(request, Layout.of(parent))
    queue = _Queue(store, "train", request, [blueprint], idempotency_key)
    queue.uses = [parent.id, *restack.datasets_of(store, parent)]
    if request.dataset_id is None and request.rows is None and upload is None:
        return queue.add(None, None)
    return queue.add(upload, lambda table: new_rows(table, Layout.of(parent)))


def submit_comparison(store: Store, request: CompareRequest, idempotency_key: str | None) -> Job:
    names = [candidate.name for candidate in request.candidates] + list(set(request.baselines))
    if len(set(names)) < len(names):
        raise InvalidInput.at("/candidates", "Give each candidate a name that nothing else has.")
    blueprints = [
        make_blueprint(candidate.recipe, store.settings.max_members, f"/candidates/{at}/recipe")
        for at, candidate in enumerate(request.candidates)
    ]
    queue = _Queue(store, "compare", request, blueprints, idempotency_key)
    return queue.add(None, lambda table: _check(store, table, request, blueprints))


def _check(
    store: Store, table: Table, request: LearningRequest, blueprints: list[Blueprint]
) -> None:
    layout, _ = decide_layout(table, request, store.settings)
    _check_metric(request, layout)
    rows, _ = labelled_rows(table, layout, np.empty((table.row_count, 0)))
    for blueprint in blueprints:
        member_folds(overlay(DEFAULTS, blueprint.recipe), rows, 0)


def _check_metric(request: LearningRequest, layout: Layout) -> None:
    if request.metric == "f1" and layout.positive is None:
        raise InvalidInput.at("/metric", "`f1` is for two classes. Try `balanced_accuracy`.")


class _Queue:
    def __init__(
        self,
        store: Store,
        kind: JobKind,
        request: LearningRequest,
        blueprints: list[Blueprint],
        idempotency_key: str | None,
    ) -> None:
        self._store, self._kind, self._request, self._key = store, kind, request, idempotency_key
        self._adapts = any(blueprint.members is None for blueprint in blueprints)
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
