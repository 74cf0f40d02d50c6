"""Labelling the rows in the prediction log."""

from collections.abc import Iterator
from itertools import compress

from foldstack.data.arrow_types import as_text
from foldstack.data.cells import Cells
from foldstack.data.names import find_column, match_names
from foldstack.data.parsing.values import cell_text
from foldstack.data.table import Table
from foldstack.errors import InvalidInput, listed, quoted
from foldstack.evaluation.dataset.reading import with_the_target_as_in_training
from foldstack.model.specification import Specification
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Upload
from foldstack.schemas.monitoring import (
    ID_RULE,
    LabelCounts,
    LabelsForm,
    LabelsRequest,
    as_id,
    repeat_warnings,
)
from foldstack.server.operations.datasets import open_upload
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store

_LONGEST_LABEL = 1000


def ids_in(table: Table, column: str) -> Iterator[str]:
    """Yield a column's IDs as they were written, even those that look like numbers."""
    cells = (
        cell for batch in table.raw_batches() for cell in as_text(batch.column(column)).to_pylist()
    )
    for row, cell in enumerate(cells, 1):
        if (id_ := as_id(cell)) is None:
            message = (
                f"Row {row} has {quoted(cell)} in {quoted(column)}, and an ID must be {ID_RULE}."
            )
            raise InvalidInput.at("/id_column", message)
        yield id_


def add_labels(
    store: Store, recorder: Recorder, name: str, sent: LabelsRequest | tuple[LabelsForm, Upload]
) -> LabelCounts:
    model = store.registry.specification(name)
    if isinstance(sent, LabelsRequest):
        ids, warnings = sent.ids, list[Notice]()
        texts = [cell_text(label).strip() for label in sent.labels]
    else:
        ids, texts, warnings = _from_file(store, model, *sent)
    if any(len(text) > _LONGEST_LABEL or "\0" in text for text in texts):
        raise InvalidInput(f"A label must be plain text of at most {_LONGEST_LABEL} characters.")
    labels = {}
    if texts:
        _, usable, of_labels = model.task().encode(model.target.name, Cells.of(texts))
        warnings += of_labels + repeat_warnings(compress(ids, usable))
        labels = dict(compress(zip(ids, texts, strict=True), usable))
    recorder.save()
    found = store.prediction_log.label(name, labels)
    if len(found) < len(labels):
        recorder.wait_for_the_others()
        found |= store.prediction_log.label(
            name, {k: v for k, v in labels.items() if k not in found}
        )
    if unknown := [id_ for id_ in labels if id_ not in found]:
        message = (
            f"No row is logged for {listed(unknown, 3)}. A row is logged only if it was "
            "predicted with an ID, and only for a time."
        )
        warnings.append(Notice(code="unknown_ids", message=message, count=len(unknown)))
    return LabelCounts(
        matched=len(found), unknown=len(unknown), replaced=sum(found.values()), warnings=warnings
    )


def _from_file(
    store: Store, model: Specification, form: LabelsForm, upload: Upload
) -> tuple[list[str], list[str], list[Notice]]:
    with open_upload(store, upload) as table:
        usual = match_names([model.target.name, "label", "id"], table.names)
        asked = (
            form.label_column
            or usual.get(model.target.name)
            or usual.get("label")
            or model.target.name
        )
        label = find_column(asked, table.names, "label_column")
        others = [column for column in table.names if column != label]
        id_column = form.id_column or (others[0] if len(others) == 1 else usual.get("id"))
        if id_column is None:
            message = f"Say in `id_column` which column has the IDs: {listed(others)}."
            raise InvalidInput.at("/id_column", message)
        ids = list(ids_in(table, find_column(id_column, others, "id_column")))
        view = with_the_target_as_in_training(table, model.task())
        cells = view.cells(label)
        warnings = [each for each in view.warnings if each.column in (None, label)]
        return ids, cells.distinct.take(cells.index).to_pylist(), warnings
