"""The .foldstack file, in which a model travels without its training table."""

from typing import IO, Any

import numpy as np

from foldstack.data.columns import KINDS
from foldstack.data.parsing.values import RULES_VERSION
from foldstack.errors import DamagedArtifact, InvalidInput, NewerFile, NewerFormat, quoted
from foldstack.model.archive import Archive, damaged, write_archive
from foldstack.model.canary import Canary, invented_rows
from foldstack.model.consistency import (
    Inconsistent,
    check_description,
    checked_graphs,
    checked_sample,
)
from foldstack.model.predictor import FORMAT_VERSION, Predictor
from foldstack.model.trained import Trained
from foldstack.runtime.checks import InvalidGraph
from foldstack.schemas.base import Document, Notice, Shape, T, validated
from foldstack.schemas.models import Model
from foldstack.schemas.reports import Report
from foldstack.settings import Limits
from foldstack.tasks.decisions import DECISIONS

SUFFIX = ".foldstack"
# Other warnings may quote cells of the training table, and so stay behind.
_WARNINGS_THAT_TRAVEL = frozenset(
    {"ignored_column", "possible_leak", "rare_class", "marker_as_class", "unlabelled_rows"}
    | {"member_dropped", "no_lightgbm", "undefined_metric", "class_too_small", "repeated_rows"}
    | {"decision_not_met", "weights_by_resampling", "zero_weight", "cut_short"}
    | {"amount_as_classes", "coverage_too_high"}
)
_OF_ITS_STORE: Document = {
    "aliases": [],
    "dataset_id": "",
    "dataset_ids": [],
    "added_dataset_ids": [],
    "from_model": None,
}


class _Versions(Shape):
    format_version: int
    rules_version: int


class _Content(_Versions):
    model: Model
    report: Report
    canary: Canary
    stack: Any
    sample: Any = None


def write_model_file(file: IO[bytes], trained: Trained) -> None:
    predictor, model, report = trained.predictor, trained.predictor.model, trained.report
    rows = invented_rows(predictor.encoder, model.example_row)
    content = _Content(
        format_version=FORMAT_VERSION,
        rules_version=RULES_VERSION,
        model=model.model_copy(update=_OF_ITS_STORE | _travelling(model.warnings)),
        report=report.model_copy(update=_travelling(report.warnings) | {"file_name": None}),
        canary=Canary.of(rows, predictor.stack.score(rows).outputs),
        stack=None,
    )
    arrays = {"stack": predictor.stack.graphs.plain()}
    arrays |= {"sample": vars(predictor.sample)} if predictor.sample else {}
    write_archive(file, content.model_dump(mode="json") | arrays)


def read_model_file(file: IO[bytes], limits: Limits) -> Trained:
    """Everything is checked before a kernel runs, and then the model must give its canary."""
    archive = Archive(file, limits)
    document = archive.document()
    versions = _parsed(_Versions, document)
    if versions.format_version > FORMAT_VERSION or versions.rules_version > RULES_VERSION:
        raise _newer(f"has format {min(versions.format_version, 9999)}")
    content = _parsed(_Content, document)
    model = content.model.model_copy(update=_OF_ITS_STORE)
    if model.task not in DECISIONS:
        raise _newer(f"has the task {quoted(model.task)}")
    if kinds := {column.holds for column in model.all_columns if column.holds} - KINDS.keys():
        raise _newer(f"has columns of the kind {quoted(min(kinds))}")
    try:
        check_description(model, content.report, limits)
        graphs = checked_graphs(archive.with_arrays(content.stack), model, content.canary)
        with np.errstate(all="ignore"):  # Absurd arrays overflow, and then fail the check.
            predictor = Predictor(model, graphs, content.canary)
            predictor.check()
        if content.sample is not None:
            predictor.sample = checked_sample(archive.with_arrays(content.sample), predictor)
    except NewerFormat as error:
        raise NewerFile(str(error)) from None
    except (Inconsistent, InvalidGraph, DamagedArtifact) as error:
        raise damaged(str(error)) from None
    return Trained(predictor, content.report)


def _travelling(warnings: list[Notice]) -> Document:
    return {"warnings": [each for each in warnings if each.code in _WARNINGS_THAT_TRAVEL]}


def _parsed(shape: type[T], document: Document) -> T:
    try:
        return validated(shape, document)
    except InvalidInput as error:
        raise damaged(str(error)[:300]) from None


def _newer(what: str) -> NewerFile:
    return NewerFile(f"The model file {what}, which came with a newer release. Upgrade Foldstack.")
