"""Moving a model out of the store and into it."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from foldstack.data.writing import file_chunks
from foldstack.errors import quoted
from foldstack.evaluation.card import render
from foldstack.evaluation.versions import as_version
from foldstack.model.file import read_model_file, write_model_file
from foldstack.model.out_of_fold import backtest_batches, out_of_fold_batches
from foldstack.model.specification import Specification
from foldstack.model.trained import Trained
from foldstack.schemas.base import Notice
from foldstack.schemas.models import Model
from foldstack.server.operations.datasets import closing_after
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.server.store.history import Cause
from foldstack.server.store.model_folder import publishing, read_out_of_fold
from foldstack.settings import MEBIBYTE


def export_model(
    store: Store, loaded: LoadedModel, include_training_rows: bool
) -> tuple[Iterator[bytes], int]:
    """Return the file's chunks and size. It is written whole first, so no error comes mid-reply."""
    predictor = loaded.predictor
    report = store.reports.get(predictor.spec.report_id)
    with ExitStack() as on_error, reporting_disk_faults():
        file = on_error.enter_context(tempfile.TemporaryFile())
        write_model_file(file, Trained(predictor, report), include_training_rows)
        size = file.tell()
        file.seek(0)
        on_error.pop_all()
    return closing_after(iter(lambda: file.read(MEBIBYTE), b""), file), size


def card(store: Store, loaded: LoadedModel) -> str:
    spec = loaded.predictor.spec
    aliases, history = (
        store.registry.get(spec.id).aliases,
        store.history.of_version(spec.name, spec.version),
    )
    return render(loaded.predictor, store.reports.get(spec.report_id), aliases, history)


def import_model(store: Store, file: IO[bytes], name: str | None, cause: Cause) -> Model:
    """Store the file as the next version under `name`, which defaults to the name in the file."""
    trained = read_model_file(file, store.settings)
    spec = trained.predictor.spec
    name = name or spec.name
    warnings = spec.warnings + _successor_warnings(store, name, spec)
    trained = as_version(trained, name, store.registry.reserve_version(name), warnings=warnings)
    spec, published = trained.predictor.spec, publishing(store, trained, cause)
    del trained  # Publishing frees it before it loads the stored copy.
    with published:
        return spec.describe()


def _successor_warnings(store: Store, name: str, model: Specification) -> list[Notice]:
    """Warn if the newest version has another target, since unrelated models may share a name."""
    return [
        Notice(
            code="other_target",
            message=f"{newest.id} predicts {quoted(newest.target)} and this version predicts "
            f"{quoted(model.target.name)}. If that is a mistake, delete this version. "
            "Then import it again with another `name`.",
        )
        for newest in store.registry.page(name, 1, None).items
        if newest.target != model.target.name
    ]


def out_of_fold_csv(loaded: LoadedModel) -> Iterator[bytes]:
    spec = loaded.predictor.spec
    if loaded.predictor.history:
        return file_chunks(backtest_batches(loaded.predictor), "csv")
    return file_chunks(
        out_of_fold_batches(spec.id, spec.target, read_out_of_fold(loaded.folder)), "csv"
    )
