"""Data sets that are collected from logged rows. Each knows which rows those were."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.arrays import Integers, Mask
from foldstack.data.columns import IGNORED
from foldstack.data.columns.encoder import Encoder
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.errors import Conflict, NotFound
from foldstack.model.specification import Specification
from foldstack.schemas.base import Row
from foldstack.schemas.datasets import Dataset
from foldstack.schemas.monitoring import Window
from foldstack.server.operations.blanking import without_cells
from foldstack.server.operations.datasets import describe, files_of, open_data
from foldstack.server.store import Store, erasures
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.files import Folder

ID, CASE, LABELLED_CASE = range(3)
"""The columns of a data set's hashes."""
_IDS_FILE = "ids.npy"
_SHARE_WITH_A_COLUMN = 0.01


def collect(store: Store, name: str, window: Window) -> Dataset:
    model = store.registry.specification(name)
    refuse_forecasts(model)
    logged, latest_erasure = labelled_rows(store, model, window)
    if not logged:
        when = " from that time" if window.since or window.until else ""
        raise Conflict(
            f"No logged row of {name}{when} has a label. "
            "Predict rows with their IDs, and then send the labels for those IDs."
        )
    return store_rows(store, model, logged, latest_erasure)


def refuse_forecasts(model: Specification) -> None:
    if model.is_forecasting:
        raise Conflict(
            f"{model.id} is a forecasting model, and its log has only the times that it forecast. "
            "To learn from newer rows, train on a table of them with `from_model`."
        )


def labelled_rows(
    store: Store, model: Specification, window: Window
) -> tuple[list[Any], float | None]:
    """Return the labelled rows, and the time of the last erasure before they were read."""
    name = model.name
    with store.database.reading() as connection:
        latest_erasure = erasures.latest(connection, name)
    since = window.since.timestamp() if window.since else 0
    until = window.until.timestamp() if window.until else math.inf
    logged = store.prediction_log.labelled_rows(name, since, until)
    if not (model.related and logged):
        return logged, latest_erasure
    # The log has no related rows, so what another version logged cannot be given these features.
    features = {each.name for each in model.related.features}
    if not (usable := [each for each in logged if features <= from_json(each.cells).keys()]):
        raise Conflict(
            f"No labelled row of {name} was logged with the features of {model.id}, because other "
            "versions predicted them. Train on a table of those rows, with its related tables."
        )
    return usable, latest_erasure


def store_rows(
    store: Store, model: Specification, logged: list[Any], latest_erasure: float | None
) -> Dataset:
    with as_table(store, model, logged) as table:
        dataset, files = as_collected(table, model.name, hashes_of(logged))
        store.datasets.add_collected(dataset, files, latest_erasure)
    return dataset


def as_table(store: Store, model: Specification, logged: list[Any]) -> Table:
    encoder, validation = Encoder(model.columns), model.validation
    kinds = {column.name: column.kind for column in model.columns}
    has_dates = kinds.get(validation.time_column or "", IGNORED) in (IGNORED, "datetime")
    clock = validation.time_column if has_dates else None
    key = None if validation.group_column in encoder.names else validation.group_column

    @cache
    def names_for(keys: tuple[str, ...]) -> list[str | None]:
        """Map the keys to the model's columns, however spelt, and any target to None."""
        own = {key: column for column, key in encoder.spelling(keys).items()}
        targets = match_names(model.target.names, keys).values()
        return [None if key in targets else own.get(key, key) for key in keys]

    rows = []
    for each in logged:
        sent = from_json(each.cells)
        named = zip(names_for(tuple(sent)), sent.values(), strict=True)
        row = {k: v for k, v in named if k is not None} | model.target.cells_of(each.label)
        # Training needs these to split its rows, though a prediction does not.
        if clock and not match_names([clock], row, [clock]):
            row[clock] = datetime.fromtimestamp(each.case_at, UTC).replace(tzinfo=None).isoformat()
        if key and not match_names([key], row, [key]):
            row[key] = each.id
        rows.append(row)
    if stray := _stray_keys(rows, model, store.settings.max_columns):
        rows = [{key: cell for key, cell in row.items() if key not in stray} for row in rows]
    return open_data(store, None, rows, None)


def _stray_keys(rows: list[Row], model: Specification, most_columns: int) -> set[str]:
    """Find the keys that the model does not know and that hardly a row has."""
    known = {part for each in model.columns for part in (each.name, each.name.partition(".")[0])}
    counts = Counter(key for row in rows for key in row if key not in known)
    fewest = min(len(rows), max(2, _SHARE_WITH_A_COLUMN * len(rows)))
    room = max(1, most_columns - len(model.columns))
    return counts.keys() - {key for key, count in counts.most_common(room) if count >= fewest}


def as_collected(table: Table, name: str, hashes: Integers) -> tuple[Dataset, dict[str, Writer]]:
    """Return the description and the files of logged rows. Only the table itself holds a cell."""
    dataset = describe(table)
    dataset.collected_from, dataset.warnings = name, without_cells(dataset.warnings)
    for column, metadata in table.metadata.items():
        table.metadata[column] = replace(metadata, two_way_cell=_alike(metadata.two_way_cell))
    return dataset, files_of(table) | {_IDS_FILE: lambda file: np.save(file, hashes)}


def hashes_of(logged: Sequence[Any]) -> Integers:
    """Hash each row's ID, its case, and its case with its label. Stores depend on these hashes."""
    cases = [f"{row.id}\0{row.case_at!r}" for row in logged]
    labelled = (f"{case}\0{row.label}" for case, row in zip(cases, logged, strict=True))
    texts = (row.id for row in logged), cases, labelled
    return np.column_stack([erasures.hashes_of(each) for each in texts])


def hashes_in(folder: Folder) -> Integers:
    """Return the hashes of a data set's rows. One that was uploaded has none."""
    if _IDS_FILE not in folder.checksums:
        return hashes_of([])
    with folder.open(_IDS_FILE) as file:
        return np.load(file)


def stored_hashes(store: Store, dataset_ids: list[str]) -> Integers:
    folders = (store.datasets.get(id_)[1] for id_ in store.datasets.existing(dataset_ids))
    return np.concatenate([hashes_of([]), *map(hashes_in, folders)])


def each_case_once(store: Store, dataset_ids: list[str]) -> dict[str, Mask]:
    """Mark the rows to use of the data sets that overlap. The later copy has the later label."""
    seen, kept = hashes_of([])[:, CASE], {}
    for id_ in reversed(dataset_ids):
        cases = stored_hashes(store, [id_])[:, CASE]
        if (again := np.isin(cases, seen)).any():
            kept[id_] = ~again
        seen = np.concatenate([seen, cases])
    return kept


def only(table: Table, kept: Mask) -> Table:
    """Return a copy of some rows of a stored table."""
    if table.row_count != len(kept):
        raise NotFound("A data set was replaced while it was being read.")
    return table.only(kept)


def _alike(cell: str | None) -> str | None:
    """Return a made-up number or date that is ambiguous in the same way as the cell."""
    numbers = count(1)
    return cell and re.sub("[0-9]+", lambda part: str(next(numbers)).rjust(len(part[0]), "1"), cell)
