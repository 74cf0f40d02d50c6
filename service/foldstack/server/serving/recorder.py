"""Counting predictions in memory, and adding the counts to the store once a second.

A prediction only appends to a list. A later failure can lose counts, but never a reply.
"""

import logging
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from foldstack.arrays import Integers, Matrix, Vector
from foldstack.errors import FoldstackError
from foldstack.model import histograms
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import Scores
from foldstack.server.serving.log_writer import LogWriter
from foldstack.server.store import Store
from foldstack.settings import MEBIBYTE

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES, _SECONDS_BETWEEN_SWEEPS = 1.0, 60
_BYTES_TO_SAVE_EARLY, _MOST_BYTES = 8 * MEBIBYTE, 128 * MEBIBYTE
_BYTES_BESIDE_A_NOTE = 500
_PERIODS_PER_TRANSACTION = 200


class _Note(NamedTuple):
    predictor: Predictor
    rows: Matrix
    outputs: Matrix
    at: float | Vector


class Recorder:
    def __init__(self, store: Store) -> None:
        self._store, self.log = store, LogWriter(store)
        self._notes, self._noted_bytes, self._dropped_rows = list[_Note](), 0, 0
        self._counts: dict[tuple[str, int], Integers] = {}
        self._noting, self._saving = threading.Lock(), threading.Lock()
        self._due, self._closed, self._is_failing = threading.Event(), False, False

    def note(self, predictor: Predictor, scores: Scores, at: float | Vector) -> None:
        """Buffer scored rows, to be counted in the period of their event time."""
        size = _BYTES_BESIDE_A_NOTE + scores.rows.nbytes + scores.outputs.nbytes
        with self._noting:
            if self._noted_bytes > _MOST_BYTES:
                self._dropped_rows += len(scores.rows)
                return
            self._notes.append(_Note(predictor, scores.rows, scores.outputs, at))
            self._noted_bytes += size
        if self._noted_bytes > _BYTES_TO_SAVE_EARLY:
            self._due.set()

    def keep_up(self) -> None:
        """Save now if the buffer is large, to slow a thread that scores faster than the store."""
        if self._noted_bytes > _MOST_BYTES / 2 and not self._is_failing:
            self.save_counts()

    def run(self) -> None:
        swept = 0.0
        while not self._closed:
            self._due.wait(_SECONDS_BETWEEN_SAVES)
            self._due.clear()
            self.save_counts()
            if (now := time.time()) - swept > _SECONDS_BETWEEN_SWEEPS:
                swept = now
                with suppress(FoldstackError):
                    self._store.delete_expired()

    def close(self) -> None:
        self._closed = True
        self.save()

    def save(self) -> None:
        """Write the counts and rows that wait. What fails is kept for the next try."""
        self.save_counts()
        with suppress(FoldstackError):
            self.log.flush()

    def save_counts(self) -> None:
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
        if dropped:
            logger.warning("%d rows came faster than they could be counted", dropped)
        alike = defaultdict(list)
        for note in notes:
            alike[note.predictor].append(note)
        for predictor, own in alike.items():
            if predictor.sample:  # Its monitoring says so if it has none.
                self._count(predictor, own)

    def _count(self, predictor: Predictor, notes: list[_Note]) -> None:
        _, rows, outputs, times = zip(*notes, strict=True)
        values = predictor.monitored.of(np.concatenate(rows), np.concatenate(outputs))
        cuts, seconds = (
            predictor.required_sample().cuts,
            self._store.settings.monitoring_period_seconds,
        )
        bins = histograms.bins_of(values, cuts, predictor.monitored.kinds)
        starts = _for_each_row(times, list(map(len, rows))) // seconds * seconds
        order = np.argsort(starts, kind="stable")
        periods, firsts = np.unique(starts[order], return_index=True)
        parts = np.split(bins[:, order], firsts[1:], axis=1) if len(periods) > 1 else [bins]
        for start, own in zip(periods, parts, strict=True):
            key = predictor.id, int(start)
            if len(self._counts) >= _PERIODS_PER_TRANSACTION:
                self._write()
            self._counts[key] = histograms.counted(own) + self._counts.get(key, 0)

    def _write(self) -> None:
        if self._counts:
            self._store.traffic.add(self._counts)
            self._counts = {}


def _for_each_row(times: tuple[float | Vector, ...], counts: list[int]) -> Vector:
    if all(isinstance(at, float) for at in times):  # There may be thousands, of one row each.
        return np.repeat(np.array(times), counts)
    return np.concatenate(list(map(np.broadcast_to, times, counts)))
