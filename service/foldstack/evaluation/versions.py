"""Giving a trained model, and the report on it, another ID."""

from dataclasses import replace

from foldstack.evaluation.outlook import summarise_training
from foldstack.model.predictor import Predictor
from foldstack.model.trained import Trained
from foldstack.schemas.base import new_id
from foldstack.schemas.reports import Report


def as_version(trained: Trained, name: str, version: int, **fields: object) -> Trained:
    """Rename a model and its report. Any `fields` are further changes to its specification."""
    old, report = trained.predictor.spec, trained.report.model_copy(deep=True)
    spec = old.model_copy(update={"name": name, "version": version, "report_id": new_id()} | fields)
    for each in report.with_its_targets():
        _rename(each, old.id, spec.id)
        each.id = spec.report_id
    summarise_training(report, spec)
    own = trained.predictor
    predictor = Predictor(spec, own.stack.graphs, own.canary, own.sample, own.history)
    return replace(trained, predictor=predictor, report=report)


def _rename(report: Report, old: str, new: str) -> None:
    ids = {entry.id: new + entry.id.removeprefix(old) for entry in report.entries}
    for entry in report.entries:
        entry.id, entry.model_id = ids[entry.id], new
        entry.name = new if entry.kind == "stack" else entry.name
    for comparison in report.comparisons:
        comparison.a, comparison.b = ids[comparison.a], ids[comparison.b]
    for compared in report.fairness:
        compared.model_id = new
    report.model_ids = [new]
