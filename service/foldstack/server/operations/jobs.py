"""Running a job: from its stored request and data sets to what it publishes."""

from contextlib import ExitStack
from dataclasses import replace

from foldstack.errors import Misconfigured, StorageRefused
from foldstack.evaluation.versions import as_version
from foldstack.model.lineage import Lineage
from foldstack.model.trained import Trained
from foldstack.schemas.jobs import CompareRequest, TrainRequest
from foldstack.schemas.warnings import QUIET, lacking
from foldstack.server.operations.collected import (
    errors_without_cells,
    report_without_cells,
    without_cells,
)
from foldstack.server.operations.datasets import open_dataset
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.server.store.history import Cause
from foldstack.server.store.leases import Lease
from foldstack.server.store.model_folder import load_predictor, publishing, read_out_of_fold
from foldstack.training.comparison import compare
from foldstack.training.context import Context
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
    request = TrainRequest.model_validate_json(lease.request)
    ids, parent = Lineage[str](), None
    if request.from_model:
        _, folder = store.registry.locate(request.from_model)
        predictor, _ = load_predictor(folder)
        own, added = predictor.spec.dataset_ids, predictor.spec.added_dataset_ids
        ids = Lineage(store.datasets.existing(own), store.datasets.existing(added))
        erased = [store.datasets.get(id_)[0].erased_at for id_ in ids.own + ids.added]
        has_lost_rows = any(at > predictor.spec.created_at for at in erased if at)
        if has_lost_rows or len(erased) < len(own + added):
            request.refit = True  # Its members have learnt from rows that are gone.
        parent = Trained(
            predictor, store.reports.get(predictor.spec.report_id), read_out_of_fold(folder)
        )
    ids = ids.with_new([*request.dataset_ids, *filter(None, [request.dataset_id])], request.refit)
    used = [store.datasets.get(id_)[0] for id_ in ids.own + ids.added]
    with errors_without_cells(used), ExitStack() as opened:
        tables = ids.map(lambda id_: opened.enter_context(open_dataset(store, id_)))
        trained = train(request, tables, context.part(0, _SHARE_BEFORE_SAVING), parent)

    context.progress(_SHARE_BEFORE_SAVING, "saving the model")
    name = trained.predictor.spec.name
    version = store.registry.reserve_version(name, lease)
    trained = as_version(trained, name, version, dataset_ids=ids.own, added_dataset_ids=ids.added)
    model = trained.predictor.spec
    trained.report.file_name = used[-1].file_name
    if any(dataset.collected_from for dataset in used):
        model.warnings = without_cells(model.warnings)
        trained = replace(trained, report=report_without_cells(trained.report))
    with publishing(
        store, trained, Cause(lease.submitted_by, request.description), lease.token
    ) as connection:
        store.leases.succeed(connection, lease, model.report_id, model.id, model.warnings)


def _compare(store: Store, lease: Lease, context: Context) -> None:
    request = CompareRequest.model_validate_json(lease.request)
    dataset, _ = store.datasets.get(lease.dataset_id)
    with errors_without_cells([dataset]), open_dataset(store, dataset.id) as table:
        report = compare(request, table, context)
    report = report_without_cells(report) if dataset.collected_from else report
    report.file_name = dataset.file_name
    warnings = lacking(QUIET, report.warnings)
    with store.reports.adding(report, lease.token) as connection:
        store.leases.succeed(connection, lease, report.id, None, warnings)
