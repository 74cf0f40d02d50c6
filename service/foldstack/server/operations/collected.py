"""Data sets that are collected from logged rows. Each knows its rows' IDs, for an erasure."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.anonymity import CROWD
from foldstack.arrays import Integers
from foldstack.data.columns.encoder import Encoder
from foldstack.data.names import match_names
from foldstack.data.table import Table
from foldstack.errors import Conflict, FoldstackError, quoted
from foldstack.model.export import with_blurred_targets
from foldstack.model.specification import Specification
from foldstack.schemas.base import Notice
from foldstack.schemas.datasets import Dataset
from foldstack.schemas.monitoring import Window
from foldstack.schemas.reports import Report
from foldstack.schemas.warnings import EXPORTED, has
from foldstack.server.operations.datasets import describe, files_of, open_data
from foldstack.server.store import Store, erasures
from foldstack.server.store.artifacts import Writer
from foldstack.server.store.files import Folder

_IDS_FILE = "ids.npy"
_QUOTED = re.compile(r"""(?<!\w)(['"])(?:(?!\1)[^\\]|\\.)*\1""")


def collect(store: Store, name: str, window: Window) -> Dataset:
    model = store.registry.specification(name)
    with store.database.reading() as connection:
        latest_erasure = erasures.latest(connection, name)
    since = window.since.timestamp() if window.since else 0
    until = window.until.timestamp() if window.until else math.inf
    if not (logged := store.prediction_log.labelled_rows(name, since, until)):
        when = " from that time" if window.since or window.until else ""
        raise Conflict(
            f"No logged row of {name}{when} has a label. "
            "Predict with `ids`, and then send the labels."
        )
    with as_table(store, model, logged) as table:
        dataset, files = as_collected(table, name, erasures.hashes_of(row.id for row in logged))
        store.datasets.add_collected(dataset, files, latest_erasure)
    return dataset


def as_table(store: Store, model: Specification, logged: list[Any]) -> Table:
    encoder = Encoder(model.columns)

    @cache
    def names_for(keys: tuple[str, ...]) -> list[str | None]:
        """Map the keys to the model's columns, however spelt, and any target to None."""
        own = {key: column for column, key in encoder.spelling(keys).items()}
        target = match_names([model.target.name], keys).get(model.target.name)
        return [None if key == target else own.get(key, key) for key in keys]

    rows = []
    for each in logged:
        sent = from_json(each.cells)
        named = zip(names_for(tuple(sent)), sent.values(), strict=True)
        rows.append({k: v for k, v in named if k is not None} | {model.target.name: each.label})
    return open_data(store, None, rows, None)


def as_collected(table: Table, name: str, hashes: Integers) -> tuple[Dataset, dict[str, Writer]]:
    """Return the description and the files of logged rows. Only the table itself holds a cell."""
    dataset = describe(table)
    dataset.collected_from, dataset.warnings = name, without_cells(dataset.warnings)
    for column, metadata in table.metadata.items():
        table.metadata[column] = replace(metadata, two_way_cell=_alike(metadata.two_way_cell))
    return dataset, files_of(table) | {_IDS_FILE: lambda file: np.save(file, hashes)}


def id_hashes(folder: Folder) -> Integers:
    with folder.open(_IDS_FILE) as file:
        return np.load(file)


def without_cells(warnings: list[Notice]) -> list[Notice]:
    """Blank what the warnings quote of logged rows, since no erasure would reach it there."""

    def blanked(warning: Notice) -> Notice:
        message = _blanked(warning.message, [warning.column or ""])
        return warning.model_copy(update={"message": message})

    return [
        each if has(each.code, EXPORTED) or not each.column else blanked(each) for each in warnings
    ]


@contextmanager
def errors_without_cells(datasets: list[Dataset]) -> Iterator[None]:
    """Blank what an error quotes of logged rows, since a job keeps its error."""
    try:
        yield
    except FoldstackError as error:
        if any(dataset.collected_from for dataset in datasets):
            names = [column.name for dataset in datasets for column in dataset.columns]
            error.args = (_blanked(str(error), names),)
            error.fields = {at: _blanked(text, names) for at, text in error.fields.items()}
        raise


def report_without_cells(report: Report) -> Report:
    report = with_blurred_targets(report)
    report.warnings = without_cells(report.warnings)
    report.segments = [each for each in report.segments if each.row_count >= CROWD]
    return report


def _blanked(message: str, column_names: list[str]) -> str:
    names = set(map(quoted, column_names))
    return _QUOTED.sub(lambda text: text[0] if text[0] in names else "'…'", message)


def _alike(cell: str | None) -> str | None:
    """Return a made-up number or date that is ambiguous in the same way as the cell."""
    numbers = count(1)
    return cell and re.sub("[0-9]+", lambda part: str(next(numbers)).rjust(len(part[0]), "1"), cell)
