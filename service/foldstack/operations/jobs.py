"""Running a job: from its stored request and data sets to what it publishes."""

from contextlib import ExitStack

from foldstack.contracts.jobs import CompareRequest, TrainRequest
from foldstack.operations.datasets import open_dataset
from foldstack.operations.model_folder import load_predictor, publishing, read_out_of_fold
from foldstack.store import Store
from foldstack.store.leases import Lease
from foldstack.training.comparison import compare
from foldstack.training.context import Context
from foldstack.training.restacking import Parent
from foldstack.training.train import train

_SHARE_BEFORE_SAVING = 0.96


def run_training(store: Store, lease: Lease, context: Context) -> None:
    request = TrainRequest.model_validate_json(lease.request)
    dataset_ids, parent = [request.dataset_id] if request.dataset_id else [], None
    with ExitStack() as tables:
        table = tables.enter_context(open_dataset(store, dataset_ids[0])) if dataset_ids else None
        if request.from_model:
            model_id, folder = store.registry.locate(request.from_model)
            predictor, _ = load_predictor(model_id, folder)
            earlier = [predictor.model.dataset_id, *predictor.model.added_dataset_ids]
            opened = [tables.enter_context(open_dataset(store, id_)) for id_ in earlier]
            parent = Parent(predictor, read_out_of_fold(folder), opened)
            dataset_ids = earlier + dataset_ids
        trained = train(request, table, context.part(0, _SHARE_BEFORE_SAVING), parent)

    context.progress(_SHARE_BEFORE_SAVING, "saving the model")
    name = trained.predictor.model.name
    version = store.registry.reserve_version(name, lease)
    trained = trained.as_version(
        name, version, dataset_id=dataset_ids[0], added_dataset_ids=dataset_ids[1:]
    )
    model = trained.predictor.model
    with publishing(store, trained, lease.token) as connection:
        store.leases.succeed(connection, lease, model.report_id, model.id, model.warnings)


def run_comparison(store: Store, lease: Lease, context: Context) -> None:
    request = CompareRequest.model_validate_json(lease.request)
    with open_dataset(store, lease.dataset_id) as table:
        report = compare(request, table, context)
    warnings = [each for each in report.warnings if each.code != "undefined_metric"]
    with store.reports.adding(report, lease.token) as connection:
        store.leases.succeed(connection, lease, report.id, None, warnings)
