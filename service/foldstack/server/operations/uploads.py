"""Keeping a file for the web page's forms, and previewing a table."""

from contextlib import ExitStack
from dataclasses import replace

from foldstack.data.readers.workbook import sheet_names
from foldstack.errors import InvalidInput
from foldstack.schemas.base import Document
from foldstack.schemas.datasets import Upload
from foldstack.schemas.jobs import TrainRequest
from foldstack.schemas.previews import Preview
from foldstack.server.operations.datasets import open_data, open_dataset, open_related, sent_tables
from foldstack.server.store import Store
from foldstack.server.store.disk import reporting_disk_faults
from foldstack.training.preview import preview
from foldstack.training.train import joined_tables


def keep(store: Store, upload: Upload, model_name: str | None) -> Document:
    id_ = store.uploads.add(upload.file, model_name)
    upload.file.seek(0)
    return {"id": id_, "name": upload.name, "sheets": sheet_names(upload.file, store.settings)}


def preview_table(store: Store, request: TrainRequest, upload: Upload | None) -> Preview:
    if request.from_model:
        message = "A new version keeps the columns of its parent, so there is nothing to preview."
        raise InvalidInput.at("/from_model", message)
    with reporting_disk_faults(), ExitStack() as opened:
        tables = [opened.enter_context(open_dataset(store, id_)) for id_ in request.dataset_ids]
        sources = request.dataset_id, request.rows, upload and replace(upload, related={})
        if sources != (None, None, None) or not tables:
            tables.append(opened.enter_context(open_data(store, *sources)))
        table = opened.enter_context(joined_tables(request, tables, store.settings, None))
        related = open_related(store, sent_tables(request, upload))
        related = {name: opened.enter_context(own) for name, own in related.items()}
        return preview(request, table, related, store.settings)
