"""Moving a model out of the store, and into it, as a .foldstack file."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import IO

from foldstack.errors import Conflict, quoted
from foldstack.model.file import read_model_file, write_model_file
from foldstack.model.trained import Trained
from foldstack.schemas.base import Notice
from foldstack.schemas.models import Model
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.serving.samples import ensure_sample
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.server.store.history import Cause
from foldstack.server.store.model_folder import publishing
from foldstack.settings import MEBIBYTE


def export_model(store: Store, loaded: LoadedModel) -> tuple[Iterator[bytes], int]:
    """The file's content and its size. It is written whole first, so that no error comes late."""
    predictor = loaded.predictor
    with suppress(Conflict):
        ensure_sample(store, loaded)
    report = store.reports.get(predictor.model.report_id)
    with ExitStack() as on_error, reporting_disk_faults():
        file = on_error.enter_context(tempfile.TemporaryFile())
        write_model_file(file, Trained(predictor, report))
        size = file.tell()
        file.seek(0)
        on_error.pop_all()

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(lambda: file.read(MEBIBYTE), b"")

    return chunks(), size


def import_model(store: Store, file: IO[bytes], name: str | None, cause: Cause) -> Model:
    """The next version under the name, which by default is the one in the file."""
    trained = read_model_file(file, store.settings)
    name = name or trained.predictor.model.name
    warnings = trained.predictor.model.warnings + _successor_warnings(
        store, name, trained.predictor.model
    )
    trained = trained.as_version(name, store.registry.reserve_version(name), warnings=warnings)
    with publishing(store, trained, cause):
        return trained.predictor.model


def _successor_warnings(store: Store, name: str, model: Model) -> list[Notice]:
    """The name in a file is easily one that another model has here."""
    return [
        Notice(
            code="other_target",
            message=f"{newest.id} predicts {quoted(newest.target)} and this version predicts "
            f"{quoted(model.target)}. If that is a mistake, delete it and import it with a `name`.",
        )
        for newest in store.registry.page(name, 1, None).items
        if newest.target != model.target
    ]
