"""Labelling the rows in the prediction log."""

from datetime import UTC, datetime
from itertools import compress
from typing import Any

from foldstack.data.cells import Cells
from foldstack.data.columns.datetime import Datetime
from foldstack.data.names import find_column, match_names
from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput, listed
from foldstack.evaluation.dataset.reading import with_the_target_as_in_training
from foldstack.model.specification import Specification
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Upload
from foldstack.schemas.monitoring import LabelCounts, LabelsForm, LabelsRequest, repeat_warnings
from foldstack.server.operations.actuals import actuals
from foldstack.server.operations.datasets import open_upload
from foldstack.server.operations.keys import keys_in
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.server.store.labels import Labelling
from foldstack.server.store.matching import Label

_LONGEST_LABEL = 1000


def add_labels(
    store: Store,
    recorder: Recorder,
    models: ModelCache,
    name: str,
    sent: LabelsRequest | tuple[LabelsForm, Upload],
    arrived: float,
) -> LabelCounts:
    model = store.registry.specification(name)
    if model.is_forecasting:
        recorder.log.flush()
        items, unknown, warnings = actuals(
            store, name, models.get(model.id).predictor.forecaster, sent
        )
        return _counts(name, store.labels.add(name, items, arrived), unknown, warnings)
    if isinstance(sent, LabelsRequest):
        if sent.rows:
            message = (
                f"{model.id} does not forecast, so its labels need IDs. Set `ids` and `labels`."
            )
            raise InvalidInput.at("/rows", message)
        at, warnings = round(sent.at.timestamp(), 3) if sent.at else None, list[Notice]()
        keys: list[Any] = [(id_, at) for id_ in sent.ids]
        texts, dates = [cell_text(label).strip() for label in sent.labels], None
    else:
        keys, texts, warnings, dates = _from_file(store, model, *sent)
    if any(len(text) > _LONGEST_LABEL or "\0" in text for text in texts):
        raise InvalidInput(f"A label must be plain text of at most {_LONGEST_LABEL} characters.")
    labels = {}
    if texts:
        targets, usable, of_labels = model.task().encode(model.target.name, Cells.of(texts))
        warnings += of_labels + repeat_warnings(compress(keys, usable))
        if classes := model.target.class_names:  # Another spelling must not become a class.
            texts = [classes[max(code, 0)] for code in targets.tolist()]
        labels = dict(compress(zip(keys, texts, strict=True), usable))
    recorder.log.flush()  # Or a label could land on an earlier row than the one that waits.
    items = [Label._make((*key, text)) for key, text in labels.items()]
    found = store.labels.add(name, items, arrived, dates)
    other_time = store.labels.logged_at(name, found.waiting) if found.waiting else None
    return _counts(name, found, len(found.waiting), warnings, other_time)


def _counts(
    name: str,
    found: Labelling,
    unknown: int,
    warnings: list[Notice],
    other_time: float | None = None,
) -> LabelCounts:
    return LabelCounts(
        matched=found.matched,
        unknown=unknown,
        replaced=found.replaced,
        model_ids=[f"{name}:{version}" for version in sorted(found.versions)],
        warnings=warnings + _warnings(found, other_time),
    )


def _warnings(found: Labelling, other_time: float | None) -> list[Notice]:
    warnings = []
    if found.waiting:
        message = f"The prediction log has no row for {listed(found.waiting, 3)}"
        if other_time is None:
            message += ". It holds only rows that were predicted with an ID, and old rows expire."
        else:
            day = datetime.fromtimestamp(other_time, UTC).date()
            message += (
                f" at the given time. Some of these IDs were scored at other times, last on {day}. "
                "If those are the predictions that you mean, set `at` to that date."
            )
        message += " These labels are kept in case their predictions are still to come."
        warnings.append(Notice(code="unknown_ids", message=message, count=len(found.waiting)))
    if found.evicted:
        message = (
            f"The prediction log is full, so the oldest {found.evicted:,} labelled rows were "
            "deleted. Collect labelled rows into a data set sooner. Or raise "
            "`FOLDSTACK_REMEMBER_MB`."
        )
        warnings.append(Notice(code="log_full", message=message, count=found.evicted))
    return warnings


def _from_file(
    store: Store, model: Specification, form: LabelsForm, upload: Upload
) -> tuple[list[Any], list[str], list[Notice], str | None]:
    """Return the keys, the labels, the warnings, and any column of dates that was not used."""
    with open_upload(store, upload) as table:
        usual = match_names([model.target.name, "label", "id"], table.names)
        asked = (
            form.label_column
            or usual.get(model.target.name)
            or usual.get("label")
            or model.target.name
        )
        label = find_column(asked, table.names, "label_column")
        at_column = form.at_column and find_column(form.at_column, table.names, "at_column")
        others = [column for column in table.names if column not in (label, at_column)]
        id_column = form.id_column or (others[0] if len(others) == 1 else usual.get("id"))
        if id_column is None:
            message = f"It is unclear which column has the IDs: {listed(others)}. Set `id_column`."
            raise InvalidInput.at("/id_column", message)
        id_column = find_column(id_column, others, "id_column")
        keys = list(keys_in(table, id_column, at_column, form.at))
        view = with_the_target_as_in_training(table, model.task())
        cells = view.cells(label)
        warnings = [each for each in view.warnings if each.column in (None, label)]
        unused = [] if at_column or form.at else [each for each in others if each != id_column]
        dates = next((each for each in unused if Datetime.recognises(table.cells(each))), None)
        return keys, cells.distinct.take(cells.index).to_pylist(), warnings, dates
