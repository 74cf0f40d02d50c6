"""Buffering predictions in memory, and adding them to the store once a second.

A prediction only appends to a list. A later failure can lose counts, but never a reply.
"""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, islice, repeat
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from foldstack.arrays import Integers, Matrix
from foldstack.errors import Conflict, FoldstackError
from foldstack.model import histograms
from foldstack.runtime.stack import Scores
from foldstack.schemas.base import Row
from foldstack.server.serving.model_cache import LoadedModel
from foldstack.server.store import Store
from foldstack.server.store.prediction_log import ROWS_PER_TRANSACTION, LoggedRow
from foldstack.settings import MEBIBYTE

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 1.0
OUTPUT_TYPE = np.dtype("<f8")
_SECONDS_BETWEEN_SWEEPS = 60
_BYTES_TO_SAVE_EARLY, _MOST_BYTES = 8 * MEBIBYTE, 128 * MEBIBYTE
_BYTES_BESIDE_A_NOTE = 500

NamedRow = tuple[int, str, Row, float]
"""A row's position among the scored rows, its ID, its cells as sent, and when its request came."""


def named_rows(
    ids: list[str], rows: list[Row], arrived: float, first: int = 0
) -> Iterable[NamedRow]:
    return zip(count(first), ids, rows, repeat(arrived))


class _Note(NamedTuple):
    at: float
    loaded: LoadedModel
    rows: Matrix
    outputs: Matrix
    logged: list[tuple[int, str, bytes, float]]


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._notes, self._noted_bytes, self._dropped_rows = list[_Note](), 0, 0
        self._counts: dict[tuple[str, int], Integers] = {}
        self._log_queue, self._log_bytes = deque[LoggedRow](), 0
        self._noting, self._saving = threading.Lock(), threading.Lock()
        self._due, self._closed, self._is_failing = threading.Event(), False, False

    def note(self, loaded: LoadedModel, scores: Scores, named: Iterable[NamedRow] = ()) -> None:
        """Buffer scored rows. All are counted, and those with IDs also go to the prediction log."""
        rows, outputs = scores.rows, scores.outputs
        logged = [(at, id_, to_json(row, inf_nan_mode="null"), t) for at, id_, row, t in named]
        size = _BYTES_BESIDE_A_NOTE + rows.nbytes + outputs.nbytes + sum(len(r[2]) for r in logged)
        with self._noting:
            if self._noted_bytes > _MOST_BYTES:
                self._dropped_rows += len(rows)
                return
            self._notes.append(_Note(time.time(), loaded, rows, outputs, logged))
            self._noted_bytes += size
        if self._noted_bytes > _BYTES_TO_SAVE_EARLY:
            self._due.set()

    def keep_up(self) -> None:
        """Save now if the buffer is large, to slow a thread that logs faster than the store."""
        if self._noted_bytes > _BYTES_TO_SAVE_EARLY and not self._is_failing:
            self.save()

    def wait_for_the_others(self) -> None:
        """Wait until the other processes have stored the predictions that they have made so far."""
        time.sleep(1.5 * SECONDS_BETWEEN_SAVES)

    def run(self) -> None:
        swept = 0.0
        while not self._closed:
            self._due.wait(SECONDS_BETWEEN_SAVES)
            self._due.clear()
            self.save()
            if (now := time.time()) - swept > _SECONDS_BETWEEN_SWEEPS:
                swept = now
                with suppress(FoldstackError):
                    self._store.delete_expired()

    def close(self) -> None:
        self._closed = True
        self.save()

    def save(self) -> None:
        """Write the buffer to the store. What fails is kept for the next try, if there is room."""
        with self._saving:
            try:
                self._digest()
                self._write()
                self._is_failing = False
            except Exception as error:
                if not self._is_failing:
                    unforeseen = not isinstance(error, FoldstackError)
                    logger.warning("Traffic cannot be stored: %s", error, exc_info=unforeseen)
                self._is_failing = True

    def _digest(self) -> None:
        with self._noting:
            notes, dropped = self._notes, self._dropped_rows
            self._notes, self._noted_bytes, self._dropped_rows = [], 0, 0
        seconds, alike = self._store.settings.monitoring_period_seconds, defaultdict(list)
        for note in notes:
            alike[note.loaded, int(note.at // seconds * seconds)].append(note)
            if note.logged and self._log_bytes > _MOST_BYTES:
                dropped += len(note.logged)
            elif note.logged:
                self._queue_for_log(note)
        if dropped:
            logger.warning(
                "%d rows came faster than they could be stored, and are left out", dropped
            )
        for (loaded, start), own in alike.items():
            with suppress(Conflict):  # It has no training sample, as its monitoring will say.
                self._count(loaded, start, own)

    def _queue_for_log(self, note: _Note) -> None:
        model, outputs = note.loaded.predictor.spec, note.outputs.astype(OUTPUT_TYPE)
        name, version = model.name, model.version
        for at, id_, cells, arrived in note.logged:
            row = LoggedRow(name, id_, version, note.at, outputs[at].tobytes(), cells, arrived)
            self._log_queue.append(row)
            self._log_bytes += row.size

    def _count(self, loaded: LoadedModel, start: int, notes: list[_Note]) -> None:
        cuts, monitored = loaded.predictor.required_sample().cuts, loaded.predictor.monitored
        values = monitored.of(
            np.concatenate([note.rows for note in notes]),
            np.concatenate([note.outputs for note in notes]),
        )
        counts = histograms.counted(histograms.bins_of(values, cuts, monitored.kinds))
        key = loaded.predictor.id, start
        self._counts[key] = counts + self._counts.get(key, 0)

    def _write(self) -> None:
        if self._counts:
            self._store.traffic.add(self._counts)
            self._counts = {}
        while logged := list(islice(self._log_queue, ROWS_PER_TRANSACTION)):
            self._store.prediction_log.add(logged)
            self._log_bytes -= sum(self._log_queue.popleft().size for _ in logged)
