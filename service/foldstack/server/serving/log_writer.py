"""Writing rows to the prediction log before their request is answered.

The requests that come while one transaction commits share the next. If the database fails or is
stuck, they are answered all the same, with a warning, and their rows wait in memory.
"""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, wait
from itertools import islice
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from foldstack.arrays import Matrix, Vector
from foldstack.data.names import match_names
from foldstack.errors import FoldstackError
from foldstack.model.predictor import Predictor
from foldstack.schemas.base import Notice, Row
from foldstack.server.store import Store
from foldstack.server.store.database import ROWS_PER_TRANSACTION, in_parts
from foldstack.server.store.prediction_log import OUTPUT_TYPE, LoggedRow
from foldstack.settings import MEBIBYTE

logger = logging.getLogger(__name__)

NOT_LOGGED = Notice(
    code="not_logged",
    message="The database is not answering, so the row may be missing from the prediction log.",
)
_MOST_BYTES = 128 * MEBIBYTE
_LARGEST_WHOLE_ROW, _LONGEST_CELL = 32 * 1024, 128 * 1024
_PATIENCE_FOR_A_FEW_ROWS, _PATIENCE_FOR_MANY, _MANY_ROWS = 1.0, 30.0, 1000
_SECONDS_BETWEEN_TRIES = 1.0


class Sent(NamedTuple):
    """Rows with IDs, as a request sent them."""

    ids: Sequence[str]
    rows: Sequence[Row]
    at: float | Vector
    arrived: float
    challenger: int | None


class _Entry(NamedTuple):
    rows: Sequence[LoggedRow]
    size: int
    is_written: Future[bool]


class LogWriter:
    def __init__(self, store: Store) -> None:
        self._log, self._queue, self._bytes = store.prediction_log, deque[_Entry](), 0
        self._adding, self._writing = threading.Lock(), threading.Lock()
        self._due, self._is_failing = threading.Event(), False
        self._busy_since: float | None = None
        threading.Thread(target=self._run, name="log writer", daemon=True).start()

    def write(self, predictor: Predictor, outputs: Matrix, sent: Sent) -> bool:
        """Log rows from a thread, and return whether they are stored."""
        is_written = self._add(predictor, outputs, sent)
        patience = _PATIENCE_FOR_MANY if len(outputs) >= _MANY_ROWS else _PATIENCE_FOR_A_FEW_ROWS
        while not is_written.done() and (seconds := self._left_of(patience)) > 0:
            wait([is_written], seconds)
        return is_written.done() and is_written.result()

    async def write_a_few(self, predictor: Predictor, outputs: Matrix, sent: Sent) -> bool:
        """Do what `write` does, on the event loop."""
        is_written = self._add(predictor, outputs, sent)
        try:
            async with asyncio.timeout(self._left_of(_PATIENCE_FOR_A_FEW_ROWS)):
                return await asyncio.wrap_future(is_written)
        except TimeoutError:
            return False

    def _run(self) -> None:
        while True:
            self._due.wait(_SECONDS_BETWEEN_TRIES)
            self._due.clear()
            was_failing = self._is_failing
            try:
                self.flush()
            except FoldstackError as error:
                if not was_failing:
                    logger.warning("Rows cannot be logged: %s", error)
                time.sleep(_SECONDS_BETWEEN_TRIES)

    def flush(self) -> None:
        """Write all that has been added so far, or raise the reason why that cannot be done."""
        with self._writing:
            left = len(self._queue)
            while left:
                entries = self._next_entries(left)
                self._busy_since, are_written = time.monotonic(), True
                try:
                    self._log.add([row for entry in entries for row in entry.rows])
                except FoldstackError:
                    self._give_up_waiting()
                    raise
                except Exception:  # Trying these again would hold up all later rows.
                    logger.exception("Some rows could not be logged")
                    are_written = False
                self._busy_since, self._is_failing, left = None, False, left - len(entries)
                with self._adding:
                    self._bytes -= sum(self._queue.popleft().size for _ in entries)
                for entry in entries:
                    _settle(entry.is_written, are_written)

    def _add(self, predictor: Predictor, outputs: Matrix, sent: Sent) -> Future[bool]:
        name, version = predictor.spec.name, predictor.spec.version
        times = np.broadcast_to(sent.at, len(outputs)).round(3).tolist()
        shared = version, sent.arrived, sent.challenger
        rows = [
            LoggedRow(name, id_, at, *shared, own.tobytes(), _cells(row, predictor))
            for id_, at, own, row in zip(
                sent.ids, times, outputs.astype(OUTPUT_TYPE), sent.rows, strict=True
            )
        ]
        entries = [_Entry(part, sum(row.size for row in part), Future()) for part in in_parts(rows)]
        is_written = entries[-1].is_written
        is_written.set_running_or_notify_cancel()  # A request that stops waiting cancels nothing.
        with self._adding:
            if self._bytes > _MOST_BYTES:
                is_written.set_result(False)
            else:
                self._queue += entries
                self._bytes += sum(entry.size for entry in entries)
        self._due.set()
        return is_written

    def _next_entries(self, most: int) -> list[_Entry]:
        entries, count = list[_Entry](), 0
        with self._adding:
            for entry in islice(self._queue, most):
                if (count := count + len(entry.rows)) > ROWS_PER_TRANSACTION:
                    break
                entries.append(entry)
        return entries

    def _left_of(self, patience: float) -> float:
        since = self._busy_since
        return 0 if self._is_failing else patience - (time.monotonic() - since if since else 0)

    def _give_up_waiting(self) -> None:
        self._busy_since, self._is_failing = None, True
        with self._adding:
            for entry in self._queue:
                _settle(entry.is_written, False)


def _settle(is_written: Future[bool], result: bool) -> None:
    if not is_written.done():
        is_written.set_result(result)


def _cells(row: Row, predictor: Predictor) -> bytes:
    """Return a row as JSON. Of a huge one, which would evict many, keep what the model reads."""
    if len(cells := to_json(row, inf_nan_mode="null")) <= _LARGEST_WHOLE_ROW:
        return cells
    kept, protected = {}, match_names(predictor.spec.protected, row)
    wanted = predictor.inputs.under_model_names(0, row) | {k: row[v] for k, v in protected.items()}
    for name, cell in wanted.items():
        if len(text := to_json(cell)) > _LONGEST_CELL:
            cell = (cell if isinstance(cell, str) else text.decode())[:_LONGEST_CELL]
        kept[name] = cell
    return to_json(kept, inf_nan_mode="null")
