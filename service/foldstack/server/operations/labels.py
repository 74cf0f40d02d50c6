"""Labelling the rows in the prediction log."""

from collections.abc import Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import compress
from typing import Any

from foldstack.data.cells import Cells
from foldstack.data.columns.datetime import Datetime
from foldstack.data.names import find_column, match_names
from foldstack.data.parsing.values import cell_text
from foldstack.errors import InvalidInput, listed, quoted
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
from foldstack.tasks.multilabel.predicting import TagsTarget
from foldstack.tasks.target import Target

_LONGEST_LABEL, _LIKENESS_OF_A_TYPO = 1000, 0.8
Columns = dict[str, list[str]]
"""The cells of each target that labels were sent for."""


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
        columns, dates = _from_json(model, sent.labels), None
    else:
        keys, columns, warnings, dates = _from_file(store, model, *sent)
    labels = {}
    if keys:
        cells, of_labels = _usable_cells(model, columns)
        warnings += of_labels + repeat_warnings(compress(keys, cells))
        labels = {
            key: model.target.label_of(own) for key, own in zip(keys, cells, strict=True) if own
        }
    recorder.log.flush()  # Or a label could land on an earlier row than the one that waits.
    items = [Label._make((*key, text)) for key, text in labels.items()]
    found = store.labels.add(name, items, arrived, dates, model.target.merged_label)
    other_time = store.labels.logged_at(name, found.waiting) if found.waiting else None
    return _counts(name, found, len(found.waiting), warnings, other_time)


def _from_json(model: Specification, labels: list[Any]) -> Columns:
    target = model.target
    if not target.parts:
        return {target.name: [_text(label, target) for label in labels]}
    if not all(isinstance(label, dict) for label in labels):
        message = (
            f"{model.id} has several targets, so each label must be an object with some of "
            f"{listed(target.names)}."
        )
        raise InvalidInput.at("/labels", message)
    parts = {key: model.part_named(key) for key in {key for label in labels for key in label}}
    rows = [{parts[key].name: cell for key, cell in label.items()} for label in labels]
    return {
        part.name: [_text(row.get(part.name), part.target) for row in rows]
        for part in parts.values()
    }


def _text(label: Any, target: Target) -> str:
    return target.unlabelled if label is None else cell_text(label).strip()


def _usable_cells(
    model: Specification, columns: Columns
) -> tuple[list[dict[str, str]], list[Notice]]:
    """Return each row's cells that its targets can use."""
    if any(len(text) > _LONGEST_LABEL or "\0" in text for own in columns.values() for text in own):
        raise InvalidInput(f"A label must be plain text of at most {_LONGEST_LABEL} characters.")
    if not columns:
        raise InvalidInput.at("/labels", f"No label has any of {listed(model.target.names)}.")
    cells = {name: Cells.of(texts) for name, texts in columns.items()}
    targets, usable, warnings = model.task().read(cells)
    rows: list[dict[str, str]] = [{} for _ in usable]
    for part in (each for each in model.target.parts_or_whole if each.name in columns):
        own, known = part.targets_of(targets)
        for at, code in zip(known.tolist(), own, strict=True):
            if usable[at]:
                # Another spelling must not become a class, nor an empty cell an unlabelled row.
                classes = part.target.class_names
                rows[at][part.name] = classes[code] if classes else columns[part.name][at] or "[]"
    return rows, [
        each for each in warnings if each.code not in ("absent_column", "partly_labelled")
    ]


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
) -> tuple[list[Any], Columns, list[Notice], str | None]:
    """Return the keys, the labels, the warnings, and any column of dates that was not used."""
    with open_upload(store, upload) as table:
        labels, usual = (
            _label_columns(model, form.label_column, table.names),
            match_names(["id"], table.names),
        )
        at_column = form.at_column and find_column(form.at_column, table.names, "at_column")
        others = [column for column in table.names if column not in (*labels.values(), at_column)]
        id_column = form.id_column or (others[0] if len(others) == 1 else usual.get("id"))
        if id_column is None:
            message = f"It is unclear which column has the IDs: {listed(others)}. Set `id_column`."
            raise InvalidInput.at("/id_column", message)
        id_column = find_column(id_column, others, "id_column")
        keys = list(keys_in(table, id_column, at_column, form.at))
        view = with_the_target_as_in_training(table, model.task())
        cells = {name: view.cells(column) for name, column in labels.items()}
        for part in model.target.parts_or_whole:
            if part.name in cells and isinstance(part.target, TagsTarget):
                cells[part.name] = cells[part.name].as_written()
        warnings = [each for each in view.warnings if each.column in (None, *labels.values())]
        warnings += _of_misspelt_targets(set(model.target.names) - set(labels), others)
        unused = [] if at_column or form.at else [each for each in others if each != id_column]
        dates = next((each for each in unused if Datetime.recognises(table.cells(each))), None)
        columns = {name: own.distinct.take(own.index).to_pylist() for name, own in cells.items()}
        return keys, columns, warnings, dates


def _of_misspelt_targets(absent: set[str], unused: list[str]) -> Iterator[Notice]:
    for column in unused:
        for name in get_close_matches(column[:200], absent, 1, _LIKENESS_OF_A_TYPO):
            message = f"The column {quoted(column)} is not used. Did you mean {quoted(name)}?"
            yield Notice(code="absent_column", message=message, column=name)


def _label_columns(model: Specification, asked: str | None, offered: list[str]) -> dict[str, str]:
    """Map each target that the table has to its column."""
    target, found = model.target, match_names(model.target.names, offered)
    if not target.parts:
        asked = asked or found.get(target.name) or match_names(["label"], offered).get("label")
        return {target.name: find_column(asked or target.name, offered, "label_column")}
    if asked:
        found = {name: column for name, column in found.items() if match_names([asked], [column])}
    if not found:
        message = (
            f"{model.id} has several targets, so the labels need columns with some of their names: "
            f"{listed(target.names)}."
        )
        raise InvalidInput.at("/label_column", message)
    return found
