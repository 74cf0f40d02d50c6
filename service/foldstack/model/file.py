"""The .foldstack file, in which a model travels without its training table."""

from typing import IO

import numpy as np

from foldstack.data.columns import IGNORED, KINDS
from foldstack.errors import DamagedArtifact, InvalidInput, NewerFile, NewerFormat, quoted
from foldstack.model.archive import Archive, damaged, past_the_limit, write_archive
from foldstack.model.canary import Canary
from foldstack.model.consistency import (
    Inconsistent,
    check_description,
    checked_graphs,
    checked_history,
    checked_sample,
)
from foldstack.model.export import anonymised
from foldstack.model.predictor import Predictor
from foldstack.model.specification import Specification
from foldstack.model.trained import Trained
from foldstack.model.upgrade import arrays, documents
from foldstack.runtime.checks import InvalidGraph
from foldstack.schemas.base import Document, T, validated
from foldstack.schemas.reports import Report
from foldstack.schemas.warnings import EXPORTED, having
from foldstack.settings import Limits

SUFFIX = ".foldstack"

_OF_ITS_STORE: Document = {"dataset_ids": [], "added_dataset_ids": [], "from_model": None}


def write_model_file(
    file: IO[bytes], trained: Trained, include_training_rows: bool = False
) -> None:
    trained = trained if include_training_rows else anonymised(trained)
    predictor = trained.predictor
    spec = predictor.spec.model_copy(update=_OF_ITS_STORE)
    spec.related = spec.related and spec.related.with_datasets({})
    report, spec.warnings = trained.report.model_copy(deep=True), having(EXPORTED, spec.warnings)
    for each in report.with_its_targets():
        each.file_name, each.warnings = None, having(EXPORTED, each.warnings)
    shapes = {"model": spec, "report": report, "canary": predictor.invented_canary()}
    content: Document = {name: shape.model_dump(mode="json") for name, shape in shapes.items()}
    content["stack"] = predictor.stack.graphs.plain()
    content["sample"] = predictor.sample and predictor.sample.plain()
    if predictor.history:
        content["history"] = predictor.history.plain()
    write_archive(file, documents.STAMP | content)


def read_model_file(file: IO[bytes], limits: Limits) -> Trained:
    """Check the whole file before any kernel runs, and then test the model on its canary rows."""
    archive = Archive(file, limits)
    try:
        with np.errstate(all="ignore"):  # Absurd arrays overflow, and then fail a check.
            return _checked(archive, archive.document(), limits)
    except NewerFormat as error:
        raise NewerFile(str(error)) from None
    except (Inconsistent, InvalidGraph, DamagedArtifact) as error:
        raise damaged(str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise damaged("a part of it is missing or malformed") from None


def _checked(archive: Archive, content: Document, limits: Limits) -> Trained:
    is_current = documents.is_current(content)
    spec = _parsed(Specification, documents.specification(content["model"]) | _OF_ITS_STORE)
    report = _parsed(Report, documents.report(content["report"]))
    if kinds := {column.kind for column in spec.all_columns} - {*KINDS, IGNORED}:
        raise NewerFormat.of(f"The kind of column {quoted(min(kinds))}")
    spec.related = spec.related and spec.related.with_datasets({})
    check_description(spec, report, limits)
    stack, sample = (archive.with_arrays(content.get(part)) for part in ("stack", "sample"))
    canary = content["canary"]
    if not is_current:
        stack, canary, sample = arrays.upgraded(spec, stack, canary, sample)
    canary = _parsed(Canary, canary)
    graphs = checked_graphs(stack, spec, canary)
    if graphs.bytes_in_memory() > (room := 2 * limits.max_model_bytes):
        raise past_the_limit("holds a model that would fill more than twice", room // 2)
    predictor = Predictor(spec, graphs, canary)
    predictor.check()
    predictor.sample = None if sample is None else checked_sample(sample, predictor)
    if history := content.get("history"):
        predictor.history = checked_history(archive.with_arrays(history), spec)
    return Trained(predictor, report)


def _parsed(shape: type[T], document: Document) -> T:
    try:
        return validated(shape, document)
    except InvalidInput as error:
        raise damaged(str(error)[:300]) from None
