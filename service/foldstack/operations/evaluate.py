"""Scoring stored models on labelled rows, and keeping the report."""

from foldstack.contracts.datasets import Upload
from foldstack.contracts.reports import EvaluateRequest, Report
from foldstack.evaluation.evaluate import evaluate
from foldstack.operations.datasets import open_data
from foldstack.operations.model_folder import read_fingerprints
from foldstack.operations.serving import ModelCache
from foldstack.store import Store


def evaluate_models(
    store: Store, cache: ModelCache, request: EvaluateRequest, upload: Upload | None
) -> Report:
    models = {each.predictor.model.id: each for each in map(cache.get, request.models)}
    predictors = {each.predictor: read_fingerprints(each.folder) for each in models.values()}
    with open_data(store, request.dataset_id, request.rows, upload) as table:
        report = evaluate(predictors, table, store.settings, cache.threads, request.by)
    dataset = store.datasets.get(request.dataset_id)[0] if request.dataset_id else None
    report.file_name = dataset.file_name if dataset else upload.name if upload else None
    with store.reports.adding(report):
        return report
