"""Scoring logged rows with their challenger, afterwards and in a bounded share of the time."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic_core import from_json

from foldstack.data.columns.encoder import Faults
from foldstack.errors import FoldstackError, InvalidInput, StorageFull, Unavailable
from foldstack.model.predictor import Predictor
from foldstack.runtime.stack import Scores
from foldstack.server.serving.model_cache import ModelCache
from foldstack.server.serving.recorder import Recorder
from foldstack.server.store import Store
from foldstack.server.store.challenged_rows import FAILED
from foldstack.server.store.prediction_log import OUTPUT_TYPE

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = 1000
_SECONDS_BETWEEN_LOOKS, _REST_PER_SECOND_OF_WORK = 1.0, 4
_SECONDS_TO_CATCH_UP = 20


class Shadow:
    def __init__(self, store: Store, models: ModelCache, recorder: Recorder) -> None:
        self._rows, self._models, self._recorder = store.challenged_rows, models, recorder
        self._scoring = threading.Lock()

    def step(self) -> float:
        """Score some rows of each name, and return the seconds to rest."""
        started = time.thread_time()
        counts = [self._score_some(name) for name in self._rows.names_waiting()]
        rest = _REST_PER_SECOND_OF_WORK * (time.thread_time() - started)
        return rest if _ROWS_AT_ONCE in counts else max(rest, _SECONDS_BETWEEN_LOOKS)

    def catch_up(self, name: str) -> None:
        """Score a name's waiting rows now, for whoever is about to look at the result."""
        deadline = time.monotonic() + _SECONDS_TO_CATCH_UP
        with suppress(StorageFull):  # What has been scored can still be looked at.
            while self._score_some(name) == _ROWS_AT_ONCE and time.monotonic() < deadline:
                pass

    def _score_some(self, name: str) -> int:
        with self._scoring:
            waiting, by_version = self._rows.waiting(name, _ROWS_AT_ONCE), defaultdict(list)
            for row in waiting:
                by_version[row.challenger].append(row)
            for version, rows in by_version.items():
                self._score(name, version, rows)
        return len(waiting)

    def _score(self, name: str, version: int, rows: list[Any]) -> None:
        outputs, blocks = dict.fromkeys((row.position for row in rows), FAILED), []
        try:
            predictor = self._models.get(f"{name}:{version}").predictor
            blocks = list(_scored(predictor, rows))
        except Unavailable:
            raise
        except Exception as error:
            unforeseen = not isinstance(error, FoldstackError)
            logger.warning("%s:%d cannot score: %s", name, version, error, exc_info=unforeseen)
        for own, scores in blocks:
            lines = (line.tobytes() for line in scores.outputs.astype(OUTPUT_TYPE))
            outputs |= zip((row.position for row in own), lines, strict=True)
        filled = self._rows.fill(version, outputs)
        for own, scores in blocks:
            if (first := np.array([row.position in filled for row in own])).any():
                counted = Scores(scores.outputs[first], [], scores.rows[first])
                self._recorder.note(predictor, counted, np.array([row.at for row in own])[first])


def _scored(predictor: Predictor, rows: list[Any]) -> Iterator[tuple[list[Any], Scores]]:
    """Score the rows in blocks, leaving out any that the model refuses."""
    try:
        blocks = list(predictor.score_rows((from_json(row.cells) for row in rows), Faults(False)))
    except InvalidInput:
        if half := len(rows) // 2:
            yield from _scored(predictor, rows[:half])
            yield from _scored(predictor, rows[half:])
        return
    first = 0
    for scores in blocks:
        yield rows[first : (first := first + len(scores.rows))], scores
