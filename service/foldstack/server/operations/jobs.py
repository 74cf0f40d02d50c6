"""Running a job: from its stored request and data sets to what it publishes."""

import time
from contextlib import ExitStack
from dataclasses import replace

from foldstack.data.table import Table
from foldstack.errors import Misconfigured, StorageRefused
from foldstack.evaluation.versions import as_version
from foldstack.model.lineage import Lineage
from foldstack.model.trained import Trained
from foldstack.schemas.jobs import CompareRequest, RetrainRequest, TrainRequest
from foldstack.schemas.warnings import QUIET, lacking
from foldstack.server.operations import entering
from foldstack.server.operations.blanking import (
    errors_without_cells,
    report_without_cells,
    without_cells,
)
from foldstack.server.operations.collected import each_case_once, only
from foldstack.server.operations.datasets import (
    open_dataset,
    open_related,
    related_ids,
    sent_tables,
)
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.server.store.history import Cause
from foldstack.server.store.leases import Lease
from foldstack.server.store.model_folder import load_predictor, publishing, read_out_of_fold
from foldstack.training.comparison import compare
from foldstack.training.context import Context
from foldstack.training.publishing import DEFAULT_NAME
from foldstack.training.train import train

_SHARE_BEFORE_SAVING = 0.96


def run(store: Store, lease: Lease, context: Context) -> None:
    try:
        with reporting_disk_faults():
            (_train if lease.kind == "train" else _compare)(store, lease, context)
    except StorageRefused as error:
        # A job waits out an outage, but after a refusal it would only train again and again.
        raise Misconfigured(str(error)) from error


def _train(store: Store, lease: Lease, context: Context) -> None:
    request = RetrainRequest.model_validate_json(lease.request)
    ids, parent = _parent(store, request)
    ids = ids.with_new([*request.dataset_ids, *filter(None, [request.dataset_id])], request.refit)
    kept = each_case_once(store, ids.own) | each_case_once(store, ids.added)
    ids = ids.without({id_ for id_, rows in kept.items() if not rows.any()})
    used = [store.datasets.get(id_)[0] for id_ in ids.own + ids.added]
    name, cause = request.name or DEFAULT_NAME, Cause(lease.submitted_by, request.description)

    def opened(id_: str) -> Table:
        table = closed.enter_context(open_dataset(store, id_))
        return closed.enter_context(only(table, kept[id_])) if id_ in kept else table

    related_sets = related_ids(store, parent.predictor.spec if parent else None, request)
    with errors_without_cells(used), ExitStack() as closed:
        related = {key: list(map(opened, own)) for key, own in related_sets.items()}
        verdict, start = None, 0.0
        if request.alias and parent:
            start = _SHARE_BEFORE_SAVING / 2
            own, part = ids.map(opened).own, context.part(0, start)
            verdict = entering.trial(store, request, own, part, parent, related)
            context = replace(context, started=time.monotonic())
        rest = context.part(start, _SHARE_BEFORE_SAVING)
        trained = train(request, ids.map(opened), rest, parent, related=related)

    context.progress(_SHARE_BEFORE_SAVING, "saving the model")
    version = store.registry.reserve_version(name, lease)
    trained = as_version(trained, name, version, dataset_ids=ids.own, added_dataset_ids=ids.added)
    model = trained.predictor.spec
    model.related = model.related and model.related.with_datasets(related_sets)
    trained.report.file_name = used[-1].file_name
    if any(dataset.collected_from for dataset in used):
        model.warnings = without_cells(model.warnings)
        trained = replace(trained, report=report_without_cells(trained.report))
    with publishing(store, trained, cause, lease) as connection:
        warnings = model.warnings
        if verdict:
            entered = entering.enter(connection, request, model, replace(cause, reason=verdict))
            warnings = [entered, *warnings]
        store.leases.succeed(connection, lease, model.report_id, model.id, warnings)


def _parent(store: Store, request: TrainRequest) -> tuple[Lineage[str], Trained | None]:
    """Return what is left of the parent's data sets. If they have lost rows, ask for a refit."""
    if not request.from_model:
        return Lineage(), None
    _, folder = store.registry.locate(request.from_model)
    predictor, _ = load_predictor(folder)
    spec, existing = predictor.spec, store.datasets.existing
    ids = Lineage(existing(spec.dataset_ids), existing(spec.added_dataset_ids))
    left = [store.datasets.get(id_)[0] for id_ in ids.own + ids.added]
    # An earlier release learnt twice from the rows that two of its data sets shared.
    repeats = sum((~rows).sum() for rows in each_case_once(store, ids.own).values())
    if (
        len(left) < len(spec.dataset_ids + spec.added_dataset_ids)
        or any(each.erased_at > spec.created_at for each in left if each.erased_at)
        or (repeats and spec.row_count > sum(each.row_count for each in left) - repeats)
    ):
        request.refit = True
    return ids, Trained(predictor, store.reports.get(spec.report_id), read_out_of_fold(folder))


def _compare(store: Store, lease: Lease, context: Context) -> None:
    request = CompareRequest.model_validate_json(lease.request)
    dataset, _ = store.datasets.get(lease.dataset_id)
    with errors_without_cells([dataset]), open_dataset(store, dataset.id) as table:
        table.related = open_related(store, sent_tables(request, None))
        report = compare(request, table, context)
    report = report_without_cells(report) if dataset.collected_from else report
    report.file_name = dataset.file_name
    warnings = lacking(QUIET, report.warnings)
    with store.reports.adding(report, lease.token) as connection:
        store.leases.succeed(connection, lease, report.id, None, warnings)
