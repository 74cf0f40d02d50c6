"""Scoring stored models on labelled rows, and keeping the report."""

from foldstack.evaluation.evaluate import evaluate
from foldstack.evaluation.page import render
from foldstack.schemas.datasets import Upload
from foldstack.schemas.reports import EvaluateRequest, Report
from foldstack.server.operations.blanking import report_without_cells
from foldstack.server.operations.datasets import open_data, open_related
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.store import Store
from foldstack.server.store.model_folder import read_fingerprints


def evaluate_models(
    store: Store, cache: ModelCache, request: EvaluateRequest, upload: Upload | None
) -> Report:
    models = {each.predictor.id: each for each in map(cache.get, request.models)}
    predictors = {each.predictor: read_fingerprints(each.folder) for each in models.values()}
    with open_data(store, request.dataset_id, request.rows, upload) as table:
        table.related |= open_related(store, request.related_ids)
        dataset = store.datasets.get(request.dataset_id)[0] if request.dataset_id else None
        is_logged = bool(dataset and dataset.collected_from)
        options = request.by, request.protected, is_logged, request.metric
        report = evaluate(predictors, table, store.settings, cache.threads, *options)
    report.file_name = dataset.file_name if dataset else upload.name if upload else None
    if is_logged:
        report = report_without_cells(report)
    with store.reports.adding(report):
        return report


def report_page(store: Store, report_id: str) -> str:
    return render(store.reports.get(report_id))
